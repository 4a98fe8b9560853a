"""The engine that the options ask for, and running rigs in it behind a progress bar."""

import argparse
import sys
import threading
from dataclasses import dataclass

from .. import presets
from ..lab import rigs, trial
from ..model.engine import Engine, simulate
from ..model.errors import InputError
from ..model.meshing import FEWEST_VERTICES
from ..workers.machine import blender_remedy
from . import console

PREVIEW_WARNING = "PREVIEW: the solver was not run to convergence, so the cloth is limper than its material."

_CACHED_SECONDS = 3.0
"""Kernels that take longer than this to get ready are most likely being compiled."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to simulate. Each field is a command-line option, and reports repeat them."""

    engine: str = "vbd"
    device: str = "auto"
    quality: str = "standard"
    blender_mapping: str = "si"
    frames: int = trial.FRAMES
    wind: float = 0.0
    air_density: float = 1.2
    self_collision: bool = True
    seed: int = 0

    @classmethod
    def of(cls, args: argparse.Namespace) -> "Settings":
        return cls(**{name: value for name, value in vars(args).items() if name in cls.__dataclass_fields__})

    @property
    def conditions(self) -> rigs.Conditions:
        return rigs.Conditions(
            wind=self.wind, air_density=self.air_density, self_collision=self.self_collision, seed=self.seed
        )

    @property
    def preview(self) -> bool:
        return self.quality == "preview"


class Runner:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = _engine(settings)
        self._ready = settings.engine != "vbd"

    def run(self, rig: rigs.Rig, label: str) -> list[trial.Outcome]:
        if not self._ready:
            self._load_kernels()
        with console.progress(label, self.settings.frames) as bar:
            return trial.run(self.engine, rig, self.settings.frames, on_frame=lambda frame, _: bar.update(frame))

    def _load_kernels(self) -> None:
        """Run a scrap of cloth, so that compiling is announced and is not counted in the first piece's time."""
        message = "Preparing the solver's kernels. The first run compiles them, which can take a minute."
        notice = threading.Timer(_CACHED_SECONDS, print, [message], {"file": sys.stderr, "flush": True})
        notice.start()
        try:
            scrap = presets.make_cloth("cusick_disc", vertices=FEWEST_VERTICES)
            simulate(self.engine, rigs.drape(scrap, self.settings.conditions).scene, 1)
        finally:
            notice.cancel()
        self._ready = True


def _engine(settings: Settings) -> Engine:
    if settings.engine == "vbd":
        if settings.blender_mapping != "si":
            raise InputError("--blender-mapping sets up Blender's cloth; add --engine blender, or leave it out")
        from ..solver.engine import VbdEngine

        return VbdEngine(device=settings.device, quality=settings.quality)
    if settings.device == "cuda":
        raise InputError("Blender's cloth runs only on the CPU; leave out --device cuda, or use --engine vbd")
    if settings.quality != "standard":
        raise InputError("--quality belongs to the vbd engine; leave it out, or use --engine vbd")
    try:
        from ..addon.cloth_engine import BlenderEngine
    except ImportError as error:
        raise InputError(f"--engine blender needs Blender's Python module: {blender_remedy(error)}") from error
    return BlenderEngine(mapping=settings.blender_mapping)
