"""PNG files without an imaging library, which Blender does not ship."""

import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..model.atomic import write_bytes

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
"""By number of channels: grey, grey and alpha, RGB, RGBA."""


def encode_png(pixels: NDArray[np.uint8]) -> bytes:
    """Encode 8-bit pixels, top row first: (height, width) or (height, width, 1 to 4 channels)."""
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    if pixels.dtype != np.uint8 or pixels.ndim not in (2, 3) or channels not in _COLOUR_TYPES or not pixels.size:
        raise ValueError(f"cannot encode {pixels.dtype} pixels of shape {pixels.shape} as PNG")
    height, width = pixels.shape[:2]
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))  # each row starts with its filter, 0 for none
    header = struct.pack(">IIBBBBB", width, height, 8, _COLOUR_TYPES[channels], 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes()), b"IEND")
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def write_png(path: str | Path, pixels: NDArray[np.uint8]) -> None:
    write_bytes(path, encode_png(pixels))
