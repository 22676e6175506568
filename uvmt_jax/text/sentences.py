"""Where a paragraph's sentences begin and end."""

from collections.abc import Iterator

import regex
import sentencex

from uvmt_jax.text import spans
from uvmt_jax.text.characters import BREAKS, QUOTES, STOPS
from uvmt_jax.text.lexicon import Lexicon

EMOJI = r"(?=\p{Emoji_Presentation}|.[\ufe0f\u20e3]|(?![\u00a9-\u2122])\p{Extended_Pictographic})\X"
# These stay where they are, and the text between them is translated.
SEPARATOR = rf"[\t{BREAKS}]|{EMOJI}|</?[A-Za-z][^<>]{{0,500}}>"
SEPARATORS = regex.compile(SEPARATOR)
WITH_BRACKETS = regex.compile(rf"{SEPARATOR}|[()\[\]（）]")
INNER_STOP = regex.compile(rf"[{STOPS}][^{STOPS}\p{{L}}]*+\p{{L}}")
BEFORE_A_SENTENCE = regex.compile(rf"(?<![\w.])\p{{L}}{{2,}}+(?=\. +[¿¡{QUOTES}]*\p{{Lu}})")
ENCLOSING = regex.compile(rf"[{QUOTES}()\[\]]")
OPENING = regex.compile(rf"(?r)(?<=\s)[{QUOTES}(\[]+")


def find_sentences(
    line: str, language: str, lexicon: Lexicon, brackets: bool
) -> Iterator[tuple[int, int]]:
    """The start and the end of each. With `brackets`, what they enclose is one of its own."""
    text, start = spans.hidden(line, spans.verbatim(line), "X"), 0
    separators = (WITH_BRACKETS if brackets else SEPARATORS).finditer(text)
    for end, following in [*(found.span() for found in separators), (len(text), len(text))]:
        first = start
        for place in _boundaries(text[first:end], language, lexicon):
            yield start, first + place
            start = first + place
        if start < end:
            yield start, end
        start = following


def _boundaries(text: str, language: str, lexicon: Lexicon) -> Iterator[int]:
    if not INNER_STOP.search(text):
        return

    def no_abbreviation(word: regex.Match[str]) -> str:
        return "x" * len(word[0]) if (lexicon.usual(word[0]) or "").islower() else word[0]

    # The splitter keeps a quotation whole, and takes "No." and "mar." for abbreviations.
    plain = ENCLOSING.sub(" ", BEFORE_A_SENTENCE.sub(no_abbreviation, text))
    for found in sentencex.get_sentence_boundaries(language.split("-")[0], plain)[1:]:
        opening = OPENING.match(text, 0, found["start_index"])
        yield opening.start() if opening else found["start_index"]
