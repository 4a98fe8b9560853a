// The head of the page, the filters and the lists. What is chosen stands in the address, so a view can be sent as a link.

const state = new URLSearchParams(location.hash.slice(1));
const byId = (id) => document.getElementById(id);
const collator = new Intl.Collator("en", { numeric: true });

pieces.forEach((piece, index) => {
  piece.index = index;
  const remarks = [...piece.reasons, ...piece.warnings, ...piece.notes, ...(piece.drift ?? []).map((each) => each.message)];
  const names = [titleOf(piece), piece.input, piece.prim_path, piece.kind, piece.fabric, piece.scenario];
  piece.text = [...names, ...remarks].join("\n").toLowerCase();
});

const SHOWN = {
  all: ["All", () => true],
  error: ["Errors", (piece) => piece.result === "error"],
  fail: ["Failed", (piece) => piece.result === "fail"],
  drift: ["Drifted", (piece) => piece.drift?.length > 0],
  warning: ["Warned", (piece) => piece.warnings.length > 0],
  pass: ["Passed", (piece) => piece.result === "pass"],
};
const FILTERS = {
  kind: ["Any kind", (piece) => [piece.kind]],
  material: ["Any material", (piece) => [piece.fabric]],
  scenario: ["Any scenario", (piece) => [piece.scenario]],
  check: ["Any check", (piece) => checksOf(piece).filter((name) => piece.checks[name] !== true)
    .map((name) => `${piece.checks[name] === false ? "Failed" : "Not checked"}: ${words(name).toLowerCase()}`)],
};
const measuresPresent = Object.keys(run.quantities).filter((key) => pieces.some((piece) => key in piece.values));
const ORDERS = {
  result: (piece) => ["error", "fail", "drift", "all"].findIndex((name) => SHOWN[name][1](piece)),
  name: titleOf,
  material: (piece) => piece.fabric,
  scenario: (piece) => piece.scenario,
  ...Object.fromEntries(measuresPresent.map((key) => [key, (piece) => piece.values[key]])),
};
const chosen = (name, choices) => (Object.hasOwn(choices, state.get(name)) ? state.get(name) : Object.keys(choices)[0]);

function choose(changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) state.set(name, value);
    else state.delete(name);
  }
  try {
    history.replaceState(null, "", `#${state}`);
  } catch {} // a CI server may show the page in a frame that has no address of its own
  update();
}

function selection() {
  const terms = (state.get("search") ?? "").toLowerCase().split(/\s+/);
  const filters = Object.entries(FILTERS).filter(([name]) => state.has(name));
  return pieces.filter((piece) => terms.every((term) => piece.text.includes(term))
    && filters.every(([name, [, valuesOf]]) => valuesOf(piece).includes(state.get(name))));
}

/** A piece that lacks the value goes last, either way round. */
function sorted(some) {
  const [keyOf, sign] = [ORDERS[chosen("sort", ORDERS)], state.has("down") ? -1 : 1];
  const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  return some.map((piece) => [keyOf(piece), piece])
    .sort(([a], [b]) => (a == null || b == null ? (a == null) - (b == null) : sign * compare(a, b)))
    .map(([, piece]) => piece);
}

