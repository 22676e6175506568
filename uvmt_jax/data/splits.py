"""Held-out data that shares no sentence with training."""

import hashlib
import unicodedata
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
# An apostrophe can be a letter (a glottal stop), and a mark can be a vowel: both count.
IGNORED = regex.compile(r"[^\p{L}\p{M}\p{N}\p{S}']+")
QUOTES = regex.compile(r"^\W*'(.*)'\W*$")


class HeldOut(NamedTuple):
    """Rows of a validation or test corpus. A repeated language holds a further reference."""

    languages: tuple[str, ...]
    rows: list[tuple[str, ...]]


def sentence_hash(sentence: str) -> int:
    """64 bits that ignore case, spacing and punctuation. Stored with models: do not change it.

    >>> sentence_hash("¿Dónde  está?") == sentence_hash("dónde está")
    True
    >>> sentence_hash("काम") == sentence_hash("कम")
    False
    """
    text = unicodedata.normalize("NFC", sentence.casefold()).replace("\u2019", "'")
    if "'" in text:
        text = QUOTES.sub(r"\1", text)
    key = IGNORED.sub("", text.replace(" ", "")) or text  # each match costs more than a replace
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest())


def hashes_of(sets: list[HeldOut]) -> Hashes:
    sentences = (sentence for held in sets for row in held.rows for sentence in row if sentence)
    return np.unique(np.fromiter(map(sentence_hash, sentences), np.uint64))


def shares_sentence(rows: Hashes, held_out: Hashes) -> NDArray[np.bool_]:
    """For `[rows, languages]` hashes, whether any of a row's sentences is held out."""
    return np.asarray(np.isin(rows, held_out).any(axis=1))


def choose(rows: Hashes, size: int, taken: Hashes) -> NDArray[np.intp]:
    """Up to `size` distinct rows, a twentieth at most, that share no sentence with `taken`.

    They are those with the lowest hashes, so neither a seed nor the file's order matters.
    """
    free = np.flatnonzero(~shares_sentence(rows, taken))
    _, lowest_first = np.unique(rows[free].sum(axis=1), return_index=True)
    return free[lowest_first[: min(size, len(rows) // 20)]]
