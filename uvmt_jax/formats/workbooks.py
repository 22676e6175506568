"""Excel workbooks."""

import datetime
import io
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

lazy import openpyxl
lazy from openpyxl.utils.escape import unescape

from uvmt_jax.config import Corpus
from uvmt_jax.errors import UserError, nearest
from uvmt_jax.formats.files import File, check_unpacked, explaining_damage, open_bytes
from uvmt_jax.formats.headers import Numbered, Table, names_languages
from uvmt_jax.formats.tables import HEAD, select_columns

DAMAGE = (KeyError, ValueError, TypeError, IndexError, SyntaxError, OSError)  # as openpyxl meets it


def read_workbook(file: File, corpus: Corpus) -> Table:
    with open_bytes(file) as stream:
        content = io.BytesIO(stream.read())
    with explaining_damage(file, *DAMAGE), warnings.catch_warnings(action="ignore"):
        check_unpacked(file, sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
        book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
    sheet = _choose_sheet({sheet.title: sheet for sheet in book.worksheets}, file, corpus)
    return select_columns(_rows(sheet, file), corpus, f"{file}, sheet {sheet.title}")


def _choose_sheet(sheets: dict[str, Any], file: File, corpus: Corpus) -> Any:
    """The one that was asked for, or the only one with text, or with the languages' header."""
    if asked := corpus.sheet:
        numbered = {str(number): sheet for number, sheet in enumerate(sheets.values(), start=1)}
        known = numbered | {title.casefold(): sheet for title, sheet in sheets.items()}
        if asked.casefold() not in known:
            raise UserError(f"{file} has no sheet {asked!r}. {nearest(asked, sheets)}")
        return known[asked.casefold()]
    heads = {
        title: [cells for _, cells in itertools.islice(_rows(sheet, file), HEAD)]
        for title, sheet in sheets.items()
        if sheet.sheet_state == "visible"
    }
    filled = [title for title, head in heads.items() if head]
    likely = [title for title in filled if names_languages(heads[title], corpus)] or filled
    if not likely:
        raise UserError(f"{file} holds no sentence pairs.")
    if len(likely) > 1:
        raise UserError(f"{file} has the sheets {', '.join(likely)}. Choose one with --sheet.")
    return sheets[likely[0]]


def _rows(sheet: Any, file: File) -> Iterator[Numbered]:
    sheet.reset_dimensions()  # some programs store a wrong size, which would cut the sheet short
    with explaining_damage(file, *DAMAGE):
        for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
            if values.count(None) < len(values):
                yield number, [unescape(v) if isinstance(v, str) else _shown(v) for v in values]


def _shown(value: object) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)