function tableView(shown) {
  const sort = chosen("sort", ORDERS);
  const numbers = { stretch_p99: "Stretch", vertices: "Vertices", seconds: "Time" };
  if (sort in run.quantities) numbers[sort] ??= run.quantities[sort].label;
  const heading = (label, key, style) => html(
    "th", { class: style, "aria-sort": key === sort ? (state.has("down") ? "descending" : "ascending") : null },
    key in ORDERS
      ? html("button", { click: () => choose({ sort: key, down: key === sort && !state.has("down") && 1 }) }, label)
      : label,
  );
  const remark = (tone, texts) => texts.length > 0 && html("small", { class: `toned ${tone}` },
    texts[0], texts.length > 1 && ` (and ${texts.length - 1} more)`);
  const row = (piece) => html(
    "tr", { click: () => getSelection().isCollapsed && open(piece, shown) },
    html("td", { class: "views" }, portrait(piece), picture(piece, "strain"), picture(piece, "shadow")),
    html("td", { class: "name" }, html("button", {}, titleOf(piece)), html("small", {}, piece.input)),
    html("td", {}, badges(piece), html("div", { class: "marks" }, checksOf(piece).map((name) => mark(name, piece.checks[name])))),
    html("td", { class: "measured" }, piece.headline, remark(piece.result, piece.reasons),
      remark("drift", (piece.drift ?? []).map((each) => each.message)),
      piece.warnings.length > 0 && html("small", { title: piece.warnings.join("\n") }, count(piece.warnings.length, "warning"))),
    html("td", {}, piece.fabric ?? "–", html("small", {}, piece.kind)),
    html("td", {}, piece.scenario),
    Object.keys(numbers).map((key) => html("td", { class: "number" }, show(key, piece.values[key]))),
  );
  const body = html("tbody");
  const head = html(
    "tr", {}, heading("Shape, strain, shadow"), heading("Piece", "name"), heading("Result", "result"),
    heading("Measured"), heading("Material", "material"), heading("Scenario", "scenario"),
    Object.entries(numbers).map(([key, label]) => heading(label, key, "number")),
  );
  const table = html("table", { id: "list" }, html("thead", {}, head), body);
  return html("div", { class: "panel table" }, table, inSteps(body, shown, row, 40, true));
}

function galleryView(shown) {
  const sheet = html("div", { class: "sheet" });
  return html("div", { class: "panel" }, sheet, inSteps(sheet, shown, (piece) => card(piece, shown), 120, true));
}

/** A contact sheet for each piece that has variations. */
function variationsView(shown) {
  const panel = (own) => {
    const [first, sheet] = [own[0], html("div", { class: "sheet dense" })];
    const passed = own.filter((piece) => piece.result === "pass");
    const key = measuresPresent.find((each) => passed.some((piece) => each in piece.values));
    const values = passed.map((piece) => piece.values[key]).filter((value) => value != null).sort((a, b) => a - b);
    const spread = key ? ` · ${run.quantities[key].label} ${show(key, values[0])} to ${show(key, values.at(-1))}` : "";
    const tile = (piece) => card(piece, own, `#${piece.variation}`, piece.reasons[0] ?? (key && show(key, piece.values[key])));
    return html(
      "section", { class: "panel" },
      html("header", {}, html("h2", {}, first.name, html("span", { class: "soft" }, ` · ${first.scenario}`), html("small", {}, first.input)),
        html("p", { class: "soft" }, `${whole(passed.length)} of ${count(own.length, "variation")} passed${spread}`)),
      sheet, inSteps(sheet, own, tile, sheets.length > 1 ? 60 : 300, sheets.length === 1),
    );
  };
  const sheets = groups(shown.filter((piece) => piece.variation != null), (piece) => [piece.input, piece.prim_path]);
  const all = html("div");
  return sheets.length > 0 && html("div", {}, all, inSteps(all, sheets, panel, 4, true));
}

const VIEWS = {
  ...(pieces.some((piece) => piece.variation != null) && { variations: variationsView }),
  table: tableView,
  gallery: galleryView,
  ...(pieces.some((piece) => piece.sweep) && { sweeps: sweepsView }),
};

function update() {
  const [matching, view, result] = [selection(), chosen("view", VIEWS), chosen("show", SHOWN)];
  for (const button of byId("tabs").children) button.setAttribute("aria-pressed", button.value === view);
  for (const button of byId("results").children) {
    button.setAttribute("aria-pressed", button.value === result);
    button.lastChild.textContent = whole(matching.filter(SHOWN[button.value][1]).length);
  }
  byId("sort").value = chosen("sort", ORDERS);
  const shown = sorted(matching.filter(SHOWN[result][1]));
  const nothing = html("p", { class: "empty" }, pieces.length ? "No piece matches." : "No piece was tested.");
  document.querySelector("main").replaceChildren((shown.length > 0 && VIEWS[view](shown)) || nothing);
}

