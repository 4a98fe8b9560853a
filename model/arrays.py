"""The array types used throughout."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def convert_fields(instance: object, owner: str, *, floats: Sequence[str] = (), ints: Sequence[str] = ()) -> None:
    """Make `Floats` and `Ints` of a frozen dataclass's fields, which a script may give as lists or in any dtype.

    Indices that are not whole numbers are left for validation to refuse.
    """
    for name in (*floats, *ints):
        if (given := getattr(instance, name)) is None:
            continue
        try:
            array = np.asarray(given, np.float64 if name in floats else None)
        except (TypeError, ValueError):
            raise InputError(f"{owner}: {name} is not an array of numbers; give rows of equal length") from None
        object.__setattr__(instance, name, array.astype(np.int64, copy=False) if array.dtype.kind in "iu" else array)
