"""One sentence as a model's training text would have had it, and the spans in it to copy."""

import functools
from typing import NamedTuple

import regex

from uvmt_jax.text import spans
from uvmt_jax.text.accents import with_accents
from uvmt_jax.text.characters import EMOJI, IS_UNSPACED, QUOTES, STOPS, WORD
from uvmt_jax.text.glossary import Glossary
from uvmt_jax.text.lexicon import Lexicon
from uvmt_jax.text.sentences import given_spans
from uvmt_jax.text.spans import HIDDEN, Kind, Span
from uvmt_jax.text.vocabulary import Vocabulary

CAPITALISE_NOUNS = {"de", "deu", "ger", "lb", "ltz"}
OPENS = regex.compile(rf"(?<=(?:^|[{STOPS}{QUOTES}:¿¡(])[^\w{HIDDEN}]{{0,8}})")
SYMBOLS = regex.compile(
    rf"(?:\b\p{{Lu}}(?=[+#]))?(?:{EMOJI}|[\p{{S}}\p{{Co}}\p{{Nl}}\ufdd0-\ufdee&§%#@*\\])+"
)
JOINS = regex.compile(r"[ \u00a0\u202f]?|['’\u200c\u200d-]")


class Style(NamedTuple):
    """What the capitals of a sentence mean."""

    shouted: bool
    titled: bool
    careless: bool  # it has nothing else, or none
    nouns: bool

    @classmethod
    def of(cls, text: str, language: str, lexicon: Lexicon) -> Style:
        words = WORD.findall(text)
        shouted = text.isupper() and sum(map(len, words)) > 1
        raised = sum(word.istitle() and lexicon.is_common(word.lower()) for word in words[1:])
        titled = raised > 1 and all(word[0].isupper() for word in words if len(word) > 3)
        nouns = language.split("-")[0] in CAPITALISE_NOUNS
        return cls(shouted, titled, shouted or text.islower(), nouns)


def tidy(
    sentence: str, language: str, vocabulary: Vocabulary, glossary: Glossary | None
) -> tuple[str, list[Span], bool]:
    """The sentence with each character in its place, its spans, and whether it is in capitals."""
    found, text = list[Span](), sentence
    given = functools.partial(given_spans, glossary=glossary, lexicon=vocabulary.lexicon)
    for find in (given, spans.numbers, functools.partial(_symbols, vocabulary=vocabulary)):
        if new := find(text):
            found, text = found + new, spans.hidden(text, new)
    style = Style.of(text, language, vocabulary.lexicon)
    text = with_accents(text, vocabulary.lexicon.accents)
    text, names = _words(text, style, vocabulary)
    return text, _joined(sorted(found + names), sentence), style.shouted


def _symbols(text: str, vocabulary: Vocabulary) -> list[Span]:
    """Those that the model has hardly seen."""
    return [
        Span(*found.span(), Kind.NUMBER, found[0])
        for found in SYMBOLS.finditer(text)
        if not vocabulary.characters.issuperset(found[0])
    ]


def _words(text: str, style: Style, vocabulary: Vocabulary) -> tuple[str, list[Span]]:
    """Give known words their usual capitals, and find the others that are names."""
    lexicon, changes, names = vocabulary.lexicon, list[Span](), list[Span]()
    before = None
    for found in WORD.finditer(text):
        word = found[0]
        if before and word.islower() and word in lexicon.counts and not style.careless:
            before = found
            continue  # as most are
        opens = bool(OPENS.match(text, found.start()))
        as_name = Span(*found.span(), Kind.NAME, word)
        joins = bool(names and JOINS.fullmatch(text, names[-1].end, found.start()))
        if foreign := _foreign(as_name, vocabulary):
            names += foreign
        elif word[0].isupper() and _is_name(found, opens, joins, style, lexicon):
            if before and not (joins or style.shouted or style.nouns):
                names += _first_name(before, text[before.end() : found.start()], lexicon)
            names.append(as_name)
        elif len(spelling := _spelling(word, opens, style, lexicon)) == len(word):
            changes.append(as_name._replace(text=spelling))
        before = found
    return spans.replaced(text, changes, (change.text for change in changes)), names


def _is_name(
    found: regex.Match[str], opens: bool, joins: bool, style: Style, lexicon: Lexicon
) -> bool:
    """Of a word with a capital, which `opens` its sentence or `joins` a name before it."""
    word, usual = found[0], lexicon.usual(found[0])
    if style.shouted or style.nouns:  # a capital says nothing
        return not usual and (joins or not lexicon.is_derived(word))
    if usual and lexicon.is_common(usual) and (style.titled or (word[3:] and word.isupper())):
        return False
    if joins:
        return len(word) > 1
    if usual:  # such as Rosa. To leave a word untranslated is the smaller fault.
        return not opens and usual.islower() and word not in lexicon.counts
    like_a_verb = opens and not lexicon.may_follow_a_name(found.string, found.end())
    return not (like_a_verb and lexicon.is_derived(word))


def _first_name(word: regex.Match[str], gap: str, lexicon: Lexicon) -> list[Span]:
    """A known name before an unknown one is part of it."""
    is_name = word[0][0].isupper() and (word[0] in lexicon.counts or gap in "'’")
    belongs = is_name and JOINS.fullmatch(gap) and (len(word[0]) > 1 or gap != " ")
    return [Span(*word.span(), Kind.NAME, word[0])] if belongs else []


def _spelling(word: str, opens: bool, style: Style, lexicon: Lexicon) -> str:
    usual = lexicon.usual(word)
    if not usual:
        usual = word.lower() if word.isupper() else word
    elif not style.careless and word in lexicon.counts:
        usual = word
    if opens and lexicon.capitalises and (word[0].isupper() or style.careless):
        return usual[0].title() + usual[1:]
    return usual


def _foreign(span: Span, vocabulary: Vocabulary) -> list[Span]:
    """An unknown word with an unseen letter, or the unseen letters of a script without spaces."""
    word, start, seen = span.text, span.start, vocabulary.characters
    if vocabulary.lexicon.usual(word) or seen.issuperset(word.lower()):
        return []
    unseen = [i for i, letter in enumerate(word) if not {letter, letter.lower()} & seen]
    if IS_UNSPACED(word) or IS_UNSPACED(word[-1]):
        return [Span(start + i, start + i + 1, Kind.NAME, word[i]) for i in unseen]
    return [span] if unseen else []


def _joined(found: list[Span], sentence: str) -> list[Span]:
    """Neighbours are one span, so that `Ingrid Okonkwo` and `10² m³` stay together."""
    joined: list[Span] = []
    for span in found:
        last = joined[-1] if joined else span
        if (
            last is not span
            and Kind.TERM not in (last.kind, span.kind)
            and JOINS.fullmatch(gap := sentence[last.end : span.start])
            and (last.kind == span.kind or not gap.isspace())
        ):
            joined[-1] = last._replace(end=span.end)
        else:
            joined.append(span)
    return [
        s if s.kind == Kind.TERM else s._replace(text=sentence[s.start : s.end]) for s in joined
    ]
