"""The batch at each step, as a pure function of the seed and the step."""

import functools
import itertools
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import DataConfig, TrainConfig
from uvmt_jax.data.augment import Augmenter
from uvmt_jax.data.packing import Packed, pack
from uvmt_jax.data.prepare import Prepared, TrainingCorpus
from uvmt_jax.data.store import Sentences, spans
from uvmt_jax.errors import UserError
from uvmt_jax.languages import Direction
from uvmt_jax.tokens import END

SHORTEST_ROW = 24


class Batch(NamedTuple):
    tokens: dict[str, NDArray[np.int32]]  # [rows, length] for each of two languages
    sources: dict[str, NDArray[np.int32]]  # the same sentences, some of them typed in haste
    directions: tuple[Direction, ...]


class Bucket(NamedTuple):
    """The pairs of one corpus and language pair that take rows of one length."""

    corpus: TrainingCorpus
    languages: tuple[str, str]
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
        self, data: Prepared, directions: Sequence[Direction], config: TrainConfig, seed: int
    ) -> None:
        self._seed, self._config, self._vocabularies = seed, config, data.vocabularies
        self._buckets = []
        ladder = row_lengths(data.config.max_length)
        for corpus in data.train:
            for pair in itertools.combinations(corpus.tokens, 2):
                wanted = tuple(d for d in directions if set(d) == set(pair))
                lengths = np.stack([corpus.tokens[code].lengths[corpus.rows] for code in pair], 1)
                rungs = np.searchsorted(ladder, lengths.max(axis=1))
                for rung in np.unique(rungs) if wanted else ():
                    # Shuffled, so that neighbours in the file do not share a row.
                    chosen = np.random.default_rng(seed).permutation(np.flatnonzero(rungs == rung))
                    members, offsets = pack(lengths[chosen], ladder[rung])
                    packed = Packed(corpus.rows[chosen[members]], offsets)
                    shape = (max(1, round(config.batch_tokens / ladder[rung])), ladder[rung])
                    self._buckets.append(Bucket(corpus, pair, wanted, packed, shape))
        self.per_epoch = sum(bucket.batches for bucket in self._buckets)
        self._epoch = functools.lru_cache(maxsize=1)(self._shuffle)

    def __getitem__(self, step: int) -> Batch:
        epoch, index = divmod(step, self.per_epoch)
        bucket, rows = self._epoch(epoch)[index]
        members, offsets = bucket.packed
        counts = offsets[rows + 1] - offsets[rows]
        pairs = members[spans(offsets[rows], counts)]
        sides = self._augmented(bucket, pairs, step)
        tokens, sources = ({c: s.rows(counts, bucket.shape) for c, s in x.items()} for x in sides)
        return Batch(tokens, sources, bucket.directions)

    def _augmented(
        self, bucket: Bucket, pairs: NDArray[np.intp], step: int
    ) -> tuple[dict[str, Sentences], dict[str, Sentences]]:
        """The pairs as targets and as sources. Only the few that change are handled as text."""
        corpus, c = bucket.corpus, self._config
        targets = {code: corpus.tokens[code].take(pairs) for code in bucket.languages}
        augmenter = Augmenter(self._vocabularies, corpus.dictionary)
        chance = random.Random(f"{self._seed} {step}")
        draws = np.random.default_rng([self._seed, step, 2]).random((2, len(pairs)))
        words, rough = draws[0] < c.placeholders, draws[1] < c.noise
        digits = [
            corpus.text.columns[code].take(pairs).have(ord("0"), ord("9")) for code in targets
        ]
        chosen = np.flatnonzero(words | rough | (digits[0] & digits[1] & (c.placeholders > 0)))
        texts = zip(
            *(corpus.text.columns[code].texts(pairs[chosen]) for code in targets), strict=True
        )
        changed = [dict(zip(targets, pair, strict=True)) for pair in texts]
        if c.placeholders:
            changed = [
                augmenter.mask(p, chance, w) for p, w in zip(changed, words[chosen], strict=True)
            ]
        sources = {}
        encoded = {code: self._encode(code, [pair[code] for pair in changed]) for code in targets}
        # A row has no room for a sentence that grew.
        fits = np.all([targets[code].would_fit(chosen, ids) for code, ids in encoded.items()], 0)
        for code, ids in encoded.items():
            hasty = np.flatnonzero(fits & rough[chosen])
            typed = self._encode(
                code, [augmenter.roughen(changed[i][code], code, chance) for i in hasty]
            )
            targets[code] = targets[code].replace(chosen, ids, fits)
            sources[code] = targets[code].replace(
                chosen[hasty], typed, targets[code].would_fit(chosen[hasty], typed)
            )
        return targets, sources

    def _encode(self, language: str, sentences: list[str]) -> list[list[int]]:
        return [[*ids, END] for ids in self._vocabularies[language].encode(sentences)]

    def _shuffle(self, epoch: int) -> list[tuple[Bucket, NDArray[np.intp]]]:
        random = np.random.default_rng([self._seed, epoch])
        batches = [
            (bucket, rows)
            for bucket in self._buckets
            for rows in np.array_split(random.permutation(bucket.rows), bucket.batches)
        ]
        return [batches[index] for index in random.permutation(len(batches))]
