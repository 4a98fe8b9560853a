"""Rows as Markdown and as JSON."""

import math
from dataclasses import asdict
from typing import Any

from .entrants import ENTRANTS
from .rows import Row
from .timing import Run

HEAD = (
    "| Case | Engine | Frames | Wall [s] | CPU [s] | Ratio | Set-up [s] | Peak (added) [MB] | Error | Result |\n"
    "|---|---|---|---|---|---|---|---|---|---|"
)


def line(row: Row, first: Row) -> str:
    """`first` is the row that the ratio is to."""
    run, engine = row.run, ENTRANTS[row.entrant].label + f" ({row.rung})" * bool(row.rung)
    if run.ending in ("cannot", "failed"):
        cells = [""] * 7 + [f"{run.ending}: {run.answer.text}"]
    else:
        more, ratio = "> " * (run.ending == "stopped"), _ratio(row, first)
        cells = [
            str(run.frames),
            more + _rounded(run.wall),
            "" if math.isnan(run.cpu) else more + _rounded(run.cpu),
            "" if ratio is None else more + _rounded(ratio),
            _rounded(run.set_up),
            f"{run.peak / 1e6:,.0f} ({run.added / 1e6:,.0f})",
            run.answer.text,
            _result(row),
        ]
    return f"| {' | '.join([row.case.title, engine, *cells])} |"


def record(row: Row, first: Row) -> dict[str, Any]:
    return {
        "case": row.case.title,
        "vertices": sum(len(asset.points) for asset in row.case.scene.assets),
        "tolerance": row.case.tolerance,
        "engine": row.entrant,
        "budget_s": _finite(row.budget),
        "ratio": _ratio(row, first),
        **_record(row, row.rung, row.run),
        "ladder": [_record(row, rung, run) for rung, run in row.tried],
    }


def _record(row: Row, rung: str, run: Run) -> dict[str, Any]:
    return {
        "rung": rung,
        "ending": run.ending,
        "right": run.right(row.case),
        **asdict(run.answer),
        "frames": run.frames,
        "wall_s": run.wall,
        "cpu_s": _finite(run.cpu),
        "set_up_s": run.set_up,
        "peak_bytes": run.peak,
        "added_bytes": run.added,
        "iterations_per_step": run.iterations_per_step,
    }


def _result(row: Row) -> str:
    run, case = row.run, row.case
    if run.ending == "stopped":
        if case.settling_rate or not run.frames:
            return "stopped"
        return f"stopped; {_rounded(run.wall * case.frames / run.frames)} s at this pace"
    if case.per_hour:
        return f"{3600 / run.wall:,.0f} pieces an hour"
    if case.tolerance is None and run.iterations_per_step:
        return f"{run.iterations_per_step:.1f} iterations a step"
    return {True: "right", False: "wrong", None: ""}[run.right(case)]


def _ratio(row: Row, first: Row) -> float | None:
    timed = first.run.ending == "finished" and row.run.ending in ("finished", "stopped")
    return row.run.wall / first.run.wall if timed else None


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.{3 if value >= 1 else 2}g}"


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
