"""Time the 120-frame drape of one piece in the Warp solver and in Blender's cloth, on the CPU, in one run.

Blender is timed with maillage's mapping where the piece has it, since that takes the fewest steps.
"""

import argparse
import statistics

from drapelab import presets
from drapelab.model.cloth import Cloth
from drapelab.model.engine import Engine, simulate
from drapelab.workers.machine import choose_usd

FRAMES = 120


def piece(pack: str | None) -> Cloth:
    from drapelab.formats.packs import find_inputs
    from drapelab.formats.usd_read import read_usd

    if pack is None:
        return presets.make_cloth("napkin", vertices=1500)
    first = read_usd(find_inputs(pack)[0]).pieces[0]
    if first.asset is None:
        raise SystemExit(first.error)
    return first.asset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pack", nargs="?", help="a maillage pack, whose first piece is used; default: our napkin")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--self-collision", action="store_true")
    args = parser.parse_args()
    choose_usd(blender=True)
    from drapelab.addon.cloth_engine import BlenderEngine
    from drapelab.lab import measures, rigs
    from drapelab.solver.engine import VbdEngine

    cloth = piece(args.pack)
    rig = rigs.drape(cloth, rigs.Conditions(self_collision=args.self_collision))
    mapping = "maillage" if cloth.blender_values else "si"
    runs: dict[str, tuple[Engine, bool]] = {
        f"blender, {mapping}": (BlenderEngine(mapping), False),
        "vbd, every frame": (VbdEngine("cpu"), False),
        "vbd, until rest": (VbdEngine("cpu"), True),
    }
    for engine, _ in runs.values():
        simulate(engine, rig.scene, 8)
    # The engines take turns, so that a busy moment on the machine does not fall on one of them alone.
    rounds = [
        [simulate(engine, rig.scene, FRAMES, stop_at_rest=stop) for engine, stop in runs.values()]
        for _ in range(args.repeats)
    ]
    seconds = [statistics.median(result.seconds for result in results) for results in zip(*rounds, strict=True)]
    print(f"{cloth.name}, {len(cloth.points)} vertices, median of {args.repeats}")
    print(f"{'engine':<20} {'frames':>6} {'seconds':>8} {'speed':>6} {'drape':>6}")
    for name, result, time in zip(runs, rounds[0], seconds, strict=True):
        drape = measures.of_scenario(rig, cloth, result.positions[0])["drape_coefficient"]
        print(f"{name:<20} {result.frames:>6} {time:>8.2f} {seconds[0] / time:>5.1f}× {drape:>6.2f}")


if __name__ == "__main__":
    main()
