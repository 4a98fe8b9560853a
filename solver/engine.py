"""The Warp solver as an engine."""

import warp as wp

from ..model.errors import InputError, nearest_hint
from ..model.scene import Scene
from .world import Quality, World

QUALITIES = {
    "standard": Quality(tolerance=0.01, settling_step=1 / 24, moving_step=1 / 96),
    "fine": Quality(tolerance=0.002, settling_step=1 / 48, moving_step=1 / 384),
}


class VbdEngine:
    name = "vbd"

    def __init__(self, device: str = "auto", quality: str = "standard") -> None:
        if quality not in QUALITIES:
            raise InputError(f"unknown quality {quality!r}; {nearest_hint(quality, QUALITIES)}")
        wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"unknown device {device!r}; choose auto, cpu or cuda")
        has_gpu = device != "cpu" and wp.is_cuda_available()
        if device == "cuda" and not has_gpu:
            raise InputError("no CUDA device was found; install an NVIDIA driver, or use --device cpu")
        self.device = "cuda" if has_gpu else "cpu"
        self.quality = quality

    def build(self, scene: Scene) -> World:
        return World(scene, QUALITIES[self.quality], self.device, iterative=self.device == "cuda")
