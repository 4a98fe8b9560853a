"""Text for people: results on standard output, errors and progress on standard error."""

import os
import shutil
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_BAR = 20
_REDRAW_SECONDS = 0.1


def say(text: str = "") -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        # The reader has gone, as after `| head`. The files that the command writes are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def error(text: str) -> None:
    print(f"drapelab: {one_line(text)}", file=sys.stderr, flush=True)


def one_line(text: str) -> str:
    """Text from a file or a library, without line breaks or terminal control codes."""
    joined = " ".join(line.strip() for line in text.splitlines())
    return "".join(letter if letter.isprintable() else "?" for letter in joined)


def unexpected(fault: Exception) -> str:
    """The line for an error that is not the input's fault."""
    if os.environ.get("DRAPELAB_DEBUG"):
        traceback.print_exception(fault)
    if isinstance(fault, MemoryError):
        return "out of memory; use a coarser mesh"
    return one_line(f"internal error ({type(fault).__name__}: {fault}); set DRAPELAB_DEBUG=1 to see where")


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")


def figure(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def table(rows: Sequence[Sequence[str]], *, left: Sequence[int] = (0,)) -> list[str]:
    """Rows as lines of columns, which are set to the right unless listed in `left`."""
    rows = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell.ljust(widths[k]) if k in left else cell.rjust(widths[k]) for k, cell in enumerate(row)).rstrip()
        for row in rows
    ]


class ProgressBar:
    """One line that is drawn over itself, and only on a terminal."""

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total = one_line(label), total
        self._started = self._drawn_at = time.monotonic()
        self._width = 0
        self._shown = sys.stderr.isatty()
        self._draw(0)

    def update(self, done: int) -> None:
        if time.monotonic() - self._drawn_at >= _REDRAW_SECONDS:
            self._draw(done)

    def clear(self) -> None:
        if self._shown:
            print("\r" + " " * self._width, end="\r", file=sys.stderr, flush=True)

    def _draw(self, done: int) -> None:
        if not self._shown:
            return
        self._drawn_at = time.monotonic()
        filled = _BAR * done // self._total
        state = f" [{'#' * filled:.<{_BAR}}] frame {done}/{self._total}, {self._drawn_at - self._started:.0f} s"
        room = shutil.get_terminal_size().columns - 1
        line = (self._label[: max(room - len(state), 0)] + state)[:room]
        self._width = max(self._width, len(line))
        print("\r" + line.ljust(self._width), end="", file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: int) -> Iterator[ProgressBar]:
    bar = ProgressBar(label, total)
    try:
        yield bar
    finally:
        bar.clear()
