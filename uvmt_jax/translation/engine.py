"""A model on its devices: tokens in, tokens out."""

import functools
import itertools
import math
import operator
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import Precision
from uvmt_jax.data.batches import Ids
from uvmt_jax.languages import Direction, Route
from uvmt_jax.models.weights import Params, Parts
from uvmt_jax.runs.model import Description
from uvmt_jax.search.beam import Rules
from uvmt_jax.tokens import END, PAD, PLACEHOLDERS
from uvmt_jax.translation import batching, decoding, stored
from uvmt_jax.translation.placing import Placed

LOOP, REPEAT = (re.compile(p, re.DOTALL) for p in (r"(.{1,16}?)\1{2,}", r"(.{1,16}?)\1"))


class Hypothesis(NamedTuple):
    tokens: list[int]  # with END if finished
    score: float
    finished: bool
    via: tuple[Ids, ...] = ()  # what it was in each pivot language

    @property
    def ids(self) -> Ids:
        return self.tokens[:-1] if self.tokens[-1:] == [END] else self.tokens

    @property
    def rank(self) -> tuple[bool, float]:
        return self.finished, self.score


NOTHING = Hypothesis([], 0.0, finished=False)


class Forced(NamedTuple):
    log_probability: float
    attention: NDArray[np.float32]  # [target, source], with the end token of each


class Engine:
    """What a direction computes depends on the core and its two languages alone."""

    def __init__(
        self,
        description: Description,
        weights: Parts[Params],
        precision: Precision | None = None,
        store_programs: bool = False,
        shapes: batching.Shapes = batching.Shapes(),
    ) -> None:
        self._shapes = shapes
        self._description, self._placed = description, Placed(description, weights, precision)
        self._call: Any = stored.call if store_programs else operator.call

    def search(
        self, sources: Sequence[Ids], route: Route, beam: int, several: bool = False
    ) -> list[list[Hypothesis]]:
        """For each source its best hypothesis, or `several` with the best first."""
        *earlier, last = itertools.starmap(Direction, itertools.pairwise(route))
        if not earlier:
            return self._ranked(sources, last, beam, several)
        first = [found[0] if found else NOTHING for found in self.search(sources, route[:-1], beam)]
        pivots = list(map(_with_placeholders, first, sources, strict=True))
        return [
            [
                Hypothesis(h.tokens, h.score + a.score, h.finished and a.finished, (*a.via, ids))
                for h in found
            ]
            for a, ids, found in zip(
                first, pivots, self._ranked(pivots, last, beam, several), strict=True
            )
        ]

    def generate(
        self, sources: Sequence[Ids], direction: Direction, seed: Sequence[int] | None = None
    ) -> list[Ids]:
        """The greedy translation of each source, or with a `seed` a random one."""
        seeds = np.random.default_rng(seed or 0).integers(2**32, size=len(sources), dtype=np.uint32)
        found = self._search(sources, direction, 1, False, None if seed is None else seeds)
        return [each[0].ids if each else [] for each in found]

    def force(
        self, sources: Sequence[Ids], targets: Sequence[Ids], direction: Direction
    ) -> list[Forced]:
        """Teacher forcing."""

        def run(batch: batching.Batch, device: Any) -> list[Forced]:
            rows = [
                batching.padded([side[i] for i in batch.indices], batch.tokens.shape)
                for side in (sources, targets)
            ]
            size = len(self._description.vocabularies[direction.target])
            found = self._call(
                decoding.force, *self._placed.in_play(direction, device)[:2], size, *rows
            )
            return [
                Forced(float(score), table[: len(targets[i]) + 1, : len(sources[i]) + 1])
                for i, score, table in zip(batch.indices, *jax.device_get(found), strict=False)
            ]

        longer = [max(pair, key=len) for pair in zip(sources, targets, strict=True)]
        return batching.run_batches(run, longer, batching.FORCING)

    def attention(
        self, sources: Sequence[Ids], found: Sequence[Hypothesis], route: Route
    ) -> list[NDArray[np.float32]]:
        """What each hypothesis paid to its source, through any pivots."""
        stages = [
            [s, *(h.via or [[]] * (len(route) - 2)), h.ids]
            for s, h in zip(sources, found, strict=True)
        ]
        legs = [
            self.force([s[leg] for s in stages], [s[leg + 1] for s in stages], Direction(*pair))
            for leg, pair in enumerate(itertools.pairwise(route))
        ]
        return [
            functools.reduce(np.matmul, [each.attention for each in forced[::-1]])
            for forced in zip(*legs, strict=True)
        ]

    def _ranked(
        self, sources: Sequence[Ids], direction: Direction, beam: int, several: bool
    ) -> list[list[Hypothesis]]:
        """The margin leaves too few for a list, so those after the best are found without it."""
        if not (several and self._description.config.search.margin):
            return self._search(sources, direction, beam, several)
        best = self._search(sources, direction, beam, False)
        return [
            first + [h for h in more if not first or h.rank <= first[0].rank]
            for first, more in zip(best, self._search(sources, direction, beam, True), strict=True)
        ]

    def _search(
        self,
        sources: Sequence[Ids],
        direction: Direction,
        beam: int,
        several: bool,
        seeds: Any = None,
    ) -> list[list[Hypothesis]]:
        ratio = self._description.lengths_of(direction).ratio
        widest = round(4 * max(ratio, 1 / ratio)) / 4  # so that directions share their programs
        ratio = min(ratio, widest)
        c = self._description.config.search
        if several:  # more than are asked for, as some may spell the same text
            rules = Rules(c.length_penalty, wanted=2 * beam)
        else:  # whoever asks for a wider beam wants to look further
            rules = Rules(c.length_penalty, c.margin * max(math.log(beam, 5), 1) or math.inf)

        def run(batch: batching.Batch, device: Any) -> list[list[Hypothesis]]:
            found = self._call(
                decoding.search,
                *self._placed.in_play(direction, device, lone=len(batch.tokens) * beam == 1),
                batch.tokens,
                batching.output_limit((batch.tokens != PAD).sum(axis=1), ratio),
                rules,
                None if seeds is None else np.resize(seeds[batch.indices], len(batch.tokens)),
                beam=beam,
                length=int(batching.output_limit(batch.tokens.shape[1], widest)),
            )
            kept = (np.asarray(x)[: len(batch.indices), : None if several else 1] for x in found)
            rows = zip(batch.indices, *(x.tolist() for x in kept), strict=True)
            return [_possible(sources[index], *row) for index, *row in rows]

        return batching.run_batches(run, sources, self._shapes)


def _with_placeholders(found: Hypothesis, source: Ids) -> Ids:
    """None may be lost in a pivot language."""
    return found.ids + [t for t in source if t in PLACEHOLDERS and t not in found.tokens]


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
