"""Recognising a table's header row by the languages that it names."""

import functools
import re
from collections.abc import Sequence

import babel

from uvmt_jax.errors import UserError

ROLES = [("source", "target"), ("src", "tgt"), ("src", "trg"), ("original", "translation")]


def header_columns(cells: Sequence[str], languages: Sequence[str], name: str) -> list[int] | None:
    """The column of each language if `cells` are a header, whatever their order.

    >>> header_columns(["id", "Español", "English"], ["en", "es"], "pairs.tsv")
    [2, 1]
    """
    labels = [
        re.sub(r"\(.*\)", "", cell).strip(' "').casefold().replace("_", "-") for cell in cells
    ]
    for roles in ROLES:
        if len(languages) == 2 and set(roles) <= set(labels):
            return [labels.index(role) for role in roles]
    columns: list[int] = []
    for language in languages:
        names = _names(language, tuple(languages))
        columns += [i for i, label in enumerate(labels) if label in names and i not in columns][:1]
    if len(columns) == len(languages):
        return columns
    english = babel.Locale("en").languages
    known = {*english, *(label.casefold() for label in english.values())}
    if columns and len(known.intersection(labels)) > 1:
        raise UserError(f"{name}: the header {list(cells)} does not name {', '.join(languages)}.")
    return None


@functools.cache
def _names(language: str, languages: tuple[str, ...]) -> set[str]:
    """A language's code, and its name in English and in each language of the corpus."""
    base = language.split("-")[0]
    names = {language, base}
    for code in ("en", *(other.split("-")[0] for other in languages)):
        if babel.localedata.exists(code):
            names.add(babel.Locale(code).languages.get(base, base))
    return {name.casefold() for name in names}
