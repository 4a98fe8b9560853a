"""Files for other engines, each derived from the engine-neutral file alone."""

import importlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...model.arrays import Floats
from ...model.errors import InputError, nearest_hint

if TYPE_CHECKING:
    from .source import Exported

TARGETS = ("newton", "isaaclab", "omniphysics", "mujoco")
"""Each is a module here with `write(source, out)`. Importing this package does not load USD."""


def targets_of(names: str | Iterable[str]) -> tuple[str, ...]:
    """The engines of a list, or of a text such as `newton,mujoco` or `all`."""
    words = [word.strip().lower() for word in (names.split(",") if isinstance(names, str) else names)]
    chosen = [target for word in words if word for target in (TARGETS if word == "all" else (word,))]
    for target in chosen:
        if target not in TARGETS:
            raise InputError(f"cannot export to {target!r}; {nearest_hint(target, TARGETS)}")
    return tuple(dict.fromkeys(chosen))


def export(source: Path, targets: Sequence[str], out: Path, *, usdz: bool = False) -> "Exported":
    """Write each engine's files into `out`, beside a copy of the neutral file and of all that it refers to.

    A file that already lies in `out` is its own copy. A piece that cannot be used is left out, with an error.
    """
    from ..usd_read import read_usd
    from ..usd_scene import read_scene
    from ..usd_write import write_draped
    from .source import Exported, Source

    source, out, chosen = Path(source), Path(out), targets_of(targets)
    document = read_usd(source)
    errors = tuple(piece.error for piece in document.pieces if piece.error is not None)
    if len(errors) == len(document.pieces):
        raise InputError(errors[0])
    scene, notes = read_scene(document)
    packed = source.suffix.lower() == ".usdz"
    main = out / (f"{source.stem}.usdc" if packed else source.name)
    exported = Exported((), (*document.notes, *notes), errors)
    if not (main.exists() and os.path.samefile(main, source)):
        exported += Exported((main,), write_draped(document, [], main))
    given = Source(path=main, document=document, scene=scene)
    for target in chosen:
        written = importlib.import_module(f".{target}", __name__).write(given, out)
        exported += Exported(written.files, tuple(f"{target}: {note}" for note in written.notes), written.errors)
    if usdz:
        from .usdz import package

        exported += package(given, exported.files)
    return exported


def write_animation(path: Path, points: Mapping[str, Floats], fps: float, *, main: Path | None = None) -> Path:
    """Write a layer over `main` (`draped.usdc` beside it) that plays world points, (frames, vertices, 3), by prim path."""
    from .animation import write

    return write(Path(path), points, fps, Path(path).with_name("draped.usdc") if main is None else Path(main))
