"""The entry point of `drapelab`, `python -m drapelab` and `blender --command drapelab`."""

import importlib
import io
import sys
from collections.abc import Sequence

from ..model.errors import InputError
from . import console, status
from .arguments import parser

_COMMANDS = {
    "test": ("testing", "test"),
    "demo": ("making", "demo"),
    "make": ("making", "make"),
    "fabrics": ("fabrics", "fabrics"),
    "fit": ("fit", "fit"),
    "presets": ("listings", "list_presets"),
    "doctor": ("doctor", "doctor"),
}
"""Each command's module and function. Only the one that runs is imported, so that help comes at once."""
_USE_USD = ("test", "demo", "make")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        return _run(argv)
    except KeyboardInterrupt:
        console.error("interrupted")
        return status.INTERRUPTED
    except InputError as error:
        console.error(str(error))
        return status.BAD_INPUT
    except ImportError as error:
        console.error(f"a library does not load ({error}); `drapelab doctor` tells how to mend that")
        return status.BAD_INPUT
    except Exception as error:
        console.error(console.unexpected(error))
        return status.FAILED


def _run(argv: Sequence[str] | None) -> int:
    try:
        args = parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    if args.command is None:
        parser().print_help(sys.stderr)
        return status.BAD_INPUT
    if args.command in _USE_USD:
        from ..workers.machine import choose_usd

        choose_usd(blender=getattr(args, "engine", None) == "blender")
    module, function = _COMMANDS[args.command]
    return int(getattr(importlib.import_module(f".{module}", __package__), function)(args))
