"""`drapelab presets`."""

import argparse

from .. import presets
from . import console, status


def list_presets(_: argparse.Namespace) -> int:
    fabrics = [["fabric", "g/m²", "mm", "K N/m", "shear N/m", "B µN·m", "bending length cm", "values"]]
    for name, preset in presets.fabric_presets().items():
        fabric = preset.fabric
        fabrics.append(
            [
                name,
                f"{fabric.areal_density * 1000:.0f}",
                f"{fabric.thickness * 1000:.2f}",
                warp_and_weft(fabric.yarn_stiffness),
                f"{fabric.shear_modulus:.0f}",
                warp_and_weft(fabric.yarn_bending, 1e6),
                f"{fabric.bending_length * 100:.2f}",
                ("measured" if preset.measured else "estimated") + (", yours" if preset.path else ""),
            ]
        )
    items = [["item", "size cm", "fabric", "hem cm", ""]]
    for name, item in presets.items().items():
        length, width = (f"{side * 100:g}" for side in item.size)
        size = f"{length} round" if item.shape == "disc" else f"{length} × {width}"
        items.append([name, size, item.fabric, f"{item.hem * 100:.1f}", "pinned" if item.pinned else ""])
    console.say("\n".join([*console.table(fabrics, left=(0, 7)), "", *console.table(items, left=(0, 2))]))
    console.say(f"\nYour own fabrics, from `drapelab fit --name`, are kept in {presets.user_folder()}.")
    for error in presets.damaged_presets():
        console.error(str(error))
    return status.PASSED


def warp_and_weft(values: tuple[float, float], scale: float = 1.0) -> str:
    """One figure, or two where they differ."""
    return " / ".join(dict.fromkeys(f"{float(f'{value * scale:.3g}'):g}" for value in values))
