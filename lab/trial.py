"""One run of a rig in an engine, measured and judged."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..model import geometry
from ..model.arrays import Floats
from ..model.cloth import Cloth
from ..model.crossings import crossing_pairs
from ..model.engine import Engine, Failure, Result, Simulation, simulate
from . import checks, measures
from .checks import Checks
from .measures import Measures
from .rigs import Rig

FRAMES = 120

OnFrame = Callable[[int, Simulation], None]


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    """How one asset ended."""

    scenario: str
    points: Floats
    """Its final shape, at the place that the asset has in its file."""
    measures: Measures
    checks: Checks
    frames: int
    seconds: float
    stopped: bool
    """Whether a failure ended the run early."""
    failures: tuple[Failure, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return all(verdict is None or verdict for verdict in self.checks.values())


def run(engine: Engine, rig: Rig, frames: int = FRAMES, *, on_frame: OnFrame | None = None) -> list[Outcome]:
    """An outcome for each asset of the rig's scene."""
    return assess(rig, simulate(engine, rig.scene, frames, on_frame=on_frame))


def assess(rig: Rig, result: Result) -> list[Outcome]:
    scene, diagnostics = rig.scene, result.diagnostics
    colliders = [collider.at(result.frames / scene.fps) for collider in scene.colliders]
    crossed_before, crossed_anew = checks.count_crossings(scene.assets, result.positions)
    outcomes = []
    for index, cloth in enumerate(scene.assets):
        points, velocities = result.positions[index], result.velocities[index]
        finite = bool(np.isfinite(points).all() and np.isfinite(velocities).all())
        figures = measures.of_cloth(cloth) | {"mass_error": float(abs(diagnostics.masses[index] / cloth.mass - 1))}
        if finite:
            figures |= measures.of_state(cloth, points, velocities, colliders)
            figures |= measures.of_scenario(rig, cloth, points)
            if scene.self_collision and diagnostics.self_contact:
                figures["crossings"] = int(crossed_anew[index])
        notes = [*cloth.notes, *rig.notes, *diagnostics.notes]
        if crossed_before[index]:
            notes += _crossing_notes(cloth, int(crossed_before[index]))
        if diagnostics.stopped:
            notes.append(f"the simulation stopped at frame {result.frames}; this is its last good state")
        outcomes.append(
            Outcome(
                scenario=rig.scenario,
                points=geometry.transform_points(rig.placement, points),
                measures=figures,
                checks=checks.judge(rig.scenario, figures, diagnostics, finite=finite),
                frames=result.frames,
                seconds=result.seconds,
                stopped=diagnostics.stopped,
                failures=diagnostics.failures,
                notes=tuple(dict.fromkeys(notes)),
                warnings=tuple(measures.warnings(rig, figures)),
            )
        )
    return outcomes


def _crossing_notes(cloth: Cloth, count: int) -> list[str]:
    """On the `count` pairs of crossing faces that a cloth has a part in at the start."""
    own = crossing_pairs(cloth.points, cloth.triangles)
    notes = []
    if len(own):
        place = ", ".join(map(str, cloth.triangles[own[0, 0]]))
        notes.append(
            f"it already crosses itself at the start, in {len(own)} pairs of faces, the first at vertices {place}"
        )
    if count > len(own):
        notes.append(f"it already crosses another asset at the start, in {count - len(own)} pairs of faces")
    return notes
