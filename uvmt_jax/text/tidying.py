"""One sentence as a model's training text would have had it, and the spans in it to copy."""

import regex

from uvmt_jax.text import spans
from uvmt_jax.text.accents import with_accents
from uvmt_jax.text.characters import IS_UNSPACED, QUOTES, STOPS, WORD
from uvmt_jax.text.glossary import Glossary
from uvmt_jax.text.lexicon import Lexicon
from uvmt_jax.text.spans import HIDDEN, Kind, Span
from uvmt_jax.text.vocabulary import Vocabulary

CAPITALISE_NOUNS = {"de", "deu", "ger", "lb", "ltz"}
OPENS = regex.compile(rf"(?<=(?:^|[{STOPS}{QUOTES}:¿¡(])[^\w{HIDDEN}]{{0,8}})")
SYMBOLS = regex.compile(r"[\p{S}\p{Co}\p{Nl}\ufdd0-\ufdee&§%#@*\\]+")
JOINS = regex.compile(r"[ \u00a0\u202f]?|['’\u200c\u200d-]")


def is_shouted(sentence: str) -> bool:
    return sentence.isupper() and sum(map(str.isupper, sentence)) > 1


def tidy(
    sentence: str, language: str, vocabulary: Vocabulary, glossary: Glossary | None
) -> tuple[str, list[Span], bool]:
    """The sentence with each character in its place, its spans, and whether it is in capitals."""
    found, text = list[Span](), sentence
    finders = [spans.verbatim, spans.numbers, lambda text: _symbols(text, vocabulary)]
    if glossary:
        finders.insert(1, lambda text: glossary.find(text, vocabulary.lexicon))
    for find in finders:
        if new := find(text):
            found, text = found + new, spans.hidden(text, new)
    shouted = is_shouted(text)
    text = with_accents(text, vocabulary.lexicon.accents)
    text, names = _words(text, language, vocabulary, shouted)
    return text, _joined(sorted(found + names), sentence), shouted


def _symbols(text: str, vocabulary: Vocabulary) -> list[Span]:
    """Those that the model has hardly seen."""
    return [
        Span(*found.span(), Kind.NUMBER, found[0])
        for found in SYMBOLS.finditer(text)
        if not vocabulary.characters.issuperset(found[0])
    ]


def _words(
    text: str, language: str, vocabulary: Vocabulary, shouted: bool
) -> tuple[str, list[Span]]:
    """Give known words their usual capitals and accents, and find the others that are names."""
    lexicon, words = vocabulary.lexicon, list(WORD.finditer(text))
    titled = len(words) > 3 and all(word[0][0].isupper() for word in words if len(word[0]) > 3)
    careless = shouted or text.islower()
    nouns = language.split("-")[0] in CAPITALISE_NOUNS
    changes, names = [], list[Span]()
    for index, found in enumerate(words):
        word, start = found[0], found.start()
        opens = bool(OPENS.match(text, start))
        usual = lexicon.usual(word)
        follows_a_name = names and JOINS.fullmatch(text, names[-1].end, start)
        begins_a_name = not usual or not usual.islower()
        if foreign := _foreign(word, start, usual, vocabulary):
            names += foreign
        elif word[0].isupper() and not shouted and not (nouns and usual) and follows_a_name:
            names += [Span(*found.span(), Kind.NAME, word)] * (len(word) > 1)
        elif word[0].isupper() and _is_name(
            word, usual, opens or shouted or nouns, titled, lexicon
        ):
            before = words[index - 1]
            if index and begins_a_name and not (shouted or nouns or follows_a_name):
                names += _first_name(before, text[before.end() : start], lexicon)
            names.append(Span(*found.span(), Kind.NAME, word))
        else:
            spelling = _spelling(word, usual, opens, careless, lexicon)
            if spelling != word and len(spelling) == len(word):
                changes.append(Span(*found.span(), Kind.TERM, spelling))
    return spans.replaced(text, changes, (change.text for change in changes)), names


def _is_name(word: str, usual: str | None, any_word: bool, titled: bool, lexicon: Lexicon) -> bool:
    """Of a word with a capital, in a place where `any_word` has one, or only a name."""
    if not usual:
        return not (any_word and lexicon.is_derived(word))
    known = word in lexicon.counts or not usual.islower()
    return not (any_word or titled or known or lexicon.is_common(usual))


def _first_name(word: regex.Match[str], gap: str, lexicon: Lexicon) -> list[Span]:
    """A known name before an unknown one is part of it."""
    is_name = word[0][0].isupper() and (lexicon.usual(word[0]) == word[0] or gap in "'’")
    belongs = is_name and JOINS.fullmatch(gap) and (len(word[0]) > 1 or gap != " ")
    return [Span(*word.span(), Kind.NAME, word[0])] if belongs else []


def _spelling(word: str, usual: str | None, opens: bool, careless: bool, lexicon: Lexicon) -> str:
    if not usual:
        usual = word.lower() if word.isupper() else word
    elif not careless and word in lexicon.counts:
        usual = word
    if opens and lexicon.capitalises and (word[0].isupper() or careless):
        return usual[0].title() + usual[1:]
    return usual


def _foreign(word: str, start: int, usual: str | None, vocabulary: Vocabulary) -> list[Span]:
    """An unknown word with an unseen letter, or the unseen letters of a script without spaces."""
    seen = vocabulary.characters
    if usual or seen.issuperset(word.lower()):
        return []
    unseen = [i for i, letter in enumerate(word) if not {letter, letter.lower()} & seen]
    if IS_UNSPACED(word) or IS_UNSPACED(word[-1]):
        return [Span(start + i, start + i + 1, Kind.NAME, word[i]) for i in unseen]
    return [Span(start, start + len(word), Kind.NAME, word)] if unseen else []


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
