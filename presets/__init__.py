"""Tables of materials and items."""

from .catalogue import Item, fabric, fabric_presets, fabrics, item, items, make_cloth, save_fabric
from .storage import FabricPreset, damaged_presets, user_folder

__all__ = [
    "FabricPreset",
    "Item",
    "damaged_presets",
    "fabric",
    "fabric_presets",
    "fabrics",
    "item",
    "items",
    "make_cloth",
    "save_fabric",
    "user_folder",
]
