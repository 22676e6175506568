"""Putting the same placeholder for the same thing on both sides of a pair."""

import random
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from uvmt_jax.data.dictionary import Dictionary
from uvmt_jax.text import spans
from uvmt_jax.text.spans import MARKS, Kind, Span
from uvmt_jax.text.vocabulary import Vocabulary

Pair = dict[str, str]  # a sentence in each of two languages
Link = tuple[Span, Span]  # the same thing on both sides
ANY_KIND = 0.15  # of the terms take a mark of any kind, so that each is copied wherever it stands


class Masker(NamedTuple):
    vocabularies: Mapping[str, Vocabulary]
    dictionary: Dictionary

    def mask(self, pair: Pair, chance: random.Random, words: bool) -> Pair:
        """Put placeholders for the numbers that both sides have, and for some of their `words`."""
        links = shared_numbers(pair)
        if words:
            taken = [sorted(link[side] for link in links) for side in (0, 1)]
            rest = dict(
                zip(pair, map(spans.hidden, pair.values(), taken, strict=True), strict=True)
            )
            found, share = self._shared_words(rest, chance), chance.random()
            chance.shuffle(found)
            links += found[:1] + [link for link in found[1:] if chance.random() < share]
        return masked(pair, links, chance.sample(MARKS, len(MARKS)))

    def _shared_words(self, pair: Pair, chance: random.Random) -> list[Link]:
        """Those that stand once on each side, and are spelt alike or mean the same."""
        sides: list[dict[int | str, Span | None]] = []
        for language, sentence in pair.items():
            vocabulary, side = self.vocabularies[language], {}
            for start, word in vocabulary.find_words(sentence):
                usual = vocabulary.lexicon.usual(word) or word
                meaning = self.dictionary[language].get(word.lower(), word)
                span = Span(
                    start, start + len(word), Kind.TERM if usual.islower() else Kind.NAME, word
                )
                if meaning is not word or (span.kind == Kind.NAME and len(word) > 1):
                    side[meaning] = None if meaning in side else span
            sides.append(side)
        links = []
        for meaning, first in sides[0].items():
            if first and (second := sides[1].get(meaning)):
                kind = max(first.kind, second.kind)  # a name only where both sides take it for one
                kind = Kind(chance.randrange(len(Kind))) if chance.random() < ANY_KIND else kind
                links.append((first._replace(kind=kind), second))
        return links


def shared_numbers(pair: Pair) -> list[Link]:
    """Those with the same digits on both sides, whatever their separators."""
    sides = list(map(spans.numbers, pair.values()))
    first, second = sides[0], sides[-1]  # monolingual text shares all with itself
    waiting: dict[str, list[Span]] = {}
    for span in reversed(second):
        waiting.setdefault(_digits(span), []).append(span)
    return [(span, waiting[_digits(span)].pop()) for span in first if waiting.get(_digits(span))]


def masked(pair: Pair, links: list[Link], free: Sequence[str] = MARKS) -> Pair:
    links = links[: len(free)]
    marks = spans.choose_marks((first.kind for first, _ in links), free)
    result = {}
    for side, (language, sentence) in enumerate(pair.items()):
        ordered = sorted(zip((link[side] for link in links), marks, strict=True))
        result[language] = spans.replaced(
            sentence, [s for s, _ in ordered], (m for _, m in ordered)
        )
    return result


def _digits(span: Span) -> str:
    return "".join(filter(str.isalnum, span.text))
