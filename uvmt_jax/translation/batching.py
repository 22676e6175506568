"""Grouping sentences for search, in a few fixed shapes."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from uvmt_jax.tokens import END, PAD

T = TypeVar("T")
SHORTEST = 16
TOKENS = 4096  # in a batch, padding included
SHORT_ROWS = 512  # most sentences are short, and a large batch keeps the slots of its search full


class Batch(NamedTuple):
    indices: list[int]
    tokens: NDArray[np.int32]  # [sentences, length], with rows of padding after the last index


def batches(sources: Sequence[list[int]], max_length: int, devices: int = 1) -> list[Batch]:
    """Sentences of like length together, and the longest first."""
    order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
    result, start = [], 0
    while start < len(order):
        length = SHORTEST
        while length <= len(sources[order[start]]):
            length *= 2
        length = length if 2 * length <= max_length + SHORTEST else max(max_length, 1)
        rows = TOKENS // length if length > SHORTEST else SHORT_ROWS
        rows = next(
            (few for few in (1, 16, 128) if len(order) <= few * devices and few < rows), rows
        )
        indices = order[start : start + rows]
        tokens = np.full((rows, length), PAD, np.int32)
        for row, index in zip(tokens, indices, strict=False):
            row[: len(sources[index]) + 1] = [*sources[index], END]
        result.append(Batch(indices, tokens))
        start += rows
    return result


def output_limit(source_length: Any, ratio: float) -> Any:
    """The most tokens that a translation may have; none for a row of padding."""
    return np.where(source_length > 0, 2 * ratio * source_length + 6, 0).astype(np.int32)


def overlapped(
    run: Callable[[Batch, Any], T], batches: list[Batch], devices: Sequence[Any]
) -> Iterable[T]:
    """Two at a time on each device: one search's small operations fill the other's gaps."""
    if len(batches) < 2:
        return map(run, batches, devices)
    with ThreadPoolExecutor(2 * len(devices)) as pool:
        return list(pool.map(run, batches, itertools.cycle(devices)))
