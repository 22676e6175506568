"""A model on its devices: tokens in, tokens out."""

import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import Precision
from uvmt_jax.languages import Direction
from uvmt_jax.models.universal import ROLES
from uvmt_jax.models.weights import Params, Parts, pad
from uvmt_jax.runs.model import Description
from uvmt_jax.tokens import PAD
from uvmt_jax.translation import batching, decoding

LOOP, REPEAT = (re.compile(p, re.DOTALL) for p in (r"(.{1,16}?)\1{2,}", r"(.{1,16}?)\1"))


class Hypothesis(NamedTuple):
    tokens: list[int]  # with END if finished
    score: float
    finished: bool


class Forced(NamedTuple):
    log_probability: float
    attention: NDArray[np.float32]  # [target, source], with the end token of each


class Engine:
    def __init__(
        self, description: Description, weights: Parts[Params], precision: Precision | None = None
    ) -> None:
        self._description, self._model = description, description.model(precision)
        size = self._model.vocabulary
        narrowed = decoding.narrowed(pad(weights, size), self._model.dtype)
        self._weights_on = functools.cache(functools.partial(jax.device_put, narrowed))
        self._can_emit = {
            language: np.pad(vocabulary.can_emit(), (0, size - len(vocabulary)))
            for language, vocabulary in description.vocabularies.items()
        }

    def search(
        self, sources: Sequence[list[int]], direction: Direction, beam: int, several: bool
    ) -> list[list[Hypothesis]]:
        """For each source its best hypothesis, or `several` with the best first."""
        config, lengths = self._description.config, self._description.lengths
        # The highest ratio sizes the output, so that directions share their programs.
        highest = max(each.ratio for each in lengths.values())

        def run(batch: batching.Batch, device: Any) -> list[list[Hypothesis]]:
            found = decoding.search(
                self._model,
                self._in_play(direction, device),
                self._can_emit[direction.target],
                batch.tokens,
                batching.output_limit((batch.tokens != PAD).sum(axis=1), lengths[direction].ratio),
                config.search.length_penalty,
                wanted=2 * beam if several else 1,  # some may spell the same text
                beam=beam,
                length=int(batching.output_limit(batch.tokens.shape[1], highest)),
            )
            kept = (np.asarray(x)[: len(batch.indices), : None if several else 1] for x in found)
            rows = zip(batch.indices, *(x.tolist() for x in kept), strict=True)
            return [_possible(sources[index], *row) for index, *row in rows]

        return batching.run_batches(run, sources, config.data.max_length)

    def force(
        self, sources: Sequence[list[int]], targets: Sequence[list[int]], direction: Direction
    ) -> list[Forced]:
        """Teacher forcing, on sentences without their end tokens."""

        def run(batch: batching.Batch, device: Any) -> list[Forced]:
            rows = [
                batching.padded([side[i] for i in batch.indices], batch.tokens.shape)
                for side in (sources, targets)
            ]
            weights, size = self._in_play(direction, device), self._description.sizes[direction[1]]
            scores, attention = jax.device_get(decoding.force(self._model, weights, size, *rows))
            return [
                Forced(float(score), table[: len(targets[i]) + 1, : len(sources[i]) + 1])
                for i, score, table in zip(batch.indices, scores, attention, strict=False)
            ]

        longer = [max(pair, key=len) for pair in zip(sources, targets, strict=True)]
        return batching.run_batches(run, longer, max_length=0)

    def _in_play(self, direction: Direction, device: Any) -> Parts[Params]:
        return self._weights_on(device).select(dict(zip(ROLES, direction, strict=True)))  # type: ignore[no-any-return]


def _possible(
    source: list[int], rows: list[list[int]], scores: list[float], ends: list[bool]
) -> list[Hypothesis]:
    return [
        Hypothesis(
            without_loops(row[: row.index(PAD)] if PAD in row else row, source), score, finished
        )
        for row, score, finished in zip(rows, scores, ends, strict=True)
        if score > decoding.IMPOSSIBLE
    ]


def without_loops(tokens: list[int], source: list[int]) -> list[int]:
    """Say once what was said three times running, unless the source repeats itself too.

    >>> without_loops([5, 6, 7, 6, 7, 6, 7, 8], [20, 21]), without_loops([5, 5, 5], [9, 8, 9, 8])
    ([5, 6, 7, 8], [5, 5, 5])
    """
    if len(set(tokens)) > len(tokens) - 2 or REPEAT.search("".join(map(chr, source))):
        return tokens
    return list(map(ord, LOOP.sub(r"\1", "".join(map(chr, tokens)))))
