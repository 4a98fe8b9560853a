"""The list of contacts: what detection writes, and what the energy and the linear solvers read."""

from typing import Any

import warp as wp

from ..state import mat33, real, vec3, vec4, zeroed


@wp.struct
class Contacts:
    """A contact is a half-space for the weighted sum of four nodes: a vertex and a face, or two edges."""

    count: wp.array[int]
    nodes: wp.array[wp.vec4i]
    weights: wp.array[vec4]  # positive on the side that the normal points to; they add up to zero
    normal: wp.array[vec3]
    reach: wp.array[real]  # the distance at which the two sides touch
    thickness: wp.array[real]  # the part of that which gives
    stiffness: wp.array[real]
    load: wp.array[real]  # the normal force that limits friction
    slip: wp.array[vec3]  # the tangential give that friction held at the start of the step
    slide: wp.array[vec3]  # the slip at the last correction
    doubt: wp.array[real]  # 1 if it may be about to stick, falling to 0 while it slides on one way
    hessian: wp.array[mat33]  # the block of nodes i and j is weights[i] · weights[j] · this
    head: wp.array[int]  # for each free node, its first entry (4 · contact + corner), or -1
    following: wp.array[int]  # for each entry, the next one of the same node


def allocate(capacity: int, node_count: int, device: Any) -> Any:
    contacts = zeroed(Contacts, capacity, device, count=1, head=node_count, following=4 * capacity)
    contacts.head.fill_(-1)
    return contacts


def copy_history(source: Any, target: Any, count: int) -> None:
    """Copy what detection carries over from one list to the next."""
    wp.copy(target.head, source.head)
    if count:
        wp.copy(target.following, source.following, count=4 * count)
        for name in ("nodes", "load", "slip", "slide", "doubt"):
            wp.copy(getattr(target, name), getattr(source, name), count=count)
