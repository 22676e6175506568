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
Found = tuple[tuple[str, ...], list[int]]  # the languages, and the column of each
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
    fixed: dict[int, str]  # columns that name the others' languages, and what they must hold


def find_layout(head: Sequence[Cells], corpus: Corpus, name: str) -> Layout:
    """From the first rows of a table that are not blank."""
    for index, cells in enumerate(head[: TITLES + 1]):
        below, labels = head[index + 1 :], _labels(cells, head[index + 1 :], corpus.languages)
        fixed = _apply_language_columns(cells, labels, below, corpus.languages)
        is_top = all(sum(map(bool, above)) < 2 for above in head[:index])
        found = (
            _chosen(cells, labels, corpus, name)
            if corpus.columns
            else _named(cells, labels, corpus)
        )
        if not found and is_top and not corpus.columns:
            found = _partly_named(cells, labels, below, corpus.languages, name)
        if found and (is_top or len(below) > 1):
            return Layout(index, *found, fixed)
    if by_name := [column for column in corpus.columns if not column.isdecimal()]:
        widest = max(head[: TITLES + 1], key=len, default=())
        missing = min(by_name, key=lambda c: c.casefold() in map(str.casefold, widest))
        raise UserError(f"{name} has no column {missing!r}. {nearest(missing, widest)}")
    if not corpus.languages:
        raise UserError(f"{name} has no header that names its languages. {NAME_THEM}")
    columns = _numbered(corpus.columns, name) or _text_columns(head, corpus.languages, name)
    return Layout(None, corpus.languages, columns, {})


def names_languages(head: Sequence[Cells], corpus: Corpus) -> bool:
    try:
        return find_layout(head, corpus, "").header is not None
    except UserError:
        return False


def _labels(cells: Cells, below: Sequence[Cells], asked: tuple[str, ...]) -> list[str | None]:
    """Over numbers, `id` is not Indonesian. Nor is a code that every row has a heading."""
    labels = [meaning(cell, asked) for cell in cells]
    return [
        None
        if label and _holds_no_text(below, column, asked, numbers=label not in asked)
        else label
        for column, label in enumerate(labels)
    ]


def _languages(labels: Sequence[str | None]) -> tuple[str, ...]:
    return tuple(label for label in labels if label and label not in (SOURCE, TARGET))


def _are_words(cells: Cells, labels: Sequence[str | None]) -> bool:
    """`He` and `El` are likelier words than Hebrew and Greek."""
    return any(len(c) < 3 and c.istitle() for c in itertools.compress(cells, labels))


def _apply_language_columns(
    cells: Cells, labels: list[str | None], below: Sequence[Cells], asked: tuple[str, ...]
) -> dict[int, str]:
    """In sourceLang,targetLang,source,target the first two say what the others hold."""
    fixed = {}
    for column, cell in enumerate(cells):
        role, *rest = words_of(cell[:60]) or [""]
        if rest in (["lang"], ["language"]) and role in ROLES and ROLES[role] in labels:
            for code in _filled(below, column)[:1]:
                fixed[column], labels[labels.index(ROLES[role])] = code, meaning(code, asked)
    return fixed


def _named(cells: Cells, labels: list[str | None], corpus: Corpus) -> Found | None:
    """A header that names every language."""
    languages = corpus.languages or (() if _are_words(cells, labels) else _languages(labels))
    columns = match_languages(languages, labels)
    if (corpus.languages or len(set(languages)) > 1) and None not in columns:
        return languages, [column for column in columns if column is not None]
    return None


def _partly_named(
    cells: Cells,
    labels: list[str | None],
    below: Sequence[Cells],
    asked: tuple[str, ...],
    name: str,
) -> Found | None:
    """A first row that names roles, or some languages, is followed or refused: never ignored."""
    columns, named = match_languages(asked, labels), _languages(labels)
    others = [c for c in range(len(cells)) if c not in columns and _has_text(below, c, asked)]
    wrong = [code for c, code in enumerate(labels) if code in named and c in others]
    if len(asked) == 2 and columns.count(None) == 1:
        rest = [c for c in others if labels[c] == TARGET] or others
        if len(rest) == 1 and not _are_words(cells, labels) and not wrong:
            return asked, [rest[0] if column is None else column for column in columns]
    if len(asked) == 2 and not named and SOURCE in labels and TARGET in labels:
        return asked, [labels.index(SOURCE), labels.index(TARGET)]
    is_a_pair = len(named) > 1 and len(set(named)) == 1  # such as English and inglés
    is_header = len(named) > 1 or (len(others) > 1 and columns.count(None) < len(columns))
    if is_header and not is_a_pair and not _are_words(cells, labels):
        raise UserError(
            f"{name}: the header {list(cells)} does not name {', '.join(asked)}. "
            "Mend it, or give --columns."
        )
    return None


def _chosen(cells: Cells, labels: list[str | None], corpus: Corpus, name: str) -> Found | None:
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
    named = _languages(found)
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


def _text_columns(head: Sequence[Cells], languages: tuple[str, ...], name: str) -> list[int]:
    """The first ones, but for margins and any that number the rows."""
    width = max(len(languages), *map(len, head), 0)
    others = [c for c in range(width) if _holds_no_text(head[1:], c, languages, least=2)]
    columns = [column for column in range(width) if column not in others]
    codes = [c for c in others if meaning(_filled(head[1:], c)[0], languages)]
    if codes or len(columns) < len(languages):
        raise UserError(
            f"{name}: column {(codes or others)[0] + 1} holds {'codes' if codes else 'numbers'}, "
            f"not sentences. Say where {', '.join(languages)} are with --columns."
        )
    filled = [column for column in columns if _filled(head, column)]
    return (filled if len(filled) >= len(languages) else columns)[: len(languages)]


def _filled(rows: Sequence[Cells], column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row) and row[column].strip()]


def _has_text(rows: Sequence[Cells], column: int, asked: tuple[str, ...]) -> bool:
    return bool(_filled(rows, column)) and not _holds_no_text(rows, column, asked)


def _holds_no_text(
    rows: Sequence[Cells], column: int, asked: tuple[str, ...], least: int = 1, numbers: bool = True
) -> bool:
    """Mostly numbers, or one language's code all the way down."""
    cells = _filled(rows, column)
    if len(cells) > 1 and len(set(cells)) == 1 and _languages([meaning(cells[0], asked)]):
        return True
    count = sum(len(cell) < 80 and bool(NOT_TEXT.fullmatch(cell)) for cell in cells)
    return numbers and len(cells) >= least and count > 0.6 * len(cells)
