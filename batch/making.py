"""`drapelab make` and `drapelab demo`."""

import argparse

from .. import presets
from ..formats.usd_author import write_preset
from ..model.meshing import FEWEST_VERTICES
from . import console, inputs, status
from .job import Request
from .runner import Runner, Settings
from .testing import test_files

_DEMO = (("napkin", "silk", 1), ("napkin", "denim", 1), ("flag", "polyester_knit", 0.2))
"""Item, fabric and share of `--vertices`. A limp flag is all self-contact, which is slow on a fine mesh."""


def make(args: argparse.Namespace) -> int:
    material = None if args.material is None else presets.fabric(args.material)
    cloths = write_preset(
        args.preset, args.out, material=material, vertices=args.vertices, count=args.count, seed=args.seed
    )
    first = cloths[0]
    console.say(
        f"Wrote {args.out}: {console.count(len(cloths), 'piece')} of {first.material.name},"
        f" {len(first.points)} vertices and {first.mass * 1000:.1f} g each."
    )
    return status.PASSED


def demo(args: argparse.Namespace) -> int:
    runner = Runner(Settings.of(args))
    inputs.prepare_folder(args.out)
    paths = [args.out / "assets" / f"{fabric}_{item}.usdc" for item, fabric, _ in _DEMO]
    for path, (item, fabric, share) in zip(paths, _DEMO, strict=True):
        vertices = max(round(share * args.vertices), min(args.vertices, FEWEST_VERTICES))
        write_preset(item, path, material=presets.fabric(fabric), vertices=vertices, seed=args.seed)
    console.say(f"Made {console.count(len(paths), 'piece')} in {args.out / 'assets'}.")
    return test_files(paths, args.out, Request(), runner)
