"""What the authoring operators have a worker process do. Nothing here needs Blender."""

from ..lab import fitting, rigs, trial
from ..model.arrays import Floats, Ints
from ..model.materials import Fabric
from ..model.tetrahedralizer import tetrahedralize
from ..workers.process import Report
from .worker_tasks import EngineChoice


def fill(report: Report, surfaces: list[tuple[str, Floats, Ints, float]]) -> list[tuple[Floats, Ints]]:
    """Tetrahedra for each name, points, triangles and edge refinement."""
    filled = []
    for name, points, triangles, refinement in surfaces:
        report(f"filling {name}")
        filled.append(tetrahedralize(points, triangles, name=name, edge_refinement=refinement))
    return filled


def fit(report: Report, measured: fitting.Measurements, like: Fabric, device: str) -> fitting.Fit:
    engine = EngineChoice(device=device).engine()

    def run(rig: rigs.Rig, label: str) -> list[trial.Outcome]:
        report(f"simulating {label}")
        return trial.run(engine, rig, trial.FRAMES)

    return fitting.fit(run, measured, like)
