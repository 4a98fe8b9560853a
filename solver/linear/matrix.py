"""The Hessian by rows, as the linear solvers read it."""

from typing import Any

import numpy as np
import warp as wp

from ..contact.distance import gather
from ..contact.pairs import Contacts
from ..state import mat33, upload, vec3
from .blocks import Blocks


@wp.struct
class Matrix:
    blocks: wp.array[mat33]
    first_link: wp.array[int]  # of each node
    links: wp.array[wp.vec2i]  # another node, and their block
    place: wp.array[int]  # the column of each node in a Cholesky factor, or -1


@wp.func
def row_times(matrix: Matrix, contacts: Contacts, i: int, vector: wp.array[vec3]):
    """Node i's row, contacts included, times a vector that is zero at the held nodes."""
    total = matrix.blocks[i] * vector[i]
    for k in range(matrix.first_link[i], matrix.first_link[i + 1]):
        other, block = matrix.links[k][0], matrix.blocks[matrix.links[k][1]]
        total += wp.where(other < i, block * vector[other], vector[other] * block)
    entry = contacts.head[i]
    while entry >= 0:
        c = entry // 4
        moved = contacts.weights[c] * gather(vector, contacts.nodes[c])
        total += contacts.weights[c][entry % 4] * (contacts.hessian[c] * moved)
        entry = contacts.following[entry]
    return total


def matrix_of(blocks: Blocks) -> Any:
    """Without `place`."""
    ends, device = np.concatenate([blocks.pairs, blocks.pairs[:, ::-1]]), blocks.values.device
    order = np.argsort(ends[:, 0], kind="stable")
    matrix = Matrix()
    matrix.blocks = blocks.values
    matrix.first_link = upload(np.searchsorted(ends[order, 0], np.arange(blocks.count + 1)), int, device)
    matrix.links = upload(np.column_stack([ends[order, 1], blocks.count + order % len(blocks.pairs)]), wp.vec2i, device)
    return matrix
