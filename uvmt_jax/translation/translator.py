"""Text in, text out."""

import dataclasses
import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import BUILTIN_MODEL, Precision
from uvmt_jax.data.masking import masked, shared_numbers
from uvmt_jax.data.readers import read_terms
from uvmt_jax.errors import UserError
from uvmt_jax.languages import Direction, Route, find_route
from uvmt_jax.limits import MAX_BEAM, MAX_LINE, MAX_TOKENS
from uvmt_jax.models.weights import Params, Parts
from uvmt_jax.runs.model import Description, open_model
from uvmt_jax.text.glossary import Glossary
from uvmt_jax.text.pieces import Line, Piece, Splitter
from uvmt_jax.text.restoring import rejoin, restore
from uvmt_jax.text.vocabulary import Vocabulary
from uvmt_jax.tokens import END
from uvmt_jax.translation.alignment import Link, Output, align_words
from uvmt_jax.translation.batching import Shapes
from uvmt_jax.translation.engine import NOTHING, Engine, Hypothesis

Terms = Glossary | Mapping[str, str] | str | os.PathLike[str] | None
HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclasses.dataclass(frozen=True)
class Translation:
    text: str
    score: float  # the log-probability over the length penalty; of several pieces, the mean
    finished: bool = True  # false where the length limit came before the end token
    appended: int = 0  # the copied spans and terms that the model did not place itself
    route: Route = ()  # the source language, any pivots, and the target
    alignment: tuple[Link, ...] = ()


class Score(NamedTuple):
    log_probability: float
    tokens: int  # of the target, with its end token


class HeatMap(NamedTuple):
    source: list[str]  # tokens
    target: list[str]
    weights: NDArray[np.float32]  # [target, source]; each row sums to 1


class Choice(NamedTuple):
    """One translation of a piece."""

    text: str
    appended: int
    found: Hypothesis


class Translator:
    """A trained model. It translates in its `directions` directly, and else through pivots."""

    _shapes = Shapes()

    def __init__(
        self,
        description: Description,
        weights: Parts[Params],
        precision: Precision | None = None,
        store_programs: bool = False,
    ) -> None:
        self.description = description
        self.directions = description.directions
        self.languages = tuple(description.vocabularies)
        self._engine = Engine(description, weights, precision, store_programs, self._shapes)

    @classmethod
    def load(
        cls,
        path: str | Path = BUILTIN_MODEL,
        precision: Precision | None = None,
        store_programs: bool = False,
    ) -> Translator:
        """Open a run folder, with its best weights, an exported model, or the bundled one.

        With `store_programs`, compiled programs are kept in the user's cache for the next process.
        That is for the library's own scores and cells: a change in your own would go unnoticed.
        """
        return cls(*open_model(path), precision, store_programs)

    def route(self, source: str, target: str, pivot: str | None = None) -> Route:
        """The languages that a translation goes through. A `pivot` of "none" forces one step."""
        return find_route(source, target, self.directions, pivot)

    def translate(
        self,
        sentences: Iterable[str],
        source: str,
        target: str,
        beam: int | None = None,
        glossary: Terms = None,
        pivot: str | None = None,
    ) -> list[str]:
        """The translation of each sentence or paragraph. A `beam` of 1 is greedy search."""
        route = self.route(source, target, pivot)
        lines = self._split(sentences, route, glossary)
        choices = zip(lines, self._choices(lines, route, 1, beam), strict=True)
        return ["".join(rejoin(line, [best.text for (best,) in each])) for line, each in choices]

    def nbest(
        self,
        sentences: Iterable[str],
        source: str,
        target: str,
        n: int,
        beam: int | None = None,
        glossary: Terms = None,
        pivot: str | None = None,
        alignments: bool = False,
    ) -> list[list[Translation]]:
        """For each sentence, up to `n` translations that differ as text, the best first."""
        route = self.route(source, target, pivot)
        lines = self._split(sentences, route, glossary)
        ranked = [_combinations(each, n) for each in self._choices(lines, route, n, beam)]
        flat = [(line, c) for line, each in zip(lines, ranked, strict=True) for c in each]
        links = self._alignments(flat, route) if alignments else itertools.repeat(())
        results = (_joined(*result, route, next(links)) for result in flat)
        return [list(itertools.islice(results, len(each))) for each in ranked]

    def score(self, pairs: Iterable[tuple[str, str]], source: str, target: str) -> list[Score]:
        """The log-probability of each pair's second sentence, given its first.

        It is `-inf` where a side is empty, or has more than 1,024 tokens.
        """
        source, *pivots, target = self.route(source, target)
        if pivots:
            raise UserError(
                f"The model cannot score {source}-{target}: it goes through {pivots[0]}."
            )
        way = Direction(source, target)
        texts = [dict(zip(way, map(str.strip, _checked(pair)), strict=True)) for pair in pairs]
        if self.description.config.train.placeholders:
            texts = [masked(pair, shared_numbers(pair)) for pair in texts]
        sides = [self._vocabulary(code).encode([pair[code] for pair in texts]) for code in way]
        fit = [i for i in range(len(texts)) if all(0 < len(s[i]) < MAX_TOKENS for s in sides)]
        forced = self._engine.force([sides[0][i] for i in fit], [sides[1][i] for i in fit], way)
        scores = dict(zip(fit, (each.log_probability for each in forced), strict=True))
        return [Score(scores.get(i, -math.inf), len(ids) + 1) for i, ids in enumerate(sides[1])]

    def align(self, sentence: str, source: str, target: str, beam: int | None = None) -> HeatMap:
        """Translate one sentence, and give the attention that each output token paid."""
        route = self.route(source, target)
        lines = self._split([sentence], route, None)
        if len(lines[0].pieces) != 1:
            longest = self._longest(route)
            raise UserError(f"A heat map needs one sentence of words, of {longest} tokens at most.")
        (piece,), (((best,),),) = lines[0].pieces, self._choices(lines, route, 1, beam)
        copies = {ord(mark): span.text for mark, span in piece.copies.items()}
        read, written = (
            [label.translate(copies) for label in self._vocabulary(code).pieces([*ids, END])]
            for code, ids in ((route[0], piece.ids), (route[-1], best.found.ids))
        )
        return HeatMap(read, written, *self._engine.attention([piece.ids], [best.found], route))

    def _vocabulary(self, language: str) -> Vocabulary:
        return self.description.vocabularies[language]

    def _longest(self, route: Route) -> int:
        return self.description.lengths_of(Direction(*route[:2])).longest - 1

    def _split(self, sentences: Iterable[str], route: Route, terms: Terms) -> list[Line]:
        if isinstance(terms, str | os.PathLike):
            terms = Glossary(read_terms(terms, (route[0], route[-1])))
        glossary = Glossary(terms) if isinstance(terms, Mapping) else terms
        splitter = Splitter(route[0], self._vocabulary(route[0]), self._longest(route), glossary)
        return splitter.split(_checked(sentences))

    def _choices(
        self, lines: list[Line], route: Route, n: int, beam: int | None
    ) -> list[list[list[Choice]]]:
        """For each piece of each line, its distinct translations."""
        beam = max(self.description.config.search.beam, n) if beam is None else beam
        if not 1 <= n <= beam <= MAX_BEAM:
            raise UserError(f"Need 1 <= nbest <= beam <= {MAX_BEAM}; got nbest {n}, beam {beam}.")
        sources = [piece.ids for line in lines for piece in line.pieces]
        found = iter(self._engine.search(sources, route, beam, several=n > 1))
        writer = self._vocabulary(route[-1])
        return [
            [_distinct(next(found), p, line, writer)[:n] for p in line.pieces] for line in lines
        ]

    def _alignments(
        self, results: list[tuple[Line, list[Choice]]], route: Route
    ) -> Iterator[tuple[Link, ...]]:
        sources = [piece.ids for line, _ in results for piece in line.pieces]
        found = [choice.found for _, choices in results for choice in choices]
        attention = iter(self._engine.attention(sources, found, route))
        for line, choices in results:
            outputs = [Output(c.text, c.found.ids, next(attention)) for c in choices]
            yield align_words(line, outputs, *map(self._vocabulary, (route[0], route[-1])))


