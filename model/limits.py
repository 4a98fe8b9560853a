"""The largest inputs that are taken. Each is far above real use, and is checked before memory is taken for it."""

import os
import zipfile
from pathlib import Path

from .errors import InputError

VERTICES = 2_000_000
"""Of one asset or collider."""
ELEMENTS = 12_000_000
"""Faces or tetrahedra of one asset or collider."""
FILE_VERTICES = 50_000_000
"""Of all the assets of one file together, each instance counted."""
PIECES = 100_000
"""Of one file."""
PRIMS = 2_000_000
"""Of one file, those inside instances too."""
VARIATIONS = 100_000
"""Of all the chosen pieces of one file together."""
FRAMES = 100_000
ANIMATION_POINTS = 200_000_000
"""Frames times vertices of one recorded simulation."""
CASES = 1_000
"""Scenarios times swept values of one job file."""
FILE_BYTES = 4 * 2**30
"""Of an asset file, or of what a package unpacks to."""
TEXT_BYTES = 16 * 2**20
"""Of a table, a preset or a job file."""


def require(count: int, limit: int, things: str, remedy: str) -> None:
    """The caller puts the name of the file or the object in front of the message."""
    if count > limit:
        raise InputError(f"it has {count:,} {things}, and the limit is {limit:,}; {remedy}")


def require_mesh(vertices: int, elements: int = 0) -> None:
    require(vertices, VERTICES, "vertices", "use a coarser mesh")
    require(elements, ELEMENTS, "faces or tetrahedra", "use a coarser mesh")


def require_pieces(pieces: int, vertices: int = 0) -> None:
    """Of one file: its pieces, and their vertices so far."""
    require(pieces, PIECES, "pieces", "split it into several files")
    require(vertices, FILE_VERTICES, "vertices in all", "split it into several files")


def require_file(path: str | Path, *, text: bool = False) -> None:
    """Judge a file by its size, and a USDZ package by its table of contents. One that is missing passes."""
    limit = TEXT_BYTES if text else FILE_BYTES
    try:
        size = os.path.getsize(path)
        if size <= limit and Path(path).suffix.lower() == ".usdz":
            with zipfile.ZipFile(path) as package:
                size = sum(member.file_size for member in package.infolist())
    except (OSError, zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
        return  # its reader says what is wrong with it
    if size > limit:
        raise InputError(f"{path}: it holds {size / 2**20:,.0f} MiB, and the limit is {limit // 2**20:,} MiB; split it")
