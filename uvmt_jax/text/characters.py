"""Classes of characters that several parts of text handling must agree on."""

import functools
import unicodedata

import regex

# Scripts that are written without spaces between words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
BREAKS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"  # all that `str.splitlines` knows
STOPS = ".?!…。？！।؟۔"  # end a sentence
PAUSES = ",;:，；：、،"  # end a clause
QUOTES = '"“”„«»‹›「」'  # but no apostrophe, which can be a letter
EMOJI = (
    r"(?:\p{RI}{1,2}|(?=\p{Emoji_Presentation}|.[\ufe0f\u20e3]"
    r"|(?![\u00a9-\u2122])\p{Extended_Pictographic})\X)"
)

WORD = regex.compile(r"(\p{L}[\p{L}\p{M}]*)")
IS_UNSPACED = regex.compile(rf"[{UNSPACED}]").match
LINE_BREAK = regex.compile(f"[{BREAKS}]")
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])[\u0300-\u036f]+")


@functools.lru_cache(maxsize=2**12)
def _bare(character: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", character))
    return bare if len(bare) == 1 else character


def unaccented(text: str) -> str:
    """NFC text as a plain keyboard types it. The vowel signs of other scripts are no accents.

    >>> unaccented("¿Dónde está? काम")
    '¿Donde esta? काम'
    """
    return text if text.isascii() else "".join(map(_bare, text))


def capitalised(text: str) -> str:
    """With its first letter a capital, and no other changed.

    >>> capitalised("¿dónde está Tom?")
    '¿Dónde está Tom?'
    """
    return WORD.sub(lambda word: word[0][0].title() + word[0][1:], text, count=1)
