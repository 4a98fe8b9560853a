"""Fabric presets as TOML, and the folder where a user's own are kept, one to a file."""

import dataclasses
import json
import os
import re
import sys
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..model.atomic import write_text
from ..model.errors import InputError, nearest_hint
from ..model.materials import Fabric, quantities

FORMAT_VERSION = 1

_SAFE_NAME = re.compile(r"\w{1,60}")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


@dataclass(frozen=True)
class FabricPreset:
    """A fabric, and where its values come from."""

    fabric: Fabric
    source: str
    measured: bool
    """Whether its stiffness rests on measurements of the fabric, not on estimates."""
    path: Path | None = None
    """The file of a user's preset; None for a built-in one."""


def canonical(name: str) -> str:
    """The one spelling of a preset's name: `Cotton plain` and `cotton-plain` are `cotton_plain`."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def user_folder() -> Path:
    """`DRAPELAB_PRESETS`, or else the platform's place for a user's settings."""
    if chosen := os.environ.get("DRAPELAB_PRESETS"):
        return Path(chosen).expanduser()
    home = Path(os.path.expanduser("~"))
    if sys.platform == "win32":
        base = Path(os.environ.get("APPDATA") or home / "AppData" / "Roaming")
    elif sys.platform == "darwin":
        base = home / "Library" / "Application Support"
    else:
        base = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    return base / "drapelab" / "presets"


def user_files() -> dict[str, Path]:
    try:
        paths = sorted(user_folder().iterdir())
    except OSError:
        return {}
    return {canonical(p.stem): p for p in paths if p.suffix.lower() == ".toml" and not p.name.startswith(".")}


def damaged_presets() -> list[InputError]:
    """What is wrong with each of the user's preset files that cannot be read."""
    errors = []
    for path in user_files().values():
        try:
            read_preset(path)
        except InputError as error:
            errors.append(error)
    return errors


def parse_preset(name: str, table: Mapping[str, Any], path: Path | None = None) -> FabricPreset:
    values = dict(table)
    source, measured = values.pop("source", "not given"), values.pop("measured", False)
    if not isinstance(source, str) or not isinstance(measured, bool):
        raise InputError("source must be text in quotes, and measured true or false")
    known = quantities(Fabric)
    for key, value in values.items():
        if key not in known:
            raise InputError(f"unknown key {key!r}; {nearest_hint(key, known)}")
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise InputError(f"{key} is {value!r}; write a number, with no quotes or unit")
    for field in dataclasses.fields(Fabric):
        if field.default is dataclasses.MISSING and field.name not in values:
            raise InputError(f"{field.name} is missing; add it, in {known[field.name].unit}")
    return FabricPreset(Fabric(name=name, **{k: float(v) for k, v in values.items()}), source, measured, path)


def read_preset(path: Path) -> FabricPreset:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: the preset cannot be read ({error}); repair or delete the file") from error
    try:
        version = table.pop("version", FORMAT_VERSION)
        if version != FORMAT_VERSION:
            raise InputError(f"preset version {version!r} is not known; update Drapelab")
        return parse_preset(canonical(path.stem), table, path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def preset_path(name: str) -> Path:
    """Where a user's preset of this name is, or would be, kept."""
    key = canonical(name)
    if not _SAFE_NAME.fullmatch(key) or _WINDOWS_DEVICE.fullmatch(key):
        raise InputError(f"{name!r} cannot name a preset; choose another name of 1 to 60 letters, digits and _")
    return user_files().get(key, user_folder() / f"{key}.toml")


def write_preset(path: Path, preset: FabricPreset) -> None:
    # JSON's string escapes are TOML's, except that TOML also forbids a bare DEL.
    source = json.dumps(preset.source, ensure_ascii=False).replace("\x7f", "\\u007f")
    lines = [f"version = {FORMAT_VERSION}", f"source = {source}", f"measured = {json.dumps(preset.measured)}"]
    for name, quantity in quantities(Fabric).items():
        if (value := getattr(preset.fabric, name)) is not None:
            lines.append(f"{name} = {float(value)!r}" + (f"  # {quantity.unit}" if quantity.unit else ""))
    write_text(path, "\n".join(lines) + "\n")
