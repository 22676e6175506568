"""Where a paragraph's sentences begin and end."""

from collections.abc import Iterator

import regex
import sentencex

from uvmt_jax.text import spans
from uvmt_jax.text.characters import BREAKS, EMOJI, QUOTES, STOPS
from uvmt_jax.text.glossary import Glossary
from uvmt_jax.text.lexicon import Lexicon

# These stay where they are, and the text between them is translated. An emoji that a sentence
# goes on after is a word of that sentence.
AS_A_WORD = rf"(?<=\p{{L}} ?){EMOJI}{{1,9}}+ ?\p{{Ll}}(*SKIP)(*FAIL)"
SEPARATOR = rf"[\t{BREAKS}]|{AS_A_WORD}|{EMOJI}|</?[A-Za-z][^<>]{{0,500}}>"
SEPARATORS = regex.compile(SEPARATOR)
WITH_BRACKETS = regex.compile(rf"{SEPARATOR}|[()\[\]（）]")
INNER_STOP = regex.compile(rf"[{STOPS}][^{STOPS}\p{{L}}]*+\p{{L}}")
BEFORE_A_SENTENCE = regex.compile(rf"(?<![\w.])\p{{L}}{{2,}}+(?=\. +[¿¡{QUOTES}]*\p{{Lu}})")
SHORT_WORD = regex.compile(r"(?r)\b(\w{1,4})\. *")  # before lower case, an abbreviation
ENCLOSING = regex.compile(rf"[{QUOTES}()\[\]]")
OPENING = regex.compile(rf"(?r)(?<=\s)[{QUOTES}(\[]+")


def find_sentences(
    line: str, language: str, lexicon: Lexicon, glossary: Glossary | None, brackets: bool
) -> Iterator[tuple[int, int]]:
    """The start and the end of each. With `brackets`, what they enclose is one of its own."""
    text, start = spans.hidden(line, given_spans(line, glossary, lexicon), "X"), 0
    separators = (WITH_BRACKETS if brackets else SEPARATORS).finditer(text)
    for end, following in [*(found.span() for found in separators), (len(text), len(text))]:
        first = start
        for place in _boundaries(text[first:end], language, lexicon):
            yield start, first + place
            start = first + place
        if start < end:
            yield start, end
        start = following


def given_spans(text: str, glossary: Glossary | None, lexicon: Lexicon) -> list[spans.Span]:
    """Terms, and what is copied verbatim. A term does not count within a link or a field."""
    copied = spans.verbatim(text)
    if not glossary or not (terms := glossary.find(text, lexicon)):
        return copied
    apart: list[spans.Span] = []
    for span in sorted([*terms, *copied], key=lambda span: (span.start, -span.end)):
        if not apart or span.start >= apart[-1].end:
            apart.append(span)
        elif span.end > apart[-1].end and apart[-1].kind == spans.Kind.TERM:
            apart[-1] = span
    return apart


def _boundaries(text: str, language: str, lexicon: Lexicon) -> Iterator[int]:
    if not INNER_STOP.search(text):
        return

    def no_abbreviation(word: regex.Match[str]) -> str:
        return "x" * len(word[0]) if (lexicon.usual(word[0]) or "").islower() else word[0]

    # The splitter keeps a quotation whole, and takes "No." and "mar." for abbreviations.
    plain = ENCLOSING.sub(" ", BEFORE_A_SENTENCE.sub(no_abbreviation, text))
    for found in sentencex.get_sentence_boundaries(language.split("-")[0], plain)[1:]:
        place = found["start_index"]
        short = SHORT_WORD.match(text, 0, place)
        if not (
            short and text[place : place + 1].islower() and not lexicon.is_common(short[1].lower())
        ):
            opening = OPENING.match(text, 0, place)
            yield opening.start() if opening else place
