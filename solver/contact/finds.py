"""A list of pairs that several threads add to, and that ends up in the order in which one thread would fill it.

The first part of a search writes to the list itself. The others take pages from a pool, which are joined to it after.
"""

from typing import Any

import warp as wp

from ..state import PADDING, upload
from ..team import claim
from .pairs import Shelves, grown

_PAGE = wp.constant(64)
_MOST_COUNTED = wp.constant(2**29)


@wp.struct
class Finds:
    shelves: Shelves
    pairs: wp.array[wp.vec2i]
    tally: wp.array2d[int]  # how many each part has found in each world
    pool: wp.array2d[wp.vec2i]
    first_page: wp.array[int]  # of each world, which has pages for all its room and one for each part to leave unfilled
    taken: wp.array[int]  # pages, in each world
    pages: wp.array2d[int]  # of each part after the first


@wp.func
def clear(finds: Finds, world: int):
    finds.tally[0, world] = 0


@wp.func
def add(finds: Finds, part: int, world: int, pair: wp.vec2i):
    slot = wp.atomic_add(finds.tally, part, world, 1)
    room = finds.shelves.room[world]
    if slot >= room:
        return
    if part == 0:
        finds.pairs[finds.shelves.first[world] + slot] = pair
        return
    first = finds.first_page[world]
    if slot % _PAGE == 0:
        finds.pages[part - 1, first + slot // _PAGE] = claim(finds.taken, world)
    page = finds.pages[part - 1, first + slot // _PAGE]
    if page < room // _PAGE + finds.tally.shape[0]:
        finds.pool[first + page, slot % _PAGE] = pair


@wp.func
def join(finds: Finds, world: int):
    """A count that passes the room asks for more, and the pairs are then of no use."""
    count = finds.tally[0, world]
    total = int(count)
    for part in range(1, finds.tally.shape[0]):
        total = wp.min(total + finds.tally[part, world], _MOST_COUNTED)
    first = finds.first_page[world]
    for part in range(1, finds.tally.shape[0]):
        for k in range(wp.where(total > finds.shelves.room[world], 0, finds.tally[part, world])):
            page = first + finds.pages[part - 1, first + k // _PAGE]
            finds.pairs[finds.shelves.first[world] + count + k] = finds.pool[page, k % _PAGE]
        count += finds.tally[part, world]
        finds.tally[part, world] = 0
    finds.tally[0, world] = total
    finds.shelves.count[world] = total
    finds.taken[world] = 0


def make(shelves: Any, parts: int, length: int) -> Any:
    finds, device = Finds(), shelves.room.device
    finds.shelves, finds.taken = shelves, wp.zeros_like(shelves.room)
    finds.tally = wp.zeros((parts, len(shelves.room) + PADDING), dtype=int, device=device)
    lengthen(finds, length)
    return finds


def lengthen(finds: Any, length: int) -> None:
    """After a world's room has grown."""
    parts, device = len(finds.tally), finds.tally.device
    each = finds.shelves.room.numpy() // _PAGE + parts
    pages = 0 if parts == 1 else int(each.sum())
    finds.first_page = upload(each.cumsum() - each, int, device)
    finds.pairs = grown(finds.pairs, length, wp.vec2i, device)
    finds.pool = wp.empty((pages, _PAGE), dtype=wp.vec2i, device=device)
    finds.pages = wp.empty((parts - 1, pages), dtype=int, device=device)