function showHead() {
  const totals = Object.fromEntries(Object.keys(RESULTS).map((name) => [name, pieces.filter(SHOWN[name][1]).length]));
  const noun = "variations" in VIEWS || pieces.some((piece) => piece.case) ? "test" : "piece";
  const verdict = `${whole(totals.pass)} of ${count(pieces.length, noun)} passed`;
  const subject = run.title || count(run.files, "file");
  document.title = `${verdict} · ${subject} · Drapelab`;
  document.querySelector("h1").textContent = verdict + (run.errors.length ? `, ${count(run.errors.length, "file error")}` : "");
  byId("subject").textContent = `Drapelab ${run.drapelab_version} · ${subject}`;
  const seconds = pieces.reduce((sum, piece) => sum + (piece.values.seconds ?? 0), 0);
  const time = seconds < 120 ? `${figure(seconds)} s` : seconds < 7200 ? `${figure(seconds / 60)} min` : `${figure(seconds / 3600)} h`;
  byId("settings").textContent = [
    `${run.engine} on ${run.device}`, run.quality && `${run.quality} quality`, `up to ${count(run.frames, "frame")}`,
    run.wind_m_s && `wind ${run.wind_m_s} m/s`, !run.self_collision && "no self-collision", `seed ${run.seed}`, `${time} of simulation`,
  ].filter(Boolean).join(" · ");
  fill(byId("share"), {}, Object.entries(totals).map(([name, number]) => number > 0 && html("i", { class: name, style: `flex: ${number}` })));

  const notice = (tone, text) => html("p", { class: `notice ${tone}` }, text);
  const folded = (tone, text, lines) => html("details", { class: `notice ${tone}` },
    html("summary", {}, text), html("ul", {}, lines.map((line) => html("li", {}, line))));
  const old = run.baseline;
  fill(byId("notices"), {}, [
    run.cautions.map((text) => notice("warning", text[0].toUpperCase() + text.slice(1))),
    run.errors.slice(0, 3).map((text) => notice("error", text)),
    run.errors.length > 3 && folded("error", count(run.errors.length - 3, "more file error"), run.errors.slice(3)),
    old && folded(pieces.some(SHOWN.drift[1]) || old.missing.length ? "drift" : "note", old.headline,
      [`Compared with ${old.report}`, ...old.missing.map((name) => `Missing: ${name}`)]),
    run.notes.length > 0 && folded("note", `${count(run.notes.length, "note")} on the files`, run.notes),
  ]);
}

function showControls() {
  fill(byId("tabs"), {}, Object.keys(VIEWS).map((view) => html("button", { value: view, click: () => choose({ view }) }, words(view))));
  fill(byId("results"), {}, Object.entries(SHOWN).map(([name, [label, test]]) => pieces.some(test)
    && html("button", { class: name, value: name, click: () => choose({ show: name }) }, `${label} `, html("b"))));
  fill(byId("search"), { value: state.get("search"), input: (event) => choose({ search: event.target.value }) }, []);
  const select = (name, options, changes = {}) => html(
    "select", { id: name, "aria-label": words(name), change: (event) => choose({ [name]: event.target.value, ...changes }) },
    options.map(([value, label]) => html("option", { value, selected: value === state.get(name) ? "" : null }, label)),
  );
  const filters = Object.entries(FILTERS).map(([name, [any, valuesOf]]) => {
    const values = [...new Set([state.get(name), ...pieces.flatMap(valuesOf)])].filter(Boolean).sort(collator.compare);
    const isOfUse = values.length > (name === "check" || state.has(name) ? 0 : 1);
    return isOfUse && select(name, [["", any], ...values.map((value) => [value, value])]);
  });
  const orders = Object.keys(ORDERS).map((key) =>
    [key, key === "result" ? "Failures first" : `By ${(run.quantities[key]?.label ?? key).toLowerCase()}`]);
  fill(byId("filters"), {}, [filters, select("sort", orders, { down: null })]);
}

showHead();
showControls();
update();
