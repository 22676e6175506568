"""Held-out data that shares no sentence with training."""

import hashlib
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
# An apostrophe can be a letter (a glottal stop), and a mark can be a vowel: both count.
IGNORED = regex.compile(r"[^\p{L}\p{M}\p{N}\p{S}'\n]")
QUOTES = regex.compile(r"^\W{0,8}'(.*)'\W{0,8}$")


class HeldOut(NamedTuple):
    """Rows of a validation or test corpus. A repeated language holds a further reference."""

    languages: tuple[str, ...]
    rows: list[tuple[str, ...]]


def sentence_hashes(sentences: Iterable[str]) -> Hashes:
    """64 bits each that ignore case, spacing and punctuation. Models store them: do not change it.

    >>> len(set(sentence_hashes(["¿Dónde  está?", "dónde está", "'Dónde está.'"])))
    1
    >>> len(set(sentence_hashes(["काम", "कम"])))
    2
    """
    text = "".join([sentence.replace("\n", " ") + "\n" for sentence in sentences])
    text = unicodedata.normalize("NFC", text.casefold()).replace("\u2019", "'")
    lines = [QUOTES.sub(r"\1", s) if s.count("'") > 1 else s for s in text.split("\n")[:-1]]
    keys = "\n".join(lines)
    for character in filter(IGNORED.match, set(keys)):
        keys = keys.replace(character, "")
    digests = [
        hashlib.blake2b((key or line).encode(), digest_size=8).digest()
        for key, line in zip(keys.split("\n"), lines, strict=False)
    ]
    return np.frombuffer(b"".join(digests), ">u8").astype(np.uint64)


def hashes_of(sets: list[HeldOut]) -> Hashes:
    return np.unique(sentence_hashes(s for held in sets for row in held.rows for s in row if s))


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
