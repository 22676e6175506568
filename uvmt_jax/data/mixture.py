"""The order of batches, over corpora, language pairs and lengths."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uvmt_jax.data.packing import Packed, pack
from uvmt_jax.data.prepare import TrainingCorpus
from uvmt_jax.data.store import spans
from uvmt_jax.languages import Direction

SHORTEST_ROW = 24


class Stream(NamedTuple):
    """Columns of one corpus, and the directions that they teach."""

    corpus: TrainingCorpus
    columns: tuple[str, ...]  # two, or one of monolingual text
    directions: tuple[Direction, ...]
    made: Direction | None = None  # the model's translation that supplies a missing side


class Bucket(NamedTuple):
    """The pairs of a stream that take rows of one length."""

    stream: Stream
    packed: Packed
    shape: tuple[int, int]

    @property
    def rows(self) -> int:
        return len(self.packed.offsets) - 1

    @property
    def batches(self) -> int:
        return -(-self.rows // self.shape[0])


def row_lengths(max_length: int) -> list[int]:
    """Each is one compiled program.

    >>> row_lengths(128), row_lengths(40)
    ([32, 64, 128], [40])
    """
    shorter = row_lengths(max_length // 2) if max_length // 2 >= SHORTEST_ROW else []
    return [*shorter, max_length]


def buckets_of(stream: Stream, max_length: int, tokens: int, seed: int) -> list[Bucket]:
    corpus, ladder, buckets = stream.corpus, row_lengths(max_length), []
    sides = (stream.columns[0], stream.columns[-1])
    lengths = np.stack([corpus.tokens[code].lengths[corpus.rows] for code in sides], axis=1)
    # Shuffled, so that neighbours in the file do not share a row.
    left = np.random.default_rng(seed).permutation(len(lengths))
    for length, shorter in itertools.pairwise([*ladder[::-1], 0]):
        if (lengths[left] > shorter).any():
            members, offsets = pack(lengths[left], length, shorter)
            shape = (max(1, round(tokens / length)), length)
            buckets.append(Bucket(stream, Packed(corpus.rows[left[members]], offsets), shape))
            left = np.delete(left, members)
    return buckets


class Mixture:
    """A stream of `n` batches gets the share `weight * n ** (1 / temperature)` of each epoch.

    Whatever its share, it visits all its pairs before it repeats one.
    """

    def __init__(self, streams: Sequence[list[Bucket]], temperature: float, seed: int) -> None:
        self._seed, self._buckets = seed, [*buckets for buckets in streams]
        sizes = np.array([sum(bucket.batches for bucket in buckets) for buckets in streams])
        weights = np.array([buckets[0].stream.corpus.text.corpus.weight for buckets in streams])
        shares = weights * sizes ** (1 / temperature)
        passes = np.repeat(shares / shares.sum() * sizes.sum() / sizes, list(map(len, streams)))
        batches = np.array([bucket.batches for bucket in self._buckets])
        self._quotas = np.maximum(np.round(passes * batches), 1).astype(np.intp)
        self.per_epoch = int(self._quotas.sum())
        self._epoch = functools.lru_cache(maxsize=1)(self._shuffle_epoch)
        self._pass = functools.lru_cache(maxsize=2 * len(self._buckets))(self._shuffle_bucket)

    def __getitem__(self, index: int) -> tuple[Bucket, NDArray[np.intp], NDArray[np.intp]]:
        """A batch's bucket, its pairs, and how many of them each row holds."""
        epoch, place = divmod(index, self.per_epoch)
        which, turn = self._epoch(epoch)[:, place].tolist()
        bucket = self._buckets[which]
        done, part = divmod(epoch * int(self._quotas[which]) + turn, bucket.batches)
        first, last = (bucket.rows * n // bucket.batches for n in (part, part + 1))
        rows, (members, offsets) = self._pass(which, done)[first:last], bucket.packed
        counts = offsets[rows + 1] - offsets[rows]
        return bucket, members[spans(offsets[rows], counts)], counts

    def _shuffle_epoch(self, epoch: int) -> NDArray[np.intp]:
        """For each place, its bucket and the number of that bucket's turns before it."""
        which = np.repeat(np.arange(len(self._quotas)), self._quotas)
        which = np.random.default_rng([self._seed, epoch]).permutation(which)
        turns = np.empty_like(which)
        turns[np.argsort(which, kind="stable")] = spans(self._quotas * 0, self._quotas)
        return np.stack([which, turns])

    def _shuffle_bucket(self, which: int, done: int) -> NDArray[np.intp]:
        random = np.random.default_rng([self._seed, done, which, 3])
        return random.permutation(self._buckets[which].rows)
