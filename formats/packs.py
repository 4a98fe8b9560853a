"""The kinds of file that are read and written, and which files a path given as input stands for."""

from pathlib import Path

from ..model.errors import InputError

LAYER_SUFFIXES = (".usdc", ".usda", ".usd")
USD_SUFFIXES = (*LAYER_SUFFIXES, ".usdz")
"""In order of preference, where a pack has the same file in several forms."""
MESH_SUFFIXES = (".glb", ".gltf", ".obj", ".ply", ".stl")
"""Likewise: the first hold the most."""

_ENGINES = ("omniphysics", "newton", "isaaclab", "physx", "mujoco")
_RESULT = "draped"
_ANIMATION = "animation"
PACK_PREFIXES = ("maillage_", "filaire_")


def require_layer_suffix(path: Path) -> None:
    """Of a USD file that is to be written."""
    if path.suffix.lower() not in LAYER_SUFFIXES:
        raise InputError(f"{path}: cannot write this kind of file; end the name in .usdc, .usda or .usd")


def find_inputs(path: str | Path, *, meshes: bool = False) -> list[Path]:
    """A file itself, the main file of a pack folder, or those of all the packs below a folder.

    Engine layers, animation layers and second copies in another format are passed over. So are earlier results,
    unless there is nothing else. With `meshes`, mesh files count too.
    """
    path = Path(path)
    try:
        if path.is_file():
            return [path]
        if not path.is_dir():
            raise InputError(f"{path}: no such file or folder; check the path")
        found = _search(path, USD_SUFFIXES + MESH_SUFFIXES * meshes, set())
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: cannot be read ({error.strerror}); check its permissions"
        ) from None
    if not found and not meshes and _search(path, MESH_SUFFIXES, set()):
        raise InputError(f"{path}: holds mesh files, but no USD file; test them with --material NAME")
    if not found:
        raise InputError(f"{path}: holds no USD file; give a pack folder, a folder of packs or a USD file")
    stills = [file for file in found if file.stem != _ANIMATION]
    return [file for file in found if not _is_result(file)] or stills or found


def _is_result(file: Path) -> bool:
    derived = file.stem == _ANIMATION or file.stem.startswith(f"{_RESULT}_")
    engines = {f"{_RESULT}_{engine}" for engine in _ENGINES}
    return file.stem in (_RESULT, *engines) or (derived and file.with_name(f"{_RESULT}.usdc").exists())


def _search(folder: Path, suffixes: tuple[str, ...], seen: set[Path]) -> list[Path]:
    if folder.resolve() in seen:
        return []
    seen.add(folder.resolve())
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))
    own = _main_files([entry for entry in entries if entry.suffix.lower() in suffixes and not entry.is_dir()])
    if packs := [file for file in own if file.name.startswith(PACK_PREFIXES)]:
        return packs
    # Beside a result, `layers` and `external` hold copies of what it refers to.
    copies: tuple[str, ...] = ("layers", "external") if any(map(_is_result, own)) else ()
    copies += tuple(f"{file.stem}_isaaclab" for file in own)
    inner = [entry for entry in entries if entry.is_dir() and entry.name not in copies]
    below = [file for entry in inner for file in _search(entry, suffixes, seen)]
    if any(file.suffix.lower() in USD_SUFFIXES and not _is_result(file) for file in own):
        # Below a USD file lie the parts that it refers to, which are not inputs; a whole pack still is one.
        below = [file for file in below if file.name.startswith(PACK_PREFIXES)]
    return own + below


def _main_files(files: list[Path]) -> list[Path]:
    by_stem: dict[str, Path] = {}
    for file in sorted(files, key=lambda file: (USD_SUFFIXES + MESH_SUFFIXES).index(file.suffix.lower())):
        by_stem.setdefault(file.stem, file)
    layers = {f"{stem}_{ending}" for stem in by_stem for ending in (*_ENGINES, _ANIMATION)}
    return sorted(file for stem, file in by_stem.items() if stem not in layers)
