"""Sequences of different lengths, end to end in a memory-mapped file."""

import array
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from uvmt_jax.tokens import PAD


class Sentences(NamedTuple):
    """A batch's items, end to end. A loop over all of a real batch would stall an accelerator."""

    values: NDArray[Any]
    lengths: NDArray[np.int64]

    @classmethod
    def of(cls, items: Sequence[list[int]]) -> Sentences:
        values = np.fromiter(itertools.chain(*items), np.int32)
        return cls(values, np.fromiter(map(len, items), np.int64))

    def lists(self) -> list[list[int]]:
        """Each without its end token."""
        return [part[:-1].tolist() for part in np.split(self.values, self.starts[1:])]

    @property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths) - self.lengths

    def have(self, low: int, high: int) -> NDArray[np.bool_]:
        return np.logical_or.reduceat((self.values >= low) & (self.values <= high), self.starts)

    def would_fit(self, places: NDArray[np.intp], new: Sequence[list[int]]) -> NDArray[np.bool_]:
        return np.fromiter(map(len, new), np.int64) <= self.lengths[places]

    def replace(
        self, places: NDArray[np.intp], new: Sequence[list[int]], where: NDArray[np.bool_]
    ) -> Sentences:
        added = Sentences.of(new)
        starts, lengths = self.starts, self.lengths.copy()
        starts[places[where]] = len(self.values) + added.starts[where]
        lengths[places[where]] = added.lengths[where]
        return Sentences(np.append(self.values, added.values)[spans(starts, lengths)], lengths)

    def rows(self, counts: NDArray[np.intp], shape: tuple[int, int]) -> NDArray[Any]:
        """Rows of `counts` items each, and then padding."""
        filled = np.add.reduceat(self.lengths, np.cumsum(counts) - counts)
        tokens = np.full(shape, PAD, self.values.dtype)
        tokens[: len(counts)][np.arange(shape[1]) < filled[:, None]] = self.values
        return tokens


def spans(starts: NDArray[np.intp], lengths: NDArray[np.intp]) -> NDArray[np.intp]:
    """The ranges, end to end.

    >>> spans(np.array([7, 2]), np.array([2, 3]))
    array([7, 8, 2, 3, 4])
    """
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


class Ragged:
    """Item `i` is `values[offsets[i]:offsets[i + 1]]`."""

    def __init__(self, path: Path, dtype: DTypeLike) -> None:
        self.offsets: NDArray[np.int64] = np.asarray(np.load(f"{path}.npy", mmap_mode="r"))
        self.values = np.asarray(np.memmap(path, dtype, "r")) if self.offsets[-1] else np.zeros(0)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def take(self, indices: NDArray[np.intp]) -> Sentences:
        lengths = self.offsets[indices + 1] - self.offsets[indices]
        return Sentences(self.values[spans(self.offsets[indices], lengths)], lengths)

    def texts(self, indices: ArrayLike) -> list[str]:
        """These items of a store of bytes, as text."""
        starts, ends = (self.offsets[np.asarray(indices, np.intp) + i].tolist() for i in (0, 1))
        content = self.values.data
        return [str(content[start:end], "utf-8") for start, end in zip(starts, ends, strict=True)]


class RaggedWriter:
    def __init__(self, path: Path) -> None:
        self._path, self._file, self._offsets = path, path.open("wb"), array.array("q", [0])

    def add(self, values: bytes, lengths: Iterable[int]) -> None:
        """Append items of these `lengths`, given end to end."""
        self._file.write(values)
        self._offsets.extend(itertools.accumulate(lengths, initial=self._offsets.pop()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        np.save(f"{self._path}.npy", self._offsets)
