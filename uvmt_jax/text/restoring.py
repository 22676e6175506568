"""From a model's tokens for a piece to text that fits its place in the line."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from uvmt_jax.text.characters import QUOTES, STOPS, UNSPACED, WORD
from uvmt_jax.text.pieces import Line, Piece
from uvmt_jax.text.spans import MARKS
from uvmt_jax.text.vocabulary import Vocabulary

MARK = regex.compile(f"( ?)([{MARKS}])")
# A mark always brings a space, which is wrong after these.
TOUCHES = regex.compile(
    rf"(?<=[¿¡(\[“„/，。、：{UNSPACED}]|\S-|(?:^|\s)[\"'«]|\b\p{{L}}{{1,2}}['’])"
)
FINAL_STOPS = regex.compile(rf"(?r)\s*[{STOPS}]*")
GOES_ON = regex.compile(rf"[\s{QUOTES})]{{0,3}}[{STOPS},;:]|\s+\p{{Ll}}")


class Restored(NamedTuple):
    text: str
    appended: int  # spans that the model did not place


def restore(tokens: Sequence[int], piece: Piece, line: Line, vocabulary: Vocabulary) -> Restored:
    """The source decides on capitals and the final stop, and every span is there once."""
    text = vocabulary.decode_line(tokens)
    if piece.shouted:
        text = text.upper()
    elif not piece.opens:
        text = _uncapitalised(text, vocabulary)
    if not piece.closes:
        keeps_a_question = not GOES_ON.match(line.text, piece.end) and text.endswith(("?", "？"))
        text = text if keeps_a_question else _before_stops(text).lstrip("¿¡") or text
    if not piece.copies and text.isascii():
        return Restored(text, 0)
    missing = [mark for mark in piece.copies if mark not in text]
    if missing:
        body = _before_stops(text)
        text = " ".join([body, *missing]).lstrip() + text[len(body) :]
    waiting = dict(piece.copies)

    def fill(found: regex.Match[str]) -> str:
        if found[2] not in waiting:  # bytes can spell a mark
            return ""
        span, place = waiting.pop(found[2]), found.start()
        before = line.text[piece.start + span.start - 1] if span.start else " "
        as_typed = before == text[place - 1 : place] and not before.isalpha()
        return found[1] * (not (as_typed or TOUCHES.match(text, place))) + span.text

    return Restored(MARK.sub(fill, text), len(missing))


def rejoin(line: Line, texts: Sequence[str]) -> list[str]:
    """The line in parts: what stands before a piece, then its text, and so on to the end."""
    parts, done = list[str](), 0
    for piece, text in zip(line.pieces, texts, strict=True):
        gap = line.text[done : piece.start]
        if parts and not gap and _needs_a_space(parts[-1], text):
            gap = " "
        parts += [gap, text]
        done = piece.end
    return [*parts, line.text[done:]]


def _needs_a_space(before: str, after: str) -> bool:
    """Between pieces that touched, as they do in a script without spaces."""
    return before[-1:].isascii() and not regex.match(f"[{UNSPACED}]", after)


def _before_stops(text: str) -> str:
    return text[: FINAL_STOPS.match(text).start()]  # type: ignore[union-attr]


def _uncapitalised(text: str, vocabulary: Vocabulary) -> str:
    word = WORD.search(text)
    if not word or not (vocabulary.lexicon.usual(word[0]) or "").islower():
        return text
    return text[: word.start()] + word[0].lower() + text[word.end() :]
