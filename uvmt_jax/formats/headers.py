"""Which row of a table is its header, and which of its columns hold the languages."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from uvmt_jax.config import Corpus
from uvmt_jax.errors import UserError, nearest
from uvmt_jax.formats.labels import ROLES, SOURCE, TARGET, match_languages, meaning, words_of

Cells = Sequence[str]
Numbered = tuple[int, Cells]  # a line's number, and the row that begins there
TITLES = 8  # rows that may stand above a header
NOT_TEXT = re.compile(r"\s*(\S*\d\S*|[\W\d_]*)\s*")  # a row's number, a key or a date
NAME_THEM = "Name them with --languages, as in --languages=en,es."


class Table(NamedTuple):
    languages: tuple[str, ...]
    rows: Iterator[Numbered]  # with a cell for each language


class Layout(NamedTuple):
    header: int | None  # its index among the rows
    languages: tuple[str, ...]
    columns: list[int]


def find_layout(head: Sequence[Cells], corpus: Corpus, name: str) -> Layout:
    """From the first rows of a table that are not blank."""
    for index, cells in enumerate(head[: TITLES + 1]):
        labels = _labels(cells, head[index + 1 :], corpus.languages)
        if found := _as_header(cells, labels, head[index + 1 :], corpus, name):
            return Layout(index, *found)
        named = {label for label in labels if label and label not in (SOURCE, TARGET)}
        is_top = all(sum(map(bool, above)) < 2 for above in head[:index])
        if len(named) > 1 and is_top and not corpus.columns and not _are_words(cells, labels):
            asked = ", ".join(corpus.languages)
            raise UserError(f"{name}: the header {list(cells)} does not name {asked}.")
    if by_name := [column for column in corpus.columns if not column.isdecimal()]:
        widest = max(head[: TITLES + 1], key=len, default=())
        missing = min(by_name, key=lambda c: c.casefold() in map(str.casefold, widest))
        raise UserError(f"{name} has no column {missing!r}. {nearest(missing, widest)}")
    if not corpus.languages:
        raise UserError(f"{name} has no header that names its languages. {NAME_THEM}")
    columns = _numbered(corpus.columns, name) or _text_columns(head, corpus.languages, name)
    return Layout(None, corpus.languages, columns)


def names_languages(head: Sequence[Cells], corpus: Corpus) -> bool:
    try:
        return find_layout(head, corpus, "").header is not None
    except UserError:
        return False


def _labels(cells: Cells, below: Sequence[Cells], asked: tuple[str, ...]) -> list[str | None]:
    """Over a column of numbers, `id` is not Indonesian, nor `No` Norwegian."""
    labels = [meaning(cell, asked) for cell in cells]
    return [
        None if label and label not in asked and _holds_no_text(below, column) else label
        for column, label in enumerate(labels)
    ]


def _are_words(cells: Cells, labels: Sequence[str | None]) -> bool:
    """`He` and `El` are likelier words than Hebrew and Greek."""
    return any(len(c) < 4 and c.istitle() for c in itertools.compress(cells, labels))


def _as_header(
    cells: Cells, labels: list[str | None], below: Sequence[Cells], corpus: Corpus, name: str
) -> tuple[tuple[str, ...], list[int]] | None:
    languages = corpus.languages
    if corpus.columns:
        return _chosen(cells, labels, corpus, name)
    if roles := [labels.index(role) for role in (SOURCE, TARGET) if role in labels]:
        for column, cell in enumerate(cells):  # as in sourceLang,targetLang,source,target
            role, *rest = words_of(cell) or [""]
            if rest in (["lang"], ["language"]) and ROLES.get(role) in labels:
                codes = {row[column] for row in below if column < len(row) and row[column]}
                if len(codes) > 1:
                    raise UserError(f"{name}: {cell} must be the same in every row.")
                labels[labels.index(ROLES[role])] = (
                    meaning(codes.pop(), languages) if codes else None
                )
    if not languages:
        named = (label for label in labels if label and label not in (SOURCE, TARGET))
        languages = () if _are_words(cells, labels) else tuple(named)
    columns = match_languages(languages, labels)
    if len(set(languages)) > 1 and None not in columns:
        return languages, [column for column in columns if column is not None]
    if len(corpus.languages) == 2 and roles:
        others = [column for column in columns if column is not None]
        if SOURCE in labels and TARGET in labels:
            return languages, roles
        if len(others) == 1:  # as in English,Translation
            return languages, [roles[0] if column is None else column for column in columns]
    return None


def _chosen(
    cells: Cells, labels: list[str | None], corpus: Corpus, name: str
) -> tuple[tuple[str, ...], list[int]] | None:
    """The row is a header if it has the columns that the user named, or names their languages."""
    headings = [cell.strip().casefold() for cell in cells]
    by_name = [column.casefold() for column in corpus.columns if not column.isdecimal()]
    if not set(by_name) <= set(headings):
        return None
    columns = [
        _numbered([column], name)[0] if column.isdecimal() else headings.index(column.casefold())
        for column in corpus.columns
    ]
    found = [labels[column] if column < len(labels) else None for column in columns]
    if not by_name and not (all(found) and len(set(found)) > 1):
        return None
    named = tuple(label for label in found if label and label not in (SOURCE, TARGET))
    if len(named) < len(columns):
        if not corpus.languages:
            raise UserError(
                f"{name}: its header does not name those columns' languages. {NAME_THEM}"
            )
        return corpus.languages, columns
    places = match_languages(corpus.languages or named, named)
    if places != list(range(len(columns))):
        raise UserError(
            f"{name}: its header calls the chosen columns {', '.join(named)}, "
            f"not {', '.join(corpus.languages)}."
        )
    return corpus.languages or named, columns


def _numbered(columns: Sequence[str], name: str) -> list[int]:
    if any(not 0 < int(column) <= 2**14 for column in columns):
        raise UserError(f"{name}: columns are numbered from 1 to {2**14:,}.")
    return [int(column) - 1 for column in columns]


def _text_columns(head: Sequence[Cells], languages: Sequence[str], name: str) -> list[int]:
    """The first ones, past a margin and any that number the rows."""
    width = max(len(languages), *map(len, head), 0)
    filled = [c for c in range(width) if any(c < len(row) and row[c].strip() for row in head)]
    margin = min(filled[0], width - len(languages)) if filled else 0
    numbers = [column for column in filled if _holds_no_text(head[1:], column, least=2)]
    columns = [column for column in range(margin, width) if column not in numbers]
    if len(columns) < len(languages):
        raise UserError(
            f"{name}: column {numbers[0] + 1} holds numbers, not sentences, and too few are left "
            f"for {', '.join(languages)}. To read it all the same, give --columns."
        )
    return columns[: len(languages)]


def _holds_no_text(rows: Sequence[Cells], column: int, least: int = 1) -> bool:
    cells = [row[column] for row in rows if column < len(row) and row[column].strip()]
    return len(cells) >= least and all(len(c) < 80 and NOT_TEXT.fullmatch(c) for c in cells)
