"""From lines as people write them to pieces that a model can translate."""

import bisect
import dataclasses
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import regex

from uvmt_jax.text import spans
from uvmt_jax.text.accents import with_accents
from uvmt_jax.text.characters import QUOTES, STOPS, WORD, capitalised
from uvmt_jax.text.cutting import cut
from uvmt_jax.text.glossary import Glossary
from uvmt_jax.text.sentences import find_sentences
from uvmt_jax.text.spans import HIDDEN, MARKS, Kind, Span
from uvmt_jax.text.tidying import tidy
from uvmt_jax.text.vocabulary import Vocabulary

PLAIN = regex.compile(
    r"[¿¡]?(\p{Lu}\p{Ll}*+)(?:(?:,? ¿?|['-])(?:\p{Ll}++|(\p{Lu}\p{Ll}*+)))*+[.?!]"
)
FIRST = regex.compile(rf"[\p{{L}}{HIDDEN}¿¡]")
LAST = regex.compile(rf"(?r)[\p{{L}}\p{{M}}{HIDDEN}]'?(?:[ \u00a0\u202f]?[{STOPS}]+)?")
QUOTE = regex.compile(f"[{QUOTES}]")
CLOSING = regex.compile(rf"[{QUOTES}]+[{STOPS}]*|")
# What to show a model that has not seen a sign. Each takes one character's place.
PLAINER = {
    sign: plain
    for signs, plain in {QUOTES: '"', "’‘": "'", "…": ".", "–—": "-", ";": ","}.items()
    for sign in signs
}


class Piece(NamedTuple):
    start: int  # in its line
    end: int
    ids: list[int]
    copies: Mapping[str, Span] = frozendict()  # under their marks
    opens: bool = True  # whether it had a capital, where the language has them
    closes: bool = True  # and a stop
    shouted: bool = False


class Line(NamedTuple):
    """What lies outside the pieces has no words, and goes to the translation as it is."""

    text: str
    pieces: list[Piece]


@dataclasses.dataclass(frozen=True)
class Splitter:
    language: str
    vocabulary: Vocabulary
    longest: int  # tokens of a piece, without the end token
    glossary: Glossary | None = None

    def split(self, lines: Sequence[str]) -> list[Line]:
        lines = [unicodedata.normalize("NFC", "" if line.isspace() else line) for line in lines]
        plain = [line for line in lines if self._is_plain(line)]
        encoded = dict(zip(plain, self.vocabulary.encode(plain), strict=True))
        return [
            Line(line, [Piece(0, len(line), ids)])
            if (ids := encoded.get(line)) and len(ids) <= self.longest
            else Line(line, list(self._pieces(line)))
            for line in lines
        ]

    def _is_plain(self, line: str) -> bool:
        """Whether `_pieces` would leave the line as it is. Most lines are so, and this is quick."""
        lexicon = self.vocabulary.lexicon
        if not (found := PLAIN.fullmatch(line)) or not lexicon.capitalises:
            return False
        first, names = found[1], found.captures(2)
        return (
            (first in lexicon.counts or first.lower() in lexicon.counts)
            and all(map(lexicon.counts.__contains__, names))
            and self.vocabulary.letters.issuperset(line)
            and not line.isupper()
            and with_accents(line, lexicon.accents) == line
            and not (self.glossary and self.glossary.find(line, lexicon))
        )

    def _pieces(self, line: str) -> Iterator[Piece]:
        seen, lexicon = self.vocabulary.characters, self.vocabulary.lexicon
        for start, end in find_sentences(
            line, self.language, lexicon, self.glossary, "(" not in seen
        ):
            sentence = line[start:end]
            text, found, shouted = tidy(sentence, self.language, self.vocabulary, self.glossary)
            text = spans.hidden(text, found)
            signs = PLAINER.keys() & set(text)
            for sign in signs if signs - seen else ():
                text = text.replace(sign, PLAINER[sign])
            starts = [span.start for span in found]
            left, right = _trimmed(text, 0, len(text))
            for part in cut(
                text[left:right], [s - left for s in starts], self.vocabulary, self.longest
            ):
                first, last = _trimmed(text, *(left + place for place in part))
                inside = found[bisect.bisect_left(starts, first) : bisect.bisect_left(starts, last)]
                if WORD.search(text, first, last) or any(s.kind == Kind.TERM for s in inside):
                    piece = self._piece(sentence, text, first, last, inside)
                    yield piece._replace(start=start + first, end=start + last, shouted=shouted)

    def _piece(self, typed: str, text: str, first: int, last: int, inside: list[Span]) -> Piece:
        lexicon, marks = self.vocabulary.lexicon, spans.choose_marks(s.kind for s in inside)
        moved = [s._replace(start=s.start - first, end=s.end - first) for s in inside]
        shown = " ".join(spans.replaced(text[first:last], moved, marks).split())
        if lexicon.capitalises and shown.lstrip('¿¡"')[0] not in MARKS:
            shown = capitalised(shown)
        (ids,) = self.vocabulary.encode([shown])
        return Piece(
            first,
            last,
            ids,
            dict(zip(marks, moved, strict=True)),
            opens=not (
                lexicon.capitalises and typed[first:last].lstrip("¿¡" + QUOTES)[:1].islower()
            ),
            closes=not lexicon.punctuates or shown.rstrip(QUOTES)[-1] in STOPS,
        )


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """Without the bullets, spaces and quotes around it, unless one of the quotes pairs within."""
    first, last = FIRST.search(text, start, end), LAST.search(text, start, end)
    if not first or not last:
        return start, start
    left, right = first.start(), last.end()
    if QUOTE.search(text, left, right):
        left -= left > start and text[left - 1] in QUOTES
        right = CLOSING.match(text, right, end).end()  # type: ignore[union-attr]
    return left, right
