"""What users hand to a view, checked and brought to its device."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import warp as wp

from ...model.errors import InputError
from .model import integers
from .state import check_type


@dataclass(frozen=True)
class Arguments:
    who: str
    """The view and its objects, for messages."""
    count: int
    device: Any

    def mask(self, mask: Any) -> Any:
        if not isinstance(mask, wp.array):
            self.refuse_in_capture("the mask")
            host = _as_numpy(mask)
            self._check_mask_shape(host.shape)
            if host.dtype != bool:
                raise InputError(f"{self.who}: the mask is not Boolean; for indices, use set_mask_from_indices")
            return wp.array(host, dtype=wp.bool, device=self.device)
        self._check_mask_shape(mask.shape)
        check_type(mask, "a mask", wp.bool, self.device, self.who)
        return mask

    def _check_mask_shape(self, shape: tuple[int, ...]) -> None:
        if shape != (self.count,):
            raise InputError(f"{self.who}: the mask has shape {shape}; give one entry an object, shape ({self.count},)")

    def indices(self, indices: Any, *, repeats: bool) -> Any:
        """Rows of the view. Those on the device cannot be looked at, so kernels skip the ones out of range."""
        if isinstance(indices, wp.array):
            if indices.ndim != 1:
                raise InputError(f"{self.who}: the indices have shape {indices.shape}; give one dimension of int32")
            check_type(indices, "indices", wp.int32, self.device, self.who)
            return indices
        self.refuse_in_capture("the indices")
        rows = whole_numbers(indices, self.who)
        if outside := [row for row in rows if not 0 <= row < self.count]:
            raise InputError(f"{self.who}: index {outside[0]} is out of range; give 0 to {self.count - 1}")
        if not repeats and len(set(rows)) < len(rows):
            raise InputError(f"{self.who}: the indices repeat, so two rows of values would compete; give each once")
        return integers(rows, self.device)

    def values(self, values: Any, shape: tuple[int, ...], dtype: Any, what: str = "values") -> Any:
        """Values on the host are reshaped row by row. One length of `shape` may be -1, for any."""
        if isinstance(values, wp.array):
            if values.ndim != len(shape) or any(n not in (m, -1) for m, n in zip(values.shape, shape, strict=True)):
                raise InputError(f"{self.who}: got {what} of shape {values.shape}; give shape {shape}")
            check_type(values, what, dtype, self.device, self.who)
            return values
        self.refuse_in_capture(f"the {what}")
        host, full = _as_numpy(values), (*shape, *getattr(dtype, "_shape_", ()))
        if host.dtype.kind not in "biuf":
            raise InputError(f"{self.who}: got {what} that are not an array of numbers; give one of shape {full}")
        size = math.prod(full)
        if host.size % -size if size < 0 else host.size != size:
            raise InputError(f"{self.who}: got {what} of shape {host.shape}; give shape {full}")
        with np.errstate(over="ignore"):
            return wp.array(host.astype(np.float32).reshape(full), dtype=dtype, device=self.device)

    def refuse_overlap(self, values: Any, targets: list) -> None:
        if values.size:
            low, high = _extent(values)
            if any(low < end and start < high for start, end in map(_extent, targets)):
                raise InputError(f"{self.who}: the values overlap an array that they go to; copy them with wp.clone")

    def refuse_in_capture(self, what: str) -> None:
        if self.device.is_capturing:
            raise RuntimeError(f"{self.who}: a graph cannot capture {what} from the host; make a Warp array beforehand")


def whole_numbers(values: Any, who: str) -> list[int]:
    if not isinstance(values, Iterable):
        raise TypeError(f"{who}: got {values!r} as indices; give a list of integers")
    listed = list(values.tolist() if hasattr(values, "tolist") else values)
    if wrong := [value for value in listed if isinstance(value, bool) or not isinstance(value, Integral)]:
        raise TypeError(f"{who}: got {wrong[0]!r} as an index; give integers, not booleans or fractions")
    return [int(value) for value in listed]


def _as_numpy(values: Any) -> Any:
    try:
        return np.asarray(values)
    except (TypeError, ValueError):
        return np.array(None)


def _extent(array: Any) -> tuple[int, int]:
    """The addresses of its first byte and after its last."""
    reaches = [(length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True)]
    last = array.ptr + sum(reach for reach in reaches if reach > 0)
    return array.ptr + sum(reach for reach in reaches if reach < 0), last + wp.types.type_size_in_bytes(array.dtype)
