"""The language that a column's heading, a tag or a file's name stands for."""

import functools
import re
from collections.abc import Iterable, Sequence

import babel
import babel.core
import babel.localedata

from uvmt_jax.languages import canonical
from uvmt_jax.text.characters import unaccented

SOURCE, TARGET = "<source>", "<target>"
ROLES = {
    **dict.fromkeys(("source", "src", "original", "input"), SOURCE),
    **dict.fromkeys(("target", "tgt", "trg", "translation", "translated", "output"), TARGET),
}
FILLERS = {"text", "txt", "sentence", "sentences", "segment", "string", "term", "phrase", "word"}
NAMED_IN = ("ja", "zh", "ru", "it", "pt", "de", "fr", "es", "en")  # beside the corpus's languages
CODE = re.compile(r"([a-z]{2,3})(?: [a-z]{4})?(?: (?:[a-z]{2}|\d{3}))?")


def words_of(label: str) -> list[str]:
    """
    >>> words_of("sourceString"), words_of(" Text (en_US)")
    (['source', 'string'], ['text', 'en', 'us'])
    """
    return re.findall(r"[^\s_()\[\]:.\"*#/-]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).lower())


@functools.lru_cache(maxsize=1024)
def meaning(label: str, asked: tuple[str, ...] = ()) -> str | None:
    """A language's code, or else `SOURCE` or `TARGET`.

    >>> [meaning(s) for s in ("EN", "Spanish (Mexico)", "text_es_LA", "spa", "Target", "He is")]
    ['en', 'es-MX', 'es-LA', 'es', '<target>', None]
    """
    if len(label) > 60 or label.rstrip().endswith((".", "?", "!")):
        return None
    words = [word for word in words_of(label) if word not in FILLERS]
    rest = " ".join(word for word in words if word not in ROLES)
    if not rest:
        return ROLES[words[0]] if words else None
    if as_asked := [code for code in asked if words_of(code) == rest.split()]:
        return as_asked[0]
    code = CODE.fullmatch(rest)
    if code and (" " not in rest or re.search("[-_]", label)) and _is_language(_usual(code[1])):
        return canonical("-".join([_usual(code[1]), *rest.split()[1:]]))
    names, words = _names(asked), unaccented(rest).split()
    if (named := names.get(" ".join(words))) or len(words) > 4:
        return named
    # As in "Spanish (Mexico)" and "Texto en español".
    found = {names[word] for word in words if len(word) > 3 and word in names}
    if len(found) != 1 or not ("(" in label or find_language(next(iter(found)), asked) is not None):
        return None
    variety = _varieties().get(" ".join(word for word in words if word not in names))
    return "-".join([*found, *filter(None, [variety])])


def find_language(
    language: str, among: Sequence[str | None], taken: Iterable[int] = ()
) -> int | None:
    """Where it stands, or else a variety of it, or the language that it is a variety of.

    >>> [find_language(code, ["es-LA", "zh-Hans", "es"]) for code in ("spa", "zh", "zh-Hant")]
    [2, 1, None]
    """
    wanted, taken = _parts(language), set(taken)
    free = {index: _parts(code) for index, code in enumerate(among) if code and index not in taken}
    near = [
        (among[index] != language, parts != wanted, index)
        for index, parts in free.items()
        if all(a == b for a, b in zip(parts, wanted, strict=False))
    ]
    return min(near)[2] if near else None


def match_languages(languages: Sequence[str], among: Sequence[str | None]) -> list[int | None]:
    """A place of its own for each language. A repeated one takes the next that fits."""
    places: list[int | None] = [None] * len(languages)
    for index in sorted(range(len(languages)), key=lambda i: languages[i] not in among):
        places[index] = find_language(languages[index], among, (p for p in places if p is not None))
    return places


def _parts(code: str) -> list[str]:
    language, *tags = code.split("-")
    return [_usual(language), *tags]


def _usual(code: str) -> str:
    """The two-letter code for one of three letters."""
    aliases = babel.core.get_global("language_aliases")
    return aliases.get(code, code).split("_")[0] if len(code) == 3 else code


def _is_language(code: str) -> bool:
    return code in _locale("en").languages


@functools.cache
def _locale(code: str) -> babel.Locale:
    return babel.Locale(code)


@functools.cache
def _varieties() -> dict[str, str]:
    named = {**_locale("en").territories, **_locale("en").scripts}
    return {name.lower(): code for code, name in named.items()} | {"us": "US", "uk": "GB"}


@functools.cache
def _names(asked: tuple[str, ...]) -> dict[str, str]:
    own = filter(babel.localedata.exists, (_parts(code)[0] for code in asked))
    names = {"mandarin": "zh", "farsi": "fa", "castellano": "es"}
    for locale in (*own, *NAMED_IN):
        for code, name in _locale(locale).languages.items():
            names[unaccented(" ".join(words_of(name)))] = code.replace("_", "-")
    return names
