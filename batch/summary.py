"""The results of `drapelab test`, for reading in a terminal."""

from collections import Counter
from collections.abc import Sequence

from ..lab import checks
from . import console
from .report import Record

_COLUMNS = "{:<22} {:<15} {:<10} {:>8} {:>7} {:>7}  {:<6} {}"
_FAILURES_SHOWN = 3


class Summary:
    """A table that grows by a row as each piece ends. A note that holds for several pieces is spelt out once."""

    def __init__(self) -> None:
        self._title: str | None = None
        self._seen: set[str] = set()

    def begin(self, title: str) -> None:
        """Start a file's table. It is not shown until it has a row."""
        self._title, self._seen = title, set()

    def add(self, piece: Record) -> None:
        if self._title is not None:
            console.say(f"\n{console.one_line(self._title)}")
            console.say(
                _COLUMNS.format("piece", "fabric", "scenario", "vertices", "stretch", "time", "result", "measured")
            )
            self._title = None
        stretch = piece["stretch_p99"]
        row = _COLUMNS.format(
            piece["name"],
            piece["fabric"] or "-",
            piece["scenario"],
            console.figure(piece["vertices"], "d"),
            console.figure(None if stretch is None else stretch - 1, "z.1%"),
            "-" if piece["seconds"] is None else f"{piece['seconds']:.1f} s",
            verdict(piece),
            _measured(piece),
        )
        console.say(console.one_line(row))
        remarks = [f"warning: {text}" for text in piece["warnings"]] + [f"note: {text}" for text in piece["notes"]]
        lines = faults(piece) + [remark for remark in remarks if remark not in self._seen]
        repeated = Counter(remark.partition(":")[0] for remark in remarks if remark in self._seen)
        if repeated:
            lines.append(" and ".join(console.count(number, kind) for kind, number in repeated.items()) + " as above")
        for line in lines:
            console.say(f"    {console.one_line(line)}")
        self._seen.update(remarks)


def verdict(piece: Record) -> str:
    return "ERROR" if piece["error"] else "pass" if piece["passed"] else "FAIL"


def faults(run: Record) -> list[str]:
    """A line for each failed check of a run, and for its first solver failures."""
    lines = [f"{name}: {checks.explain(name, run)}" for name, passed in run["checks"].items() if passed is False]
    lines += [failure["message"] for failure in run["failures"][:_FAILURES_SHOWN]]
    if (more := len(run["failures"]) - _FAILURES_SHOWN) > 0:
        lines.append(f"and {more} more solver failures, listed in the report")
    return lines


def totals(pieces: Sequence[Record], bad_files: int) -> str:
    verdicts = [verdict(piece) for piece in pieces]
    parts = [f"{verdicts.count('pass')} of {console.count(len(pieces), 'piece')} passed"]
    if failed := verdicts.count("FAIL"):
        parts.append(f"{failed} failed a check")
    if errors := verdicts.count("ERROR"):
        parts.append(f"{errors} could not be tested")
    if bad_files:
        parts.append(f"{console.count(bad_files, 'file')} could not be read or written")
    return ", ".join(parts) + "."


def unchecked(runs: Sequence[Record]) -> list[str]:
    """A line that names the checks that some runs did not make, if there are any."""
    skipped = {name: sum(run["checks"][name] is None for run in runs) for name in checks.NAMES}
    names = [name if n == len(runs) else f"{name} ({n} of {len(runs)})" for name, n in skipped.items() if n]
    return [f"Not checked: {', '.join(names)}."] if names else []


def _measured(piece: Record) -> str:
    if piece["drape_coefficient"] is not None:
        return f"drape {piece['drape_coefficient']:.2f}, {console.count(piece['folds'], 'fold')}"
    if piece.get("chord_angle_deg") is not None:
        rigidity = piece["implied_bending_rigidity_N_m"]
        return f"droop {piece['chord_angle_deg']:.1f}°" + (f", implies {rigidity * 1e6:.3g} µN·m" if rigidity else "")
    if (gain := piece.get("elongation")) is not None:
        return f"elongation {gain:.2%}" if gain >= 0 else f"far end {-gain:.1%} nearer its pins"
    if piece.get("height_m") is not None:
        return f"height {piece['height_m'] * 100:.1f} cm"
    return ""
