"""Text in, text out."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import MAX_BEAM, Precision
from uvmt_jax.data.vocabulary import WORD_START, Vocabulary
from uvmt_jax.errors import UserError
from uvmt_jax.languages import Direction, find_direction
from uvmt_jax.models.universal import ROLES
from uvmt_jax.models.weights import Params, Parts, pad
from uvmt_jax.runs.model import Description, open_model
from uvmt_jax.tokens import END, PAD
from uvmt_jax.translation import batching, decoding

Found = tuple[list[list[int]], list[float], list[bool]]  # one sentence's `Hypotheses`, as lists


@dataclasses.dataclass(frozen=True)
class Translation:
    text: str
    score: float  # the log-probability over the length penalty
    finished: bool = True  # false where the length limit came before the end token
    tokens: tuple[int, ...] = dataclasses.field(default=(), repr=False)


class Alignment(NamedTuple):
    source: list[str]  # pieces
    target: list[str]
    weights: NDArray[np.float32]  # [target, source]; each row sums to 1


class Translator:
    """A trained model, ready to translate in each of its `directions`."""

    def __init__(
        self, description: Description, weights: Parts[Params], precision: Precision | None = None
    ) -> None:
        self.description = description
        self.directions = description.directions
        self.languages = tuple(description.vocabularies)
        self._model = description.model(precision)
        size = self._model.vocabulary
        narrowed = decoding.narrowed(pad(weights, size), self._model.dtype)
        self._weights_on = functools.cache(functools.partial(jax.device_put, narrowed))
        self._can_emit = {
            language: np.pad(vocabulary.can_emit(), (0, size - len(vocabulary)))
            for language, vocabulary in description.vocabularies.items()
        }

    @classmethod
    def load(cls, path: str | Path, precision: Precision | None = None) -> "Translator":
        """Open a run folder, with its best weights, or an exported model. It writes nothing."""
        return cls(*open_model(path), precision)

    def translate(
        self, sentences: Iterable[str], source: str, target: str, beam: int | None = None
    ) -> list[str]:
        """One line of text for each sentence. A `beam` of 1 is greedy search."""
        return [best.text for best, *_ in self.nbest(sentences, source, target, 1, beam)]

    def nbest(
        self, sentences: Iterable[str], source: str, target: str, n: int, beam: int | None = None
    ) -> list[list[Translation]]:
        """For each sentence, up to `n` translations that differ as text, the best first."""
        if isinstance(sentences, str):
            raise UserError("Give a list of sentences, not one string: translate([text], ...).")
        direction = find_direction(source, target, self.directions)
        beam = max(self.description.config.search.beam, n) if beam is None else beam
        if not 1 <= n <= beam <= MAX_BEAM:
            raise UserError(f"Need 1 <= nbest <= beam <= {MAX_BEAM}; got nbest {n}, beam {beam}.")
        texts = [sentence.strip() for sentence in sentences]
        reader, writer = (self.description.vocabularies[language] for language in direction)
        longest = self.description.config.data.max_length - 1
        parts = [
            _cut(ids, reader, longest) if any(map(str.isalpha, text)) else []
            for text, ids in zip(texts, reader.encode(texts), strict=True)
        ]
        found = iter(self._search([part for line in parts for part in line], direction, n, beam))
        return [
            _join([_distinct(next(found), writer, n) for _ in line], text)
            for text, line in zip(texts, parts, strict=True)
        ]

    def align(self, sentence: str, source: str, target: str, beam: int | None = None) -> Alignment:
        """Translate one sentence, and give the attention that each output piece paid."""
        direction = find_direction(source, target, self.directions)
        reader, writer = (self.description.vocabularies[language] for language in direction)
        ids = [*reader.encode([sentence.strip()])[0], END]
        longest = self.description.config.data.max_length
        if not any(map(str.isalpha, sentence)) or len(ids) > longest:
            raise UserError(f"A heat map needs a sentence of words, of {longest} tokens at most.")
        output = self.nbest([sentence], source, target, 1, beam)[0][0].tokens or (END,)
        weights = decoding.attention_weights(
            self._model,
            self._in_play(direction, jax.local_devices()[0]),
            np.array(ids),
            np.array(output),
        )
        return Alignment(reader.pieces(ids), writer.pieces(output), np.asarray(weights))

    def _in_play(self, direction: Direction, device: Any) -> Parts[Params]:
        return self._weights_on(device).select(dict(zip(ROLES, direction, strict=True)))  # type: ignore[no-any-return]

    def _search(
        self, sources: list[list[int]], direction: Direction, n: int, beam: int
    ) -> list[Found]:
        """The raw hypotheses of each source, in order."""
        devices, config = jax.local_devices(), self.description.config
        ratios = self.description.length_ratios
        highest = max(ratios.values())  # sizes the output, so that directions share their programs

        def run(batch: batching.Batch, device: Any) -> list[Any]:
            limits = batching.output_limit((batch.tokens != PAD).sum(axis=1), ratios[direction])
            found = decoding.search(
                self._model,
                self._in_play(direction, device),
                self._can_emit[direction.target],
                batch.tokens,
                limits,
                config.search.length_penalty,
                wanted=1 if n == 1 else 2 * beam,  # several may spell the same text
                beam=beam,
                length=int(batching.output_limit(batch.tokens.shape[1], highest)),
            )
            return [np.asarray(x)[:, : 1 if n == 1 else None].tolist() for x in found]

        results: list[Any] = [None] * len(sources)
        batches = batching.batches(sources, config.data.max_length, len(devices))
        for batch, found in zip(batches, batching.overlapped(run, batches, devices), strict=True):
            for index, *hypotheses in zip(batch.indices, *found, strict=False):
                results[index] = tuple(hypotheses)
        return results


def _cut(ids: list[int], vocabulary: Vocabulary, longest: int) -> list[list[int]]:
    """Parts no longer than training's sentences: cut after a sentence, a clause or else a word."""
    if len(ids) <= longest:
        return [ids]
    pieces, parts, start = vocabulary.pieces(ids), [], 0
    while left := len(ids) - start:
        even = start + math.ceil(left / math.ceil(left / longest))
        reach = range(start + 1, min(start + longest + 1, len(ids)))
        words = [i for i in reach if pieces[i].startswith(WORD_START)]
        ends = [i for i in words if pieces[i - 1].endswith(tuple(".!?"))][:1]
        if not ends and left > longest:
            late = [i for i in words if (start + even) / 2 < i <= even]
            ends = [i for i in late if pieces[i - 1].endswith(tuple(";:,"))] or late
        end = max(ends, default=even)
        parts.append(ids[start:end])
        start = end
    return parts


def _distinct(found: Found, vocabulary: Vocabulary, n: int) -> list[Translation]:
    translations: dict[str, Translation] = {}
    for row, score, finished in zip(*found, strict=True):
        tokens = tuple(row[: row.index(PAD)] if PAD in row else row)
        if score > decoding.IMPOSSIBLE and (text := vocabulary.decode_line(tokens)):
            translations.setdefault(text, Translation(text, score, finished, tokens))
    return list(translations.values())[:n]


def _join(parts: Sequence[list[Translation]], source: str) -> list[Translation]:
    """A line's translations from those of its parts."""
    if not parts or not all(parts):  # nothing to translate, or nothing came of it
        return [Translation(" ".join(source.splitlines()), 0.0, finished=not parts)]
    if len(parts) == 1:
        return parts[0]
    return [
        Translation(
            " ".join(part.text for part in ranked),
            sum(part.score for part in ranked) / len(ranked),
            all(part.finished for part in ranked),
            tuple(token for part in ranked for token in part.tokens),
        )
        for ranked in zip(*parts, strict=False)
    ]
