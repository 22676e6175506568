"""The user's own translations of terms."""

import unicodedata
from collections.abc import Iterable, Mapping

import regex

from uvmt_jax.text.characters import UNSPACED, unaccented
from uvmt_jax.text.lexicon import Lexicon
from uvmt_jax.text.spans import Kind, Span

# A term begins and ends with one of these, so it is never found within a word or a number.
UNIT = regex.compile(rf"\d+(?:[.,:]\d+)+|[{UNSPACED}]|[^\W{UNSPACED}]+|\S")
ACRONYM = 4  # letters at most
Key = tuple[str, ...]


class Glossary:
    """Terms are found in any case, the longest first. Of two entries for a term, the first wins.

    >>> glossary = Glossary({"red": "net", "red social": "network", "C++": "C++"})
    >>> [span.text for span in glossary.find("La Red  Social, las redes, y C++.")]
    ['network', 'C++']
    """

    def __init__(self, terms: Mapping[str, str] | Iterable[tuple[str, str]]) -> None:
        self._exact: dict[str, str] = {}  # for entries that differ in case alone
        self._terms: dict[Key, str] = {}
        self._unaccented: dict[Key, str] = {}
        self._acronyms: set[Key] = set()  # WHO is not who
        for source, target in terms.items() if isinstance(terms, Mapping) else terms:
            source, target = unicodedata.normalize("NFC", source.strip()), " ".join(target.split())
            if source and target:
                key = tuple(map(_folded, UNIT.findall(source)))
                if source.isupper() and len(source) <= ACRONYM and key not in self._terms:
                    self._acronyms.add(key)
                elif not source.isupper():
                    self._acronyms.discard(key)
                self._exact.setdefault(source, target)
                self._terms.setdefault(key, target)
                self._unaccented.setdefault(tuple(map(unaccented, key)), target)
        self._sizes: dict[str, set[int]] = {}  # of the terms that begin with a unit
        for key in (*self._terms, *self._unaccented):
            self._sizes.setdefault(key[0], set()).add(len(key))

    def find(self, text: str, lexicon: Lexicon | None = None) -> list[Span]:
        """A term without its accents counts too, unless `lexicon` has that spelling as a word."""
        units, spans = list(UNIT.finditer(text)), list[Span]()
        keys = [_folded(unit[0]) for unit in units]
        for first, unit in enumerate(units):
            if keys[first] not in self._sizes or (spans and unit.start() < spans[-1].end):
                continue
            for size in sorted(self._sizes[keys[first]], reverse=True):
                key = tuple(keys[first : first + size])
                target = self._terms.get(key)
                if not target and lexicon and not (size == 1 and lexicon.is_common(key[0])):
                    target = self._unaccented.get(key)
                if target and (unit[0].isupper() or key not in self._acronyms):
                    start, end = unit.start(), units[first + len(key) - 1].end()
                    spans.append(
                        Span(start, end, Kind.TERM, self._exact.get(text[start:end], target))
                    )
                    break
        return spans


def _folded(unit: str) -> str:
    return unit.casefold().replace("’", "'")
