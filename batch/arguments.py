"""The command line's grammar. It imports nothing heavy."""

import argparse
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from ..model.errors import InputError, nearest_hint

SCENARIOS = ("auto", "drape", "hang", "cantilever", "drop", "scene")

_EPILOG = "Exit status: 0 all passed, 1 a check failed, 2 bad usage or bad input, 130 interrupted."


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when another option comes to share it.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def parser() -> argparse.ArgumentParser:
    root = _Parser(prog="drapelab", description="Test and drape cloth from materials in SI units.", epilog=_EPILOG)
    root.add_argument("--version", action="version", version=f"drapelab {__version__}")
    commands = root.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, summary, add_options in (
        ("demo", "make a few pieces and test them; needs no input", _demo),
        ("test", "simulate and check each piece of cloth, and write it draped", _test),
        ("make", "write pieces of cloth from a preset", _make),
        ("fabrics", "Cusick drape test of fabrics: a 30 cm disc on an 18 cm pedestal", _fabrics),
        ("fit", "find a fabric's values from kitchen-table measurements", _fit),
        ("presets", "list the fabrics and items", None),
        ("doctor", "show versions and devices, and how to mend what is missing", None),
    ):
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if add_options:
            add_options(command)
    return root


def _demo(command: argparse.ArgumentParser) -> None:
    _out(command)
    command.add_argument(
        "--vertices",
        type=_count,
        default=1500,
        metavar="N",
        help="of each napkin; the flag has a fifth (default: 1500)",
    )
    _simulation(command)


def _test(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    command.epilog = _EPILOG
    add("inputs", nargs="+", type=_path, metavar="INPUT", help="a USD file, a pack folder or a folder of packs")
    _out(command)
    _choice(command, "--scenario", SCENARIOS, "the rig; auto hangs a pinned piece and drapes any other")
    add("--pieces", type=_count, metavar="N", help="test only the first N pieces of each input")
    add("--select", action="append", metavar="GLOB", help="test only pieces whose name or prim path matches")
    add("--material", metavar="NAME", help="a fabric preset to use in place of each piece's own")
    add("--wind", type=_not_negative, default=0.0, metavar="M_PER_S", help="wind along +X (default: 0)")
    _simulation(command)


def _make(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("preset", metavar="PRESET", help="an item, as `drapelab presets` lists them")
    add("--out", type=_path, required=True, metavar="FILE", help="a .usdc, .usda or .usd file")
    add("--material", metavar="NAME", help="a fabric preset (default: the item's own)")
    _vertices(command, 1500)
    add("--count", type=_count, default=1, metavar="N", help="how many pieces (default: 1)")
    add("--seed", type=_seed, default=0, metavar="N", help="varies the mesh and the look (default: 0)")


def _fabrics(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("names", nargs="*", metavar="NAME", help="fabric presets, or rows of the table (default: all)")
    add("--table", type=_path, metavar="FILE.csv", help="laboratory values to test in place of the presets")
    _out(command)
    _discs(command)
    _simulation(command)


def _fit(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    command.epilog = "Example: drapelab fit --name my_linen --weight-gsm 190 --overhang-cm 4.2"
    add("--name", metavar="NAME", help="save the fabric as a user preset of this name")
    add("--overwrite", action="store_true", help="replace a user preset of that name")
    add("--like", default="cotton_plain", metavar="NAME", help="gives what is not measured (default: %(default)s)")
    _out(command)

    add = command.add_argument_group(
        "measurements", "Give the weight, and an overhang, a stretch or a drape."
    ).add_argument
    add("--weight-gsm", type=_positive, required=True, metavar="G_PER_M2", help="weight per area")
    add("--thickness-mm", type=_positive, metavar="MM", help="thickness, which only contact uses")
    add("--overhang-cm", type=_positive, metavar="CM", help="length of a strip past a table's edge at the angle below")
    for yarn in ("warp", "weft"):
        add(f"--{yarn}-overhang-cm", type=_positive, metavar="CM", help=f"the same for a strip cut along the {yarn}")
    add(
        "--overhang-angle-deg",
        type=_number(float, "an angle from 5 to 75", lambda value: 5 <= value <= 75),
        default=41.5,
        metavar="DEG",
        help="how far below level the line from the edge to the tip is (default: %(default)s)",
    )
    add("--stretch-percent", type=_positive, metavar="PERCENT", help="how much longer a strip gets under the load")
    for yarn in ("warp", "weft"):
        add(f"--{yarn}-stretch-percent", type=_positive, metavar="PERCENT", help=f"the same along the {yarn}")
    add("--load-grams", type=_positive, metavar="G", help="the mass hung from that strip")
    add("--strip-width-cm", type=_positive, metavar="CM", help="the width of that strip")
    add(
        "--drape-coefficient",
        type=_number(float, "a fraction between 0 and 1, such as 0.45", lambda value: 0 < value < 1),
        metavar="FRACTION",
        help="from a 30 cm disc on an 18 cm pedestal",
    )

    simulation = command.add_argument_group("simulation")
    _discs(simulation)
    _solver(simulation)


def _simulation(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("simulation")
    add = group.add_argument
    _choice(group, "--engine", ("vbd", "blender"), "Drapelab's solver or Blender's cloth")
    _solver(group)
    _choice(group, "--blender-mapping", ("si", "maillage"), "set Blender's cloth from SI values, or as maillage does")
    add("--frames", type=_count, default=120, metavar="N", help="at most this many, at 24 a second (default: 120)")
    add("--air-density", type=_not_negative, default=1.2, metavar="KG_PER_M3", help="0 is a vacuum (default: 1.2)")
    add(
        "--self-collision",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="whether a piece collides with itself (default: it does)",
    )
    add("--seed", type=_seed, default=0, metavar="N", help="of the disturbance that starts the folds (default: 0)")


def _solver(group: argparse._ActionsContainer) -> None:
    _choice(group, "--device", ("auto", "cpu", "cuda"), "where the vbd engine runs")
    _choice(group, "--quality", ("standard", "fine", "preview"), "of the vbd engine; a preview is not converged")


def _discs(group: argparse._ActionsContainer) -> None:
    _vertices(group, 1500)
    group.add_argument("--seeds", type=_count, default=5, metavar="N", help="discs to average (default: %(default)s)")


def _vertices(group: argparse._ActionsContainer, default: int) -> None:
    group.add_argument(
        "--vertices", type=_count, default=default, metavar="N", help="of each mesh, roughly (default: %(default)s)"
    )


def _out(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--out", type=_path, default="drapelab_out", metavar="DIR", help="for the results (default: %(default)s)"
    )


def _choice(group: argparse._ActionsContainer, flag: str, names: tuple[str, ...], meaning: str) -> None:
    """An option whose default is the first of its names."""

    def known(text: str) -> str:
        if text.lower() not in names:
            raise argparse.ArgumentTypeError(f"{text!r} is not known; {nearest_hint(text, names)}")
        return text.lower()

    group.add_argument(flag, type=known, choices=names, default=names[0], help=f"{meaning} (default: {names[0]})")


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(os.path.expanduser(text))


def _number(kind: type[float], wanted: str, fits: Callable[[float], bool]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = kind(text)
            if math.isfinite(value) and fits(value):
                return value
        except (ValueError, OverflowError):
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return parse


_count = _number(int, "a whole number above 0", lambda value: value > 0)
_seed = _number(int, "a whole number from 0 to 2^32 - 1", lambda value: 0 <= value < 2**32)
_positive = _number(float, "a number above 0", lambda value: value > 0)
_not_negative = _number(float, "a number of 0 or more", lambda value: value >= 0)
