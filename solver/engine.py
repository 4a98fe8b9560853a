"""The Warp solver as an engine."""

import functools
import os

import warp as wp

from ..model.errors import InputError, nearest_hint
from ..model.scene import Scene
from .world import Quality, World

QUALITIES = {
    "standard": Quality(tolerance=0.01, settling_step=1 / 24, moving_step=1 / 96),
    "preview": Quality(tolerance=0.1, settling_step=1 / 24, moving_step=1 / 24, preview=True),
    "fine": Quality(tolerance=0.002, settling_step=1 / 48, moving_step=1 / 384),
}


@functools.cache
def _start_warp() -> None:
    """Start Warp without its banner, or the warning that its native code prints where there is no NVIDIA driver."""
    wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)
    try:
        stderr = os.dup(2)
    except OSError:  # a windowed program may have none
        wp.init()
        return
    with open(os.devnull, "wb") as sink:
        os.dup2(sink.fileno(), 2)
        try:
            wp.init()
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


class VbdEngine:
    name = "vbd"

    def __init__(self, device: str = "auto", quality: str = "standard", *, iterative: bool = False) -> None:
        """`iterative` selects the GPU's form of the global correction on the CPU too."""
        if quality not in QUALITIES:
            raise InputError(f"unknown quality {quality!r}; {nearest_hint(quality, QUALITIES)}")
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"unknown device {device!r}; choose auto, cpu or cuda")
        _start_warp()
        has_gpu = device != "cpu" and wp.is_cuda_available()
        if device == "cuda" and not has_gpu:
            raise InputError("no CUDA device was found; install an NVIDIA driver, or use --device cpu")
        self.device = "cuda" if has_gpu else "cpu"
        self.quality = quality
        self._iterative = iterative or has_gpu

    def build(self, scene: Scene) -> World:
        return World(scene, QUALITIES[self.quality], self.device, iterative=self._iterative)
