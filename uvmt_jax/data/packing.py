"""Packing sentence pairs into rows of one length, so that little of a batch is padding."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Packed(NamedTuple):
    """Row `r` holds the pairs `members[offsets[r]:offsets[r + 1]]`."""

    members: NDArray[np.intp]
    offsets: NDArray[np.intp]


def pack(lengths: NDArray[np.integer], capacity: int, above: int = 0) -> Packed:
    """Pack `[pairs, 2]` lengths so that both sides of every row fit in `capacity`.

    Pairs with no side `above` a length only fill the gaps of the others, and may be left over.

    It works on the histogram of lengths (after Krell et al. 2021): it finds one good row, repeats
    it while pairs of those lengths last, and so takes no longer for a larger corpus.

    >>> pack(np.array([[3, 2], [1, 2], [4, 4]]), capacity=4).offsets
    array([0, 1, 3])
    >>> pack(np.array([[3, 2], [1, 2], [2, 2]]), capacity=4, above=2).members
    array([0, 1])
    """
    code = lengths[:, 0] * (capacity + 1) + lengths[:, 1]
    by_kind = np.argsort(code, kind="stable")
    _, first, left = np.unique(code[by_kind], return_index=True, return_counts=True)
    kinds = lengths[by_kind[first]]
    members, sizes = [by_kind[:0]], []
    is_long = kinds.max(axis=1) > above
    while left[is_long].any():
        pattern = _fill_row(kinds, is_long, left.copy(), capacity)
        repeats = min(left[kind] // pattern.count(kind) for kind in pattern)
        block = np.empty((repeats, len(pattern)), np.intp)
        for place, kind in enumerate(pattern):
            left[kind] -= repeats
            block[:, place] = by_kind[first[kind] + left[kind] :][:repeats]
        members.append(block.ravel())
        sizes.append(np.full(repeats, len(pattern)))
    return Packed(np.concatenate(members), np.cumsum(np.concatenate([[0], *sizes])))


def _fill_row(
    kinds: NDArray[np.integer], is_long: NDArray[np.bool_], left: NDArray[np.intp], capacity: int
) -> list[int]:
    """Take the largest pair that fits, and again, favouring the side that has more room."""
    room, pattern, fits = np.array([capacity, capacity]), [], is_long & (left > 0)
    while fits.any():
        kind = int(np.argmax(np.where(fits, kinds @ room, -1)))
        pattern.append(kind)
        left[kind] -= 1
        room -= kinds[kind]
        fits = (left > 0) & (kinds[:, 0] <= room[0]) & (kinds[:, 1] <= room[1])
    return pattern