def _checked(sentences: Iterable[str]) -> list[str]:
    if isinstance(sentences, str):
        raise UserError("Give a list of sentences, not one string: translate([text], ...).")
    texts = list(sentences)
    for number, text in enumerate(texts, start=1):
        if len(text) > MAX_LINE:
            raise UserError(f"Text {number} is longer than {MAX_LINE:,} characters. Split it.")
        if not text.isascii() and HALF_A_CHARACTER.search(text):
            raise UserError(f"Text {number} is not valid Unicode. Is it in another encoding?")
    return texts


def _distinct(
    found: list[Hypothesis], piece: Piece, line: Line, writer: Vocabulary
) -> list[Choice]:
    choices: dict[str, Choice] = {}
    for hypothesis in found:
        text, appended = restore(hypothesis.tokens, piece, line, writer)
        if text:
            choices.setdefault(text, Choice(text, appended, hypothesis))
    nothing = Choice(line.text[piece.start : piece.end], 0, NOTHING)
    return list(choices.values()) or [nothing]


def _combinations(pieces: list[list[Choice]], n: int) -> list[list[Choice]]:
    """The best choice for every piece, and then those that differ from it in one."""
    best = [choices[0] for choices in pieces]
    if n == 1:
        return [best]
    changes = sorted(
        (not other.found.finished, first.found.score - other.found.score, place, rank)
        for place, (first, *others) in enumerate(pieces)
        for rank, other in enumerate(others, start=1)
    )
    others = ([*best[:i], pieces[i][rank], *best[i + 1 :]] for *_, i, rank in changes[: n - 1])
    return [best, *others]


def _joined(
    line: Line, choices: Sequence[Choice], route: Route, links: tuple[Link, ...]
) -> Translation:
    if not choices:
        return Translation(line.text, 0.0, route=route)
    return Translation(
        "".join(rejoin(line, [choice.text for choice in choices])),
        sum(choice.found.score for choice in choices) / len(choices),
        all(choice.found.finished for choice in choices),
        sum(choice.appended for choice in choices),
        route,
        links,
    )
