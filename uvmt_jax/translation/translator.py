"""Text in, text out."""

import dataclasses
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import Precision
from uvmt_jax.data.augment import masked, shared_numbers
from uvmt_jax.data.readers import read_terms
from uvmt_jax.errors import UserError
from uvmt_jax.languages import Direction, find_direction
from uvmt_jax.limits import MAX_BEAM, MAX_LINE, MAX_TOKENS
from uvmt_jax.models.weights import Params, Parts
from uvmt_jax.runs.model import Description, open_model
from uvmt_jax.text.glossary import Glossary
from uvmt_jax.text.pieces import Line, Piece, Splitter
from uvmt_jax.text.restoring import rejoin, restore
from uvmt_jax.text.vocabulary import Vocabulary
from uvmt_jax.tokens import END
from uvmt_jax.translation.alignment import Link, Words, links
from uvmt_jax.translation.engine import Engine, Hypothesis

Terms = Glossary | Mapping[str, str] | str | os.PathLike[str] | None


@dataclasses.dataclass(frozen=True)
class Translation:
    text: str
    score: float  # the log-probability over the length penalty; of several pieces, the mean
    finished: bool = True  # false where the length limit came before the end token
    appended: int = 0  # the copied spans and terms that the model did not place itself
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
    """A trained model, ready to translate in each of its `directions`."""

    def __init__(
        self, description: Description, weights: Parts[Params], precision: Precision | None = None
    ) -> None:
        self.description = description
        self.directions = description.directions
        self.languages = tuple(description.vocabularies)
        self._engine = Engine(description, weights, precision)

    @classmethod
    def load(cls, path: str | Path, precision: Precision | None = None) -> "Translator":
        """Open a run folder, with its best weights, or an exported model. It writes nothing."""
        return cls(*open_model(path), precision)

    def translate(
        self,
        sentences: Iterable[str],
        source: str,
        target: str,
        beam: int | None = None,
        glossary: Terms = None,
    ) -> list[str]:
        """The translation of each sentence or paragraph. A `beam` of 1 is greedy search."""
        return [best.text for best, *_ in self.nbest(sentences, source, target, 1, beam, glossary)]

    def nbest(
        self,
        sentences: Iterable[str],
        source: str,
        target: str,
        n: int,
        beam: int | None = None,
        glossary: Terms = None,
        alignments: bool = False,
    ) -> list[list[Translation]]:
        """For each sentence, up to `n` translations that differ as text, the best first."""
        direction = find_direction(source, target, self.directions)
        lines = self._split(sentences, direction, glossary)
        choices = self._choices(lines, direction, n, beam)
        ranked = [_combinations(each, n) for each in choices]
        results = [
            [_joined(line, c) for c in each] for line, each in zip(lines, ranked, strict=True)
        ]
        if alignments:
            found = self._alignments(
                [(x, c) for x, cs in zip(lines, ranked, strict=True) for c in cs], direction
            )
            return [[dataclasses.replace(t, alignment=next(found)) for t in ts] for ts in results]
        return results

    def score(self, pairs: Iterable[tuple[str, str]], source: str, target: str) -> list[Score]:
        """The log-probability of each pair's second sentence, given its first.

        It is `-inf` where a side is empty, or has more than 1,024 tokens.
        """
        direction = find_direction(source, target, self.directions)
        texts = [dict(zip(direction, map(str.strip, pair), strict=True)) for pair in pairs]
        if self.description.config.train.placeholders:
            texts = [masked(pair, shared_numbers(pair)) for pair in texts]
        sides = [self._vocabulary(c).encode([pair[c] for pair in texts]) for c in direction]
        fit = [i for i in range(len(texts)) if all(0 < len(s[i]) < MAX_TOKENS for s in sides)]
        forced = self._engine.force(
            [sides[0][i] for i in fit], [sides[1][i] for i in fit], direction
        )
        scores = dict(zip(fit, (each.log_probability for each in forced), strict=True))
        return [Score(scores.get(i, -math.inf), len(ids) + 1) for i, ids in enumerate(sides[1])]

    def align(self, sentence: str, source: str, target: str, beam: int | None = None) -> HeatMap:
        """Translate one sentence, and give the attention that each output token paid."""
        direction = find_direction(source, target, self.directions)
        lines = self._split([sentence], direction, None)
        if len(lines[0].pieces) != 1:
            longest = self.description.lengths[direction].longest
            raise UserError(f"A heat map needs one sentence of words, of {longest} tokens at most.")
        (piece,), (((best,),),) = lines[0].pieces, self._choices(lines, direction, 1, beam)
        sides = piece.ids, _without_end(best.found.tokens)
        (forced,) = self._engine.force([sides[0]], [sides[1]], direction)
        copies = {ord(mark): span.text for mark, span in piece.copies.items()}
        source_labels, target_labels = (
            [label.translate(copies) for label in self._vocabulary(code).pieces([*ids, END])]
            for code, ids in zip(direction, sides, strict=True)
        )
        return HeatMap(source_labels, target_labels, forced.attention)

    def _vocabulary(self, language: str) -> Vocabulary:
        return self.description.vocabularies[language]

    def _split(self, sentences: Iterable[str], direction: Direction, terms: Terms) -> list[Line]:
        if isinstance(sentences, str):
            raise UserError("Give a list of sentences, not one string: translate([text], ...).")
        texts = list(sentences)
        if any(len(text) > MAX_LINE for text in texts):
            raise UserError(f"A text is longer than {MAX_LINE:,} characters. Split it.")
        if isinstance(terms, str | os.PathLike):
            terms = Glossary(read_terms(terms, direction))
        glossary = Glossary(terms) if isinstance(terms, Mapping) else terms
        longest = self.description.lengths[direction].longest - 1
        reader = self._vocabulary(direction.source)
        return Splitter(direction.source, reader, longest, glossary).split(texts)

    def _choices(
        self, lines: list[Line], direction: Direction, n: int, beam: int | None
    ) -> list[list[list[Choice]]]:
        """For each piece of each line, its distinct translations."""
        beam = max(self.description.config.search.beam, n) if beam is None else beam
        if not 1 <= n <= beam <= MAX_BEAM:
            raise UserError(f"Need 1 <= nbest <= beam <= {MAX_BEAM}; got nbest {n}, beam {beam}.")
        sources = [piece.ids for line in lines for piece in line.pieces]
        found = iter(self._engine.search(sources, direction, beam, several=n > 1))
        writer = self._vocabulary(direction.target)
        return [
            [_distinct(next(found), p, line, writer)[:n] for p in line.pieces] for line in lines
        ]

    def _alignments(
        self, results: list[tuple[Line, list[Choice]]], direction: Direction
    ) -> Iterator[tuple[Link, ...]]:
        reader, writer = map(self._vocabulary, direction)
        sources = [piece.ids for line, _ in results for piece in line.pieces]
        targets = [_without_end(c.found.tokens) for _, choices in results for c in choices]
        forced = iter(self._engine.force(sources, targets, direction))
        for line, choices in results:
            parts = rejoin(line, [choice.text for choice in choices])
            starts = list(itertools.accumulate(map(len, parts)))[::2]
            typed, written, found = Words(line.text), Words("".join(parts)), set[Link]()
            for piece, start, choice in zip(line.pieces, starts, choices, strict=False):
                text, tokens = line.text[piece.start : piece.end], choice.found.tokens
                before = {mark: text[s.start : s.end] for mark, s in piece.copies.items()}
                after = {mark: span.text for mark, span in piece.copies.items()}
                read = list(typed.of_tokens(piece.start, piece.ids, before, reader))
                wrote = list(written.of_tokens(start, tokens, after, writer))
                found.update(links(piece, tokens, read, wrote, next(forced).attention))
            yield tuple(sorted(found))


def _distinct(
    found: list[Hypothesis], piece: Piece, line: Line, writer: Vocabulary
) -> list[Choice]:
    choices: dict[str, Choice] = {}
    for hypothesis in found:
        text, appended = restore(hypothesis.tokens, piece, line, writer)
        if text:
            choices.setdefault(text, Choice(text, appended, hypothesis))
    nothing = Choice(line.text[piece.start : piece.end], 0, Hypothesis([], 0.0, finished=False))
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


def _joined(line: Line, choices: Sequence[Choice]) -> Translation:
    if not choices:
        return Translation(line.text if line.text.strip() else "", 0.0)
    return Translation(
        "".join(rejoin(line, [choice.text for choice in choices])),
        sum(choice.found.score for choice in choices) / len(choices),
        all(choice.found.finished for choice in choices),
        sum(choice.appended for choice in choices),
    )


def _without_end(tokens: list[int]) -> list[int]:
    return [token for token in tokens if token != END]
