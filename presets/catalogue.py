"""Fabrics and items by name."""

import functools
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, Literal

from ..model import meshing
from ..model.cloth import Cloth
from ..model.errors import InputError, nearest_hint
from ..model.materials import Fabric
from . import storage
from .storage import FabricPreset, canonical


@dataclass(frozen=True, kw_only=True)
class Item:
    """A kind of piece, in metres."""

    name: str
    source: str
    shape: Literal["rectangle", "disc"]
    size: tuple[float, float]
    """Along X and Y."""
    fabric: str
    hem: float
    pattern: str
    """What is printed on it."""
    pinned: bool = False
    """Whether the two corners at -X are held."""
    ring: float | None = None
    """The diameter of a loop of edges for a clamp to follow."""


@functools.cache
def _table(name: str) -> dict[str, Any]:
    table = tomllib.loads((resources.files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))
    del table["version"]
    return table


def _built_in() -> dict[str, FabricPreset]:
    return {name: storage.parse_preset(name, table) for name, table in _table("fabrics").items()}


def fabric_presets() -> dict[str, FabricPreset]:
    """The built-in fabrics, then the user's, each with its source. `damaged_presets` tells what was left out."""
    presets = _built_in()
    for name, path in storage.user_files().items():
        with suppress(InputError):
            presets.setdefault(name, storage.read_preset(path))
    return presets


def fabrics() -> dict[str, Fabric]:
    return {name: preset.fabric for name, preset in fabric_presets().items()}


def fabric(name: str) -> Fabric:
    key, built_in = canonical(name), _built_in()
    if key in built_in:
        return built_in[key].fabric
    files = storage.user_files()
    if key in files:
        return storage.read_preset(files[key]).fabric
    raise InputError(f"unknown fabric {name!r}; {nearest_hint(key, [*built_in, *files])}")


def save_fabric(
    fabric: Fabric, *, source: str = "saved by the user", measured: bool = False, overwrite: bool = True
) -> Path:
    """Keep a fabric as a user preset under its own name, and return the file."""
    path = storage.preset_path(fabric.name)
    if canonical(fabric.name) in _table("fabrics"):
        raise InputError(f"{fabric.name!r} is a built-in fabric; choose another name, such as 'my_{path.stem}'")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: the preset exists; choose another name or delete the file")
    storage.write_preset(path, FabricPreset(fabric, source, measured))
    return path


def items() -> dict[str, Item]:
    return {name: Item(name=name, **row | {"size": tuple(row["size"])}) for name, row in _table("items").items()}


def item(name: str) -> Item:
    key, known = canonical(name), items()
    if key in known:
        return known[key]
    if key in _table("fabrics"):
        raise InputError(f"{name!r} is a fabric, not an item; give it as the material of one of {', '.join(known)}")
    raise InputError(f"unknown preset {name!r}; {nearest_hint(key, known)}")


def make_cloth(
    preset: str, *, material: Fabric | None = None, vertices: int = 1500, seed: int = 0, index: int = 0
) -> Cloth:
    """A piece of an item, flat in XY and centred. Each seed and index gives another mesh of the same outline."""
    chosen = item(preset)
    length, width = chosen.size
    mesh_seed = seed + (index << 32)
    if chosen.shape == "disc":
        sheet = meshing.disc(length, vertices, hem=chosen.hem, ring=chosen.ring, seed=mesh_seed)
    else:
        sheet = meshing.rectangle(length, width, vertices, hem=chosen.hem, pin_corners=chosen.pinned, seed=mesh_seed)
    return sheet.cloth(f"{chosen.name}_{index:03d}", material or fabric(chosen.fabric))
