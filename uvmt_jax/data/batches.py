"""The batch at each step, as a pure function of the seed and the step."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import DataConfig
from uvmt_jax.data.packing import Packed, pack
from uvmt_jax.data.prepare import Prepared
from uvmt_jax.data.store import Ragged
from uvmt_jax.errors import UserError
from uvmt_jax.languages import Direction
from uvmt_jax.tokens import PAD

SHORTEST_ROW = 24


class Batch(NamedTuple):
    tokens: dict[str, NDArray[np.int32]]  # [rows, length] for each of two languages
    directions: tuple[Direction, ...]


class Bucket(NamedTuple):
    """The pairs of one corpus and language pair that take rows of one length."""

    columns: dict[str, Ragged]
    directions: tuple[Direction, ...]
    packed: Packed
    shape: tuple[int, int]

    @property
    def rows(self) -> int:
        return len(self.packed.offsets) - 1

    @property
    def batches(self) -> int:
        return -(-self.rows // self.shape[0])


def choose_directions(data: DataConfig, names: Sequence[str]) -> tuple[Direction, ...]:
    """The named directions, or else all for which a corpus has both languages."""
    pairs = (pair for corpus in data.train for pair in itertools.permutations(corpus.languages, 2))
    known = {str(Direction(*pair)).lower(): Direction(*pair) for pair in pairs}
    for name in names:
        if name.lower() not in known:
            choices = ", ".join(map(str, known.values()))
            raise UserError(f"train.directions: no corpus has {name!r}. Choose from: {choices}.")
    return tuple(dict.fromkeys(known[name.lower()] for name in names or known))


def row_lengths(max_length: int) -> list[int]:
    """Each is one compiled program.

    >>> row_lengths(128), row_lengths(40)
    ([32, 64, 128], [40])
    """
    shorter = row_lengths(max_length // 2) if max_length // 2 >= SHORTEST_ROW else []
    return [*shorter, max_length]


class Batches:
    """Every epoch visits each pair once for each language pair, in a new order."""

    def __init__(
        self, data: Prepared, directions: Sequence[Direction], tokens: int, seed: int
    ) -> None:
        self._seed, self._buckets = seed, []
        ladder = row_lengths(data.config.max_length)
        for corpus in data.train:
            for pair in itertools.combinations(corpus.tokens, 2):
                wanted = tuple(d for d in directions if set(d) == set(pair))
                columns = {language: corpus.tokens[language] for language in pair}
                lengths = np.stack([c.lengths[corpus.rows] for c in columns.values()], axis=1)
                rungs = np.searchsorted(ladder, lengths.max(axis=1))
                for rung in np.unique(rungs) if wanted else ():
                    # Shuffled, so that neighbours in the file do not share a row.
                    chosen = np.random.default_rng(seed).permutation(np.flatnonzero(rungs == rung))
                    members, offsets = pack(lengths[chosen], ladder[rung])
                    packed = Packed(corpus.rows[chosen[members]], offsets)
                    shape = (max(1, round(tokens / ladder[rung])), ladder[rung])
                    self._buckets.append(Bucket(columns, wanted, packed, shape))
        self.per_epoch = sum(bucket.batches for bucket in self._buckets)
        self._epoch = functools.lru_cache(maxsize=1)(self._shuffle)

    def __getitem__(self, step: int) -> Batch:
        epoch, index = divmod(step, self.per_epoch)
        bucket, rows = self._epoch(epoch)[index]
        tokens = {code: _gather(column, bucket, rows) for code, column in bucket.columns.items()}
        return Batch(tokens, bucket.directions)

    def _shuffle(self, epoch: int) -> list[tuple[Bucket, NDArray[np.intp]]]:
        random = np.random.default_rng([self._seed, epoch])
        batches = [
            (bucket, rows)
            for bucket in self._buckets
            for rows in np.array_split(random.permutation(bucket.rows), bucket.batches)
        ]
        return [batches[index] for index in random.permutation(len(batches))]


def _gather(column: Ragged, bucket: Bucket, rows: NDArray[np.intp]) -> NDArray[np.int32]:
    """Without a loop over rows, which would keep an accelerator waiting."""
    members, offsets = bucket.packed
    counts = offsets[rows + 1] - offsets[rows]
    pairs = members[_spans(offsets[rows], counts)]
    lengths = column.offsets[pairs + 1] - column.offsets[pairs]
    filled = np.add.reduceat(lengths, np.cumsum(counts) - counts)
    tokens = np.full(bucket.shape, PAD, np.int32)
    is_token = np.arange(bucket.shape[1]) < filled[:, None]
    tokens[: len(rows)][is_token] = column.values[_spans(column.offsets[pairs], lengths)]
    return tokens


def _spans(starts: NDArray[np.intp], lengths: NDArray[np.intp]) -> NDArray[np.intp]:
    """The ranges, end to end.

    >>> _spans(np.array([7, 2]), np.array([2, 3]))
    array([7, 8, 2, 3, 4])
    """
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
