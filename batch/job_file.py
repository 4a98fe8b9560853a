"""A TOML job file: the options of `test`, and what flags cannot say."""

import argparse
import glob
import math
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..formats.spreadsheet import decode
from ..model.errors import InputError, nearest_hint
from ..model.materials import CableMaterial, Fabric, VolumeMaterial, quantities
from ..presets.storage import canonical

VERSION = 1

_ONLY_FLAGS = ("out", "scheduler", "resume")
"""A job file is an input, and no input decides where results are written or where assets are sent."""
_PLURALS = {"input": "inputs", "scenarios": "scenario", "sweeps": "sweep"}
_MATERIALS = (Fabric, VolumeMaterial, CableMaterial)
_RESOLUTIONS = (0.1, 10)

Sweep = tuple[str, float | str, bool]
"""What is swept, one of its values, and whether that multiplies the piece's own."""


def read(path: Path, options: Mapping[str, argparse.Action]) -> dict[str, Any]:
    """Values for the `options` of `test`, under their names, and `sweeps`."""
    try:
        table = _keyed(tomllib.loads(_repaired(decode(path))), _PLURALS)
        if (version := table.pop("version", VERSION)) != VERSION:
            raise InputError(f"job file version {version!r} is not known; update Drapelab")
        values: dict[str, Any] = {"sweeps": _sweeps(table.pop("sweep", {}))}
        values["inputs"] = [file for text in _listed(table.pop("inputs", [])) for file in _paths(path.parent, text)]
        for name, value in table.items():
            if name in _ONLY_FLAGS:
                raise InputError(f"{name} is not taken from a job file; give --{name} on the command line")
            if name not in options:
                known = {*options, "sweep", "scenarios"} - {*_ONLY_FLAGS}
                raise InputError(f"unknown key {name!r}; {nearest_hint(name, known)}")
            values[name] = _option(name, value, options[name], path.parent)
        return values
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: it is not valid TOML ({error}); mend that line") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _repaired(text: str) -> str:
    """Take what people type: curly quotes, a Windows path in double quotes, `True`, a decimal comma."""

    def mend(found: re.Match[str]) -> str:
        token = found[0]
        if found["double"]:
            is_escaped = re.fullmatch(r"(?:[^\\]|\\\\|\\u[0-9a-fA-F]{4})*", token)
            return token if is_escaped else token.replace("\\", "\\\\")
        if found["curly"]:
            return mend(re.match(tokens, f'"{token[1:-1]}"') or found) if '"' not in token else token
        return token.lower() if found["truth"] else token.replace(",", ".") if found["comma"] else token

    tokens = re.compile(
        r"""(?P<double>"[^"\n]*")|'[^'\n]*'|\#.*|(?P<curly>[“„][^“”\n]*[”“])|(?P<truth>\b(?:true|false)\b)"""
        r"|(?P<comma>=[ \t]*-?\d+,\d+(?=[ \t]*(?:\#|$)))",
        re.IGNORECASE | re.MULTILINE,
    )
    return tokens.sub(mend, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n") + "\n")


def _keyed(table: Mapping[str, Any], aliases: Mapping[str, str] = {}) -> dict[str, Any]:
    """With keys in one spelling: `Air-Density` and `airDensity` are `air_density`."""
    result = {}
    for key, value in table.items():
        name = canonical(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", key))
        name = aliases.get(name, name)
        if name in result:
            raise InputError(f"{name} is given twice; keep one")
        result[name] = value
    return result


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _paths(folder: Path, text: Any) -> list[Path]:
    """Relative to the job file. A pattern stands for what it matches, since no shell has expanded it."""
    if not isinstance(text, str) or not text or "\0" in text:
        raise InputError(f"{text!r} is not a path; write it in quotes")
    text = os.path.expanduser(text.replace("\\", "/"))
    matches = [] if os.path.exists(folder / text) else sorted(glob.glob(text, root_dir=folder))
    return [folder / match for match in matches or [text]]


def _option(name: str, value: Any, action: argparse.Action, folder: Path) -> Any:
    """Checked as its flag would be."""
    if action.nargs == 0:
        if not isinstance(value, bool):
            raise InputError(f"{name} is {value!r}; set it to true or false")
        return value
    if name == "export":
        value = ",".join(map(str, _listed(value)))
    several = name in ("scenario", "select")
    if value == [] or any(isinstance(each, bool | list | dict) for each in (_listed(value) if several else [value])):
        remedy = "give one value, or put the list under [sweep]" if name == "material" else "give a number or a name"
        raise InputError(f"{name} is {value!r}; {remedy}")
    parse: Any = action.type or str
    try:
        parsed = [parse(re.sub(r"^(\d+),(\d+)$", r"\1.\2", str(each))) for each in _listed(value)]
    except argparse.ArgumentTypeError as error:
        raise InputError(f"{name}: {error}") from None
    if isinstance(parsed[0], Path):
        return _paths(folder, value)[0]
    return list(dict.fromkeys(parsed)) if several else parsed[0]


def _sweeps(table: Any) -> list[Sweep]:
    if not isinstance(table, dict):
        raise InputError("sweep is not a table; write [sweep], and under it a line such as resolution = [0.5, 1, 2]")
    known = {"material", "resolution", *(name for kind in _MATERIALS for name in quantities(kind))}
    sweeps: list[Sweep] = []
    for name, values in _keyed(table, {"materials": "material"}).items():
        if name not in known:
            raise InputError(f"cannot sweep {name!r}; {nearest_hint(name, known)}")
        relative = name == "resolution"
        if isinstance(values, dict):
            if set(values := _keyed(values)) != {"times"} or name == "material":
                raise InputError(f"sweep.{name}: give a list of values, or of factors as in {{ times = [0.5, 2] }}")
            values, relative = values["times"], True
        if values == []:
            raise InputError(f"sweep.{name} is empty; give some values")
        for value in _listed(values):
            sweeps.append((name, str(value) if name == "material" else _number(name, value, relative), relative))
    return sweeps


def _number(name: str, given: Any, relative: bool) -> float:
    try:
        value = float(given.replace(",", ".") if isinstance(given, str) else given)
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    fault = None
    if isinstance(given, bool) or not math.isfinite(value):
        fault = "a finite number"
    elif name == "resolution":
        least, most = _RESOLUTIONS
        fault = None if least <= value <= most else f"a multiple of the mesh's own, from {least:g} to {most:g}"
    elif relative:
        fault = None if value > 0 else "above 0"
    else:
        faults = [quantities(kind)[name].fault(value) for kind in _MATERIALS if name in quantities(kind)]
        fault = faults[0] if all(faults) else None
    if fault:
        raise InputError(f"sweep.{name} holds {given!r}; each value must be {fault}")
    return value
