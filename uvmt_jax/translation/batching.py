"""Grouping sentences for search, in a few fixed shapes."""

import itertools
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from uvmt_jax.process import release_memory
from uvmt_jax.tokens import END, PAD

SHORT = 16  # tokens
LONG_ROWS = 128
SLOW = 0.5  # seconds of a batch, beside which faulting its buffers in again costs little


class Shapes(NamedTuple):
    """Each is a compilation."""

    shortest: int = SHORT
    few_rows: tuple[int, ...] = (1, 16, 128)  # for fewer sentences than fill a batch
    tokens: int = 8192  # in a batch, with padding; a large one keeps the slots of its search full


FEWEST_SHAPES = Shapes(32, ())
FORCING = Shapes(tokens=2048)  # it has the logits of all its positions at once


class Batch(NamedTuple):
    indices: list[int]
    tokens: NDArray[np.int32]  # [sentences, length], with rows of padding after the last index


def batches(
    sources: Sequence[list[int]], devices: int = 1, shapes: Shapes = Shapes()
) -> list[Batch]:
    """Sentences of like length together, and the longest first."""
    order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
    result, start = [], 0
    while start < len(order):
        length = shapes.shortest
        while length <= len(sources[order[start]]):
            length *= 2
        rows = max(shapes.tokens // length, 1)
        if length > SHORT:  # often they are few, and short ones would be padded to fill the batch
            rows = min(rows, LONG_ROWS)
        rows = next(
            (few for few in shapes.few_rows if len(order) <= few * devices and few < rows), rows
        )
        indices = order[start : start + rows]
        result.append(Batch(indices, padded([sources[i] for i in indices], (rows, length))))
        start += rows
    return result


def padded(sentences: Sequence[list[int]], shape: tuple[int, ...]) -> NDArray[np.int32]:
    """A row for each sentence, with its end token."""
    lengths = np.array([len(ids) for ids in sentences])
    tokens = np.full(shape, PAD, np.int32)
    tokens[: len(lengths)][np.arange(shape[1]) < lengths[:, None]] = [*ids for ids in sentences]
    tokens[np.arange(len(lengths)), lengths] = END
    return tokens


def output_limit(source_length: Any, ratio: float) -> Any:
    """The most tokens that a translation may have; none for a row of padding."""
    return np.where(source_length > 0, 2 * ratio * source_length + 6, 0).astype(np.int32)


def run_batches[T](
    run: Callable[[Batch, Any], list[T]], sources: Sequence[list[int]], shapes: Shapes = Shapes()
) -> list[T]:
    """The result of each source, in order.

    Two batches run at a time on each device: one's small operations fill the other's gaps.
    """

    def run_and_release(batch: Batch, device: Any) -> list[T]:
        started, output = time.perf_counter(), run(batch, device)
        if time.perf_counter() - started > SLOW:
            release_memory()  # the next batch's buffers often miss the holes that these leave
        return output

    devices = jax.local_devices()
    work = batches(sources, len(devices), shapes)
    results: list[Any] = [None] * len(sources)
    with ThreadPoolExecutor(2 * len(devices)) as pool:
        each = pool.map if len(work) > 1 else map
        outputs = each(run_and_release, work, itertools.cycle(devices))
        for batch, output in zip(work, outputs, strict=True):
            for index, result in zip(batch.indices, output, strict=True):
                results[index] = result
    return results
