// The data, and the small parts that every view is made of. Text enters the page only as text nodes and attributes.
"use strict";

const stored = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");
const run = stored("run");
const pieces = stored("pieces");
const RESULTS = { error: "Error", fail: "Fail", pass: "Pass" };

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const whole = (number) => number.toLocaleString("en");
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const words = (key) => key[0].toUpperCase() + key.slice(1).replaceAll("_", " ");
const checksOf = (piece) => Object.keys(piece.checks);
const titleOf = (piece) => piece.name + (piece.variation == null ? "" : ` #${piece.variation}`);

function figure(number) {
  const size = Math.abs(number);
  if (size >= 1e7 || (size < 1e-3 && size > 0)) return Number(number.toPrecision(3)).toExponential().replaceAll("-", "−");
  return (size >= 100 ? whole(Math.round(number)) : String(Number(number.toPrecision(3)))).replace("-", "−");
}
const inUnit = (key, value) => (value - run.quantities[key].zero) * run.quantities[key].scale;

function show(key, value) {
  if (value == null) return "–";
  const { unit } = run.quantities[key];
  const number = inUnit(key, value);
  const rounded = unit === "%" || unit === "mm/s" ? Math.round(1000 * number) / 1000 : number;
  return figure(rounded) + (unit && unit !== "°" ? ` ${unit}` : unit);
}

const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);
const badges = (piece) => [
  badge(piece.result, RESULTS[piece.result]),
  piece.drift?.length > 0 && badge("drift", "Drifted"),
  piece.drift === null && badge("new", "New"),
];

/** A check's tone, sign and word. Only `true` is a pass. */
function verdictOf(value) {
  if (value === true) return ["pass", "✓", "pass"];
  return value === false ? ["fail", "✕", "fail"] : ["unchecked", "–", "not checked"];
}

function mark(name, value) {
  const [tone, sign, word] = verdictOf(value);
  const label = `${words(name)}: ${word}`;
  return html("span", { class: `mark ${tone}`, role: "img", title: label, "aria-label": label }, sign);
}

/** `view` is shape, strain, shadow or render. A stored image is the end of a PNG file, and takes its palette here. */
function picture(piece, view) {
  const data = stored(`p${view === "render" ? piece.thumbnail : piece.picture}`);
  if (!data) return null;
  const png = (head, body) => `png;base64,${btoa(atob(run.heads[head]) + atob(data[body]))}`;
  const image = view === "render" ? `jpeg;base64,${data}`
    : png(view === "shape" ? piece.kind : view, view === "shadow" ? "shadow" : "view");
  return html("img", { class: view, src: `data:image/${image}`, alt: `${words(view)} of ${titleOf(piece)}` });
}
const portrait = (piece) => picture(piece, "render") ?? picture(piece, "shape") ?? html("span", { class: "blank" });

function card(piece, among, caption = titleOf(piece), detail = piece.reasons[0] ?? piece.headline) {
  return html(
    "button",
    { class: `card ${piece.result}`, title: `${titleOf(piece)}\n${piece.input}`, click: () => open(piece, among) },
    portrait(piece),
    html("span", {}, piece.result !== "pass" && badge(piece.result, RESULTS[piece.result]),
      piece.drift?.length > 0 && badge("drift", "Drifted"), caption),
    html("small", {}, detail),
  );
}

/** A button that adds the next `step` items to `parent`. With `onSight`, scrolling to it presses it. */
function inSteps(parent, items, make, step, onSight) {
  let shown = 0;
  const more = () => {
    parent.append(...items.slice(shown, (shown += step)).map(make));
    button.textContent = `Show more (${whole(items.length - shown)} left)`;
    watcher.disconnect();
    if (shown >= items.length) button.remove();
    else if (onSight) watcher.observe(button);
  };
  const button = html("button", { class: "more", click: more });
  const watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && more(), { rootMargin: "600px" });
  more();
  return shown < items.length && button;
}

function groups(items, keyOf) {
  const found = new Map();
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    if (found.has(key)) found.get(key).push(item);
    else found.set(key, [item]);
  }
  return [...found.values()];
}
