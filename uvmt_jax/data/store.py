"""Sequences of different lengths, end to end in a memory-mapped file."""

import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import DTypeLike, NDArray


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

    def texts(self, indices: Iterable[int]) -> Iterator[str]:
        """The items of a store of bytes, as text."""
        return (self[index].tobytes().decode() for index in indices)


class RaggedWriter:
    def __init__(self, path: Path) -> None:
        self._path, self._file, self._offsets = path, path.open("wb"), array.array("q", [0])

    def add(self, item: "bytes | array.array[int]") -> None:
        self._file.write(item)
        self._offsets.append(self._offsets[-1] + len(item))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        np.save(f"{self._path}.npy", self._offsets)
