"""Which objects a view holds, and where their elements are."""

import itertools
import re
from collections.abc import Sequence
from enum import Enum
from fnmatch import fnmatchcase
from typing import Any, ClassVar

import numpy as np
import warp as wp

from ...model.errors import InputError
from . import kernels
from .arguments import Arguments, whole_numbers
from .model import Model, integers
from .numbering import GLOBAL

Pattern = str | re.Pattern[str] | Sequence[str] | Sequence[int]


class Selection:
    family: ClassVar[str]

    def __init__(self, model: Model, pattern: Pattern) -> None:
        """Select by a glob, a list of globs, a regular expression for the whole label, or rising indices.

        Indices count in the model's list of this family's labels. No match is a KeyError.
        """
        name = type(self).__name__
        if not isinstance(model, Model):
            raise TypeError(f"{name}: got a {type(model).__name__}; pass a drapelab.Model")
        members = [entry for entry in model._entries if entry.family == self.family]
        labels = [entry.asset.name for entry in members]
        entries = [members[index] for index in _matches(labels, pattern, name)]
        if not entries:
            raise KeyError(f"{name}: no {self.family} matches {pattern!r}; the model has {_some(labels) or 'none'}")
        self.model, self.device = model, model.device
        self.count = len(entries)
        self.labels = [entry.asset.name for entry in entries]
        self.worlds = [entry.world for entry in entries]
        """The world of each row. Rows go by world, and then by their order in its scene."""
        self._who = f"{name} of {_some(self.labels)}"
        if GLOBAL in self.worlds and set(self.worlds) != {GLOBAL}:
            raise InputError(f"{self._who}: it mixes global objects with those of worlds; select them in two views")
        counts = (
            [self.count] if GLOBAL in self.worlds else np.bincount(self.worlds, minlength=model.world_count).tolist()
        )
        self.count_per_world = _common(counts)
        """None if the worlds differ in it."""
        self._boundaries = [0, *itertools.accumulate(counts)]
        self.worlds_device = integers(self.worlds, self.device)
        self.deformable_object_boundaries = integers(self._boundaries, self.device)
        """World w has the rows from entry w up to entry w + 1, (worlds + 1,) of `wp.int32`."""
        self._arguments = Arguments(self._who, self.count, self.device)
        self._objects = integers([entry.number for entry in entries], self.device)
        self._elements = {kind: Elements([e.spans[kind] for e in entries], self.device) for kind in entries[0].spans}

    def deformable_object_ranges(self) -> list[tuple[int, int]]:
        """The rows [start, end) of each world. A view of global objects has a single range."""
        return list(itertools.pairwise(self._boundaries))

    def ranges(self, kind: Enum | str) -> list[tuple[int, int]]:
        """Each object's elements [start, end) in the model, for a `Model.AttributeFrequency` or its lower-case name."""
        return [(span.start, span.stop) for span in self._of(kind).spans]

    def starts(self, kind: Enum | str) -> Any:
        """The starts of `ranges`, (count,) of `wp.int32`. Do not edit it."""
        return self._of(kind).starts

    def element_count(self, kind: Enum | str) -> int | None:
        """How many of these elements each object has, or None if they differ."""
        return self._of(kind).common

    def set_mask_from_indices(self, mask: Any, deformable_object_indices: Any) -> None:
        """Fill a Boolean Warp array (count,) so that exactly these rows are true.

        Indices may repeat. In a Warp array of `wp.int32`, those out of range are skipped.
        """
        if not isinstance(mask, wp.array):
            raise TypeError(f"{self._who}: the mask to fill is a {type(mask).__name__}; pass a Boolean Warp array")
        self._arguments.mask(mask)
        if self.count > 1 and not mask.strides[0]:
            raise InputError(f"{self._who}: the mask's entries share one byte; pass an array with room for each")
        indices = self._arguments.indices(deformable_object_indices, repeats=True)
        wp.launch(kernels.clear_mask, self.count, [mask], device=self.device, record_tape=False)
        wp.launch(kernels.raise_mask, len(indices), [indices, mask], device=self.device, record_tape=False)

    def _of(self, kind: Enum | str) -> "Elements":
        # By name, so that Newton's own AttributeFrequency serves too.
        name = kind.name.lower() if isinstance(kind, Enum) else kind
        if not isinstance(name, str):
            raise TypeError(f"{self._who}: got {kind!r} as a kind; give a Model.AttributeFrequency or its name")
        if name not in self._elements:
            raise InputError(f"{self._who}: a {self.family} has no {name!r}; choose {', '.join(self._elements)}")
        return self._elements[name]

    def _width(self, kind: str) -> int:
        """The length of a row of values."""
        elements = self._elements[kind]
        if elements.common is None:
            sizes = ", ".join(map(str, sorted({span.stop - span.start for span in elements.spans})))
            raise InputError(f"{self._who}: the {kind} counts differ ({sizes}); use one view for each size")
        return elements.common


class Elements:
    """The selected objects' elements of one kind."""

    def __init__(self, spans: list[slice], device: Any) -> None:
        starts, sizes = [span.start for span in spans], [span.stop - span.start for span in spans]
        self.spans = spans
        self.starts, self.sizes = integers(starts, device), integers(sizes, device)
        self.common, self.most, self.end = _common(sizes), max(sizes), spans[-1].stop
        self.spacing = _common(np.diff(starts).tolist() or sizes)
        """From one object's first element to the next one's, or None if that is uneven."""


def _common(values: list[int]) -> int | None:
    return values[0] if len(set(values)) == 1 else None


def _some(labels: list[str]) -> str:
    distinct = list(dict.fromkeys(labels))
    return ", ".join(map(repr, distinct[:3])) + (f" and {len(distinct) - 3} more" if len(distinct) > 3 else "")


def _matches(labels: list[str], pattern: Any, who: str) -> list[int]:
    if isinstance(pattern, re.Pattern):
        return [index for index, label in enumerate(labels) if pattern.fullmatch(label)]
    items = [pattern] if isinstance(pattern, str) else pattern
    if not isinstance(items, list | tuple | range | np.ndarray):
        raise TypeError(f"{who}: got {pattern!r} as a pattern; give a glob, a regular expression, or a list")
    if all(isinstance(item, str) for item in items):
        return [index for index, label in enumerate(labels) if any(fnmatchcase(label, str(glob)) for glob in items)]
    indices = whole_numbers(items, who)
    if indices != sorted(set(indices)) or indices[0] < 0 or indices[-1] >= len(labels):
        raise InputError(f"{who}: got the indices {indices}; give unique, ascending ones in [0, {len(labels)})")
    return indices
