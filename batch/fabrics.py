"""`drapelab fabrics`."""

import argparse
import math
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

from .. import presets
from ..formats.png import write_png
from ..formats.tables import Row, read_table
from ..lab import cusick
from ..model.errors import InputError, nearest_hint
from . import console, inputs, report, status, summary
from .report import Record
from .runner import PREVIEW_WARNING, Runner, Settings

REPORT = "fabrics.json"

_COLUMNS = "{:<16} {:>7} {:>7} {:>6} {:>15} {:>14}  {:<6} {:>9} {:>7}"
_MEANS = ("drape_coefficient", "drape_coefficient_hull", "folds", "area_ratio", "edge_over_bending_length")


def fabrics(args: argparse.Namespace) -> int:
    rows, notes = _rows(args.names, args.table)
    if args.table and (args.out / REPORT).exists() and (args.out / REPORT).samefile(args.table):
        raise InputError(f"{args.table}: the report would overwrite this input; choose another --out")
    presets.make_cloth(cusick.DISC, vertices=args.vertices)  # refuses an impossible count once, not for each fabric
    runner = Runner(Settings.of(args))
    inputs.prepare_folder(args.out)
    for note in notes:
        console.say(f"note: {console.one_line(note)}")
    comparison = ("measured", "error") if any(row.drape_coefficient is not None for row in rows) else ("", "")
    console.say(f"Cusick test, mean of {console.count(args.seeds, 'disc')} of about {args.vertices} vertices\n")
    headings = ("fabric", "drape", "spread", "folds", "bending length", "edge / length", "result", *comparison)
    console.say(_COLUMNS.format(*headings).rstrip())

    records, exit_status = [], status.PASSED
    stems = inputs.distinct([_file_stem(row.name) for row in rows])
    try:
        for row, stem in zip(rows, stems, strict=True):
            record, code = _test(row, f"shadows/{stem}.png", runner, args)
            records.append(record)
            exit_status = max(exit_status, code)
            _show(record)
    except KeyboardInterrupt:
        console.error("interrupted; the fabrics that had ended are in the report")
        exit_status = status.INTERRUPTED

    errors = [record["drape_error"] for record in records if record["drape_error"] is not None]
    bias = statistics.fmean(errors) if errors else None
    rmse = math.sqrt(statistics.fmean(error**2 for error in errors)) if errors else None
    results = {
        "table": args.table,
        "vertices": args.vertices,
        "seeds": args.seeds,
        "passed": exit_status == status.PASSED,
        "interrupted": exit_status == status.INTERRUPTED,
        "compared": len(errors),
        "bias": bias,
        "rmse": rmse,
        "notes": notes,
        "fabrics": records,
    }
    report.write(args.out / REPORT, report.header(runner) | results)
    console.say()
    if errors:
        console.say(f"Against {console.count(len(errors), 'measured fabric')}: bias {bias:+.3f}, RMSE {rmse:.3f}.")
    for line in summary.unchecked([run for record in records for run in record["runs"]]):
        console.say(line)
    if runner.settings.preview:
        console.say(PREVIEW_WARNING)
    console.say(f"Report:  {args.out / REPORT}")
    if any(record["picture"] for record in records):
        console.say(f"Shadows: {args.out / 'shadows'}")
    return exit_status


def _rows(names: Sequence[str], table: Path | None) -> tuple[list[Row], list[str]]:
    if table is None:
        chosen = [presets.fabric(name) for name in names] or presets.fabrics().values()
        damaged = [] if names else [f"left out: {error}" for error in presets.damaged_presets()]
        return [Row(name=fabric.name, fabric=fabric) for fabric in dict.fromkeys(chosen)], damaged
    read = read_table(table)
    known = {row.name.lower() for row in read.rows}
    for name in names:
        if name.lower() not in known:
            raise InputError(f"{table}: no row is named {name!r}; {nearest_hint(name, known)}")
    wanted = {name.lower() for name in names} or known
    return [row for row in read.rows if row.name.lower() in wanted], list(read.notes)


def _file_stem(name: str) -> str:
    """A fabric's name as the name of a file on any system."""
    stem = re.sub(r"[^\w-]+", "_", name)[:50].strip("_") or "fabric"
    return f"{stem}_" if re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", stem, re.IGNORECASE) else stem


def _test(row: Row, picture: str, runner: Runner, args: argparse.Namespace) -> tuple[Record, int]:
    record: Record = {
        "name": row.name,
        **dict.fromkeys(_MEANS),
        "drape_coefficient_spread": None,
        "bending_length_m": row.fabric.bending_length if row.fabric else None,
        "measured_drape_coefficient": row.drape_coefficient,
        "drape_error": None,
        "picture": None,
        "passed": False,
        "error": None,
        "material": report.of_fabric(row.fabric) if row.fabric else None,
        "runs": [],
    }
    try:
        if row.fabric is None:
            raise InputError(row.error)
        conditions = runner.settings.conditions
        drape = cusick.drape(runner.run, row.fabric, conditions, vertices=args.vertices, seeds=args.seeds)
        record |= {name: drape.mean(name) for name in _MEANS} | {"drape_coefficient_spread": drape.spread}
        record["runs"] = [
            {"seed": seed} | report.of_outcome(outcome)
            for seed, outcome in zip(drape.seeds, drape.outcomes, strict=True)
        ]
        if row.drape_coefficient is not None and record["drape_coefficient"] is not None:
            record["drape_error"] = record["drape_coefficient"] - row.drape_coefficient
        if (pixels := drape.picture()) is not None:
            write_png(args.out / picture, pixels)
            record["picture"] = picture
    except InputError as error:
        return record | {"error": console.one_line(str(error))}, status.BAD_INPUT
    except Exception as fault:
        return record | {"error": f"{row.name}: {console.unexpected(fault)}"}, status.FAILED
    return record | {"passed": drape.passed}, status.PASSED if drape.passed else status.FAILED


def _show(record: Record) -> None:
    if record["error"]:
        console.error(record["error"])
    length, measured = record["bending_length_m"], record["measured_drape_coefficient"]
    row = _COLUMNS.format(
        record["name"],
        console.figure(record["drape_coefficient"], ".3f"),
        console.figure(record["drape_coefficient_spread"], ".3f"),
        console.figure(record["folds"], ".1f"),
        "-" if length is None else f"{length * 100:.2f} cm",
        console.figure(record["edge_over_bending_length"], ".2f"),
        summary.verdict(record),
        "" if measured is None else f"{measured:.3f}",
        "" if measured is None else console.figure(record["drape_error"], "+.3f"),
    )
    console.say(console.one_line(row))
    runs = record["runs"]
    lines = [f"seed {run['seed']}: {line}" for run in runs for line in summary.faults(run)]
    lines += [f"warning: {text}" for run in runs[:1] for text in run["warnings"]]
    lines += dict.fromkeys(f"note: {text}" for run in runs for text in run["notes"])
    for line in lines:
        console.say(f"    {console.one_line(line)}")
