"""Word alignments from attention weights.

Tidying and restoring change case, accents, spaces and punctuation, but not the number of letters,
digits and symbols. So their count before a token says which word of the line it belongs to.
"""

import bisect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from uvmt_jax.text.characters import UNSPACED
from uvmt_jax.text.pieces import Line, Piece
from uvmt_jax.text.restoring import rejoin
from uvmt_jax.text.vocabulary import WORD_START, Vocabulary
from uvmt_jax.tokens import PLACEHOLDERS

Link = tuple[int, int]  # a word of the source, and one of the translation
WORDS = regex.compile(rf"[{UNSPACED}][^\s\w]*|[^\s{UNSPACED}]+")
UNCOUNTED = regex.compile(r"[^\p{L}\p{N}\p{S}]+")
BYTE = regex.compile(r"<0x(..)>")


class Output(NamedTuple):
    """The translation of one piece."""

    text: str
    ids: list[int]
    attention: NDArray[np.float32]


def align_words(
    line: Line, outputs: Sequence[Output], reader: Vocabulary, writer: Vocabulary
) -> tuple[Link, ...]:
    parts = rejoin(line, [output.text for output in outputs])
    starts = list(itertools.accumulate(map(len, parts)))[::2]
    typed, written, links = Words(line.text), Words("".join(parts)), set[Link]()
    for piece, start, (_, ids, attention) in zip(line.pieces, starts, outputs, strict=False):
        text = line.text[piece.start : piece.end]
        before = {mark: text[span.start : span.end] for mark, span in piece.copies.items()}
        after = {mark: span.text for mark, span in piece.copies.items()}
        read = list(typed.of_tokens(piece.start, piece.ids, before, reader))
        wrote = list(written.of_tokens(start, ids, after, writer))
        links.update(_links(piece, ids, read, wrote, attention))
    return tuple(sorted(links))


class Words:
    """The words of one line: what spaces separate, or each character of a script without them."""

    def __init__(self, text: str) -> None:
        found = list(WORDS.finditer(text))
        self._text, self._starts = text, [word.start() for word in found]
        self._before = [0, *itertools.accumulate(_size(word[0]) for word in found)]

    def of_tokens(
        self, start: int, ids: Sequence[int], copies: Mapping[str, str], vocabulary: Vocabulary
    ) -> Iterator[range]:
        """The words that each token spells a part of, for tokens that begin at `start`."""
        word = max(bisect.bisect_right(self._starts, start) - 1, 0)
        count = self._before[word] + _size(self._text[self._starts[word] : start])
        for piece in vocabulary.pieces(ids):
            piece = piece.replace(WORD_START, "")
            if byte := BYTE.fullmatch(piece):  # a character's first byte counts for it
                piece = "" if "80" <= byte[1] < "C3" else chr(int(byte[1], 16))
            size = _size(copies.get(piece, piece))
            first, last = (bisect.bisect_right(self._before, n) for n in (count, count + size - 1))
            yield range(first - 1, min(last, len(self._starts))) if size else range(0)
            count += size


def _links(
    piece: Piece,
    tokens: Sequence[int],
    sources: Sequence[range],
    targets: Sequence[range],
    attention: NDArray[np.float32],
) -> Iterator[Link]:
    """A copied span goes with its source, and any other word with the one it attended to most."""
    paid: dict[int, dict[int, float]] = {}
    for token, words, weights in zip(tokens, targets, attention.tolist(), strict=False):
        if token in PLACEHOLDERS:
            theirs = sources[piece.ids.index(token)]
            alike = len(theirs) == len(words)
            yield from (
                zip(theirs, words, strict=True) if alike else itertools.product(theirs, words)
            )
            continue
        for word, (theirs, weight) in itertools.product(words, zip(sources, weights, strict=False)):
            for source in theirs[:1]:
                paid.setdefault(word, {})[source] = paid.get(word, {}).get(source, 0) + weight
    for word, shares in paid.items():
        yield max(shares, key=shares.__getitem__), word


def _size(text: str) -> int:
    return len(UNCOUNTED.sub("", text))
