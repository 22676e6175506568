"""The batch at each step, as a pure function of the seed and the step."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from uvmt_jax.config import TrainConfig
from uvmt_jax.data.augment import augment
from uvmt_jax.data.mixture import Mixture, Stream, buckets_of
from uvmt_jax.data.packing import pack
from uvmt_jax.data.prepare import Prepared
from uvmt_jax.data.store import Sentences
from uvmt_jax.languages import Direction
from uvmt_jax.tokens import END

Ids = list[int]  # of a sentence, without its end token
MIN_STEPS, MAX_STEPS = 300, 200_000  # of a run that does not give its length
FEWEST_EPOCHS = 5


class Pairs(NamedTuple):
    """Rows of sentences and of their translations, to learn one direction from."""

    direction: Direction
    source: NDArray[np.int32]  # [rows, length]
    target: NDArray[np.int32]
    weights: NDArray[np.float32] | None = None  # on the loss of each target token

    @classmethod
    def packed(
        cls,
        direction: Direction,
        sources: Sequence[Ids],
        targets: Sequence[Ids],
        shape: tuple[int, int],
        weights: ArrayLike | None = None,
    ) -> Pairs:
        """As many of these pairs as fit in `shape`, each with its weight."""
        lengths = np.array([list(map(len, sources)), list(map(len, targets))]).T + 1
        short = np.flatnonzero(lengths.max(axis=1) <= shape[1])
        members, offsets = pack(lengths[short], shape[1])
        offsets = offsets[: shape[0] + 1]
        chosen, counts = short[members[: offsets[-1]]], np.diff(offsets)
        source, target = (Sentences.of([[*s[i], END] for i in chosen]) for s in (sources, targets))
        rows = cls(direction, source.rows(counts, shape), target.rows(counts, shape))
        if weights is None:
            return rows
        each = np.repeat(np.asarray(weights, np.float32)[chosen], target.lengths)
        return rows._replace(weights=Sentences(each, target.lengths).rows(counts, shape))


class Unpaired(NamedTuple):
    """Real sentences that lack their other side. The model makes it, by translating `prompts`."""

    language: str
    sentences: list[Ids]
    made: Direction
    prompts: list[Ids]  # the sentences themselves, or their translations in a third language
    directions: tuple[Direction, ...]  # to learn
    shape: tuple[int, int]


Batch = tuple[Pairs, ...] | Unpaired


def usual_epochs(tokens: int) -> float:
    """Fewer passes over more data.

    >>> [round(usual_epochs(tokens)) for tokens in (20_000, 1_000_000, 100_000_000)]
    [29, 8, 5]
    """
    return max(8 / math.cbrt(tokens / 1e6), FEWEST_EPOCHS)


class Batches:
    def __init__(
        self,
        data: Prepared,
        streams: Sequence[Stream],
        config: TrainConfig,
        seed: int,
        brief: bool = False,
    ) -> None:
        self._seed, self._vocabularies = seed, data.vocabularies

        def mixed(streams: list[Stream]) -> Mixture:
            sizes = data.config.max_length, config.batch_tokens
            buckets = [buckets_of(stream, *sizes, seed) for stream in streams]
            return Mixture(buckets, config.temperature, seed)

        self._real = mixed([stream for stream in streams if not stream.made])
        made = [stream for stream in streams if stream.made]
        self._made = mixed(made) if made else None
        self.per_epoch = self._real.per_epoch
        real_share = 1 - bool(made) * config.back_translation * (1 - config.back_translation_after)
        epochs = FEWEST_EPOCHS if brief else usual_epochs(self.per_epoch * config.batch_tokens)
        usual = epochs * self.per_epoch / max(real_share, 0.25)
        steps = config.steps or round(min(max(usual, MIN_STEPS), MAX_STEPS))
        self.config = dataclasses.replace(config, steps=steps)

    def __getitem__(self, step: int) -> Batch:
        made = self._made_before(step)
        if self._made and self._made_before(step + 1) > made:
            bucket, pairs, counts = self._made[made]
        else:
            bucket, pairs, counts = self._real[step - made]
        stream = bucket.stream
        targets, sources = augment(
            stream, pairs, self._vocabularies, self.config, (self._seed, step)
        )
        if stream.made:
            prompts, sentences = (targets[stream.columns[i]].lists() for i in (0, -1))
            code = stream.columns[-1]
            return Unpaired(code, sentences, stream.made, prompts, stream.directions, bucket.shape)
        return tuple(
            Pairs(
                d, *(x.rows(counts, bucket.shape) for x in (sources[d.source], targets[d.target]))
            )
            for d in stream.directions
        )

    def awaits_back_translation(self, step: int) -> bool:
        """Whether the run has some, and none before this step."""
        return self._made_before(step) == 0 < self._made_before(self.config.steps)

    def _made_before(self, step: int) -> int:
        """How many steps before this one were on pairs that the model made."""
        c = self.config
        since = max(step - c.back_translation_after * c.steps, 0)
        return math.floor(since * c.back_translation) if self._made else 0
