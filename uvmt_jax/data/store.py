"""Sequences of different lengths, end to end in a memory-mapped file."""

import array
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


class Ragged:
    """Item `i` is `values[offsets[i]:offsets[i + 1]]`."""

    def __init__(self, path: Path, dtype: DTypeLike) -> None:
        self.offsets: NDArray[np.int64] = np.asarray(np.load(f"{path}.npy", mmap_mode="r"))
        self.values = np.asarray(np.memmap(path, dtype, "r")) if self.offsets[-1] else np.zeros(0)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[np.generic]:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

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
