"""Tables: tab- and comma-separated text, as people type it and as spreadsheets save it."""

import collections
import contextlib
import csv
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator

from uvmt_jax.config import Corpus
from uvmt_jax.errors import UserError
from uvmt_jax.formats.files import File
from uvmt_jax.formats.headers import Cells, Numbered, Table, find_layout, names_languages
from uvmt_jax.formats.lines import read_lines
from uvmt_jax.limits import MAX_CELL

HEAD = 50  # the rows at the top of a table in which its layout is judged
DELIMITERS = "\t;|,"  # of two that fit equally, the rarer in sentences wins
ERRORS = {"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!"}
# A spreadsheet wraps a cell in quotes and doubles those inside. Between tabs any other quote is
# text, unless they hold a tab or a line break, or every cell, or each with a comma, has them.
INSIDE = r'(?:[^"]++|"")*+'
QUOTED, OPENS, CLOSES = (re.compile(p) for p in (f'"{INSIDE}"', f'"{INSIDE}', f'{INSIDE}"'))
CELL = re.compile(rf"({QUOTED.pattern}|[^\t]*)\t")


def read_delimited(file: File, corpus: Corpus) -> Table:
    lines = read_lines(file, corpus.encoding)
    top = list(itertools.islice(lines, 10 * HEAD))
    if top and (declared := re.fullmatch(r"sep=(.)[;,\t]*", top[0])):  # Excel's own convention
        delimiter, top[0] = declared[1], ""
    else:
        delimiter = _delimiter(top, file, corpus)
    rows = _parse(itertools.chain(top, lines), delimiter, str(file))
    return select_columns(rows, corpus, str(file), delimiter)


def select_columns(
    rows: Iterable[Numbered], corpus: Corpus, name: str, delimiter: str = ""
) -> Table:
    """The languages' cells of the rows of data. Without a `delimiter`, rows may be ragged."""
    rows = (row for row in rows if any(map(str.strip, row[1])))
    head = list(itertools.islice(rows, HEAD))
    header, languages, columns, fixed = find_layout([cells for _, cells in head], corpus, name)
    heading = head[header][1] if header is not None else None
    sample = head[0 if header is None else header + 1 :]
    width = len(heading or ()) or statistics.mode([len(cells) for _, cells in sample] or [0])
    needed = 1 + max(columns[languages.index(code)] for code in languages)
    kind = {"\t": "tab", ",": "comma", ";": "semicolon"}.get(delimiter, delimiter)

    def selected() -> Iterator[Numbered]:
        for number, cells in itertools.chain(sample, rows):
            if delimiter and len(cells) < needed:
                raise UserError(
                    f"{name}, line {number}: expected {needed} {kind}-separated columns "
                    f"({', '.join(languages)}) but found {len(cells)}."
                    + " For line-aligned files, join their names: a.en,a.es."
                    * (width == 1)
                )
            if (
                (heading or delimiter not in "\t")
                and delimiter
                and any(map(str.strip, cells[width:]))
            ):
                raise UserError(
                    f"{name}, line {number}: {len(cells)} columns, where the others have {width}. "
                    f"Put a sentence that holds a {kind} in double quotes."
                )
            if cells == heading:  # tables that were joined repeat it
                continue
            for column, code in fixed.items():
                if (found := _text(cells, column, name, number)) not in ("", code):
                    raise UserError(
                        f"{name}, line {number}: {found}, where rows above have {code}."
                    )
            yield number, [_text(cells, column, name, number) for column in columns]

    return Table(languages, selected())


def _text(cells: Cells, column: int, name: str, number: int) -> str:
    cell = cells[column] if column < len(cells) else ""
    if len(cell) > MAX_CELL:
        raise UserError(f"{name}, line {number}: a cell is longer than {MAX_CELL:,} characters.")
    return "" if cell in ERRORS else cell


def _delimiter(top: list[str], file: File, corpus: Corpus) -> str:
    """The one that gives a header, or else the most rows of one width."""
    fits = {}
    for delimiter in DELIMITERS:
        head: list[Cells] = []
        with contextlib.suppress(UserError):  # the last of these lines may be half a row
            for _, cells in _parse(top, delimiter, ""):
                head += [cells] * any(map(str.strip, cells))
        if names_languages(head[:HEAD], corpus):
            return delimiter
        widths = collections.Counter(len(cells) for cells in head if len(cells) > 1)
        fits[delimiter] = max(widths.values(), default=0)
        if file.name.suffix.lower() != ".csv" and fits["\t"]:
            break
    if file.name.suffix.lower() != ".csv":  # one language's text has commas too
        return "\t"
    return max(fits, key=fits.__getitem__) if any(fits.values()) else ","


def _parse(lines: Iterable[str], delimiter: str, name: str) -> Iterator[Numbered]:
    if delimiter == "\t":
        yield from _parse_tabs(lines, name)
        return
    padding = re.compile(rf'(?<!")((?:"")*+") ++(?={re.escape(delimiter)}|$)')
    unpadded = (padding.sub(r"\1", line) + "\n" if '" ' in line else line + "\n" for line in lines)
    reader = csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{name}, line {number}: not valid CSV ({error}). A cell with quotes or a line break "
            'goes in quotes, with those inside doubled: "Say ""yes""".'
        ) from None


def _parse_tabs(lines: Iterable[str], name: str) -> Iterator[Numbered]:
    rows = ((number, line.split("\t")) for number, line in enumerate(lines, start=1))
    ahead = collections.deque(itertools.islice(rows, 2 * HEAD))
    plain = [cells for _, cells in ahead if len(cells) > 1]
    usual = statistics.mode(map(len, plain)) if plain else 0
    filled = [cell for cells in plain[1:] for cell in cells if any(map(str.isalpha, cell))]
    bare = [cell for cell in filled if '"' not in (cell[0], cell[-1])]
    signs = ['""', "\t", "\n"]  # in a cell whose quotes are not text
    signs += [","] * all("," not in cell for cell in bare) + [""] * (len(plain) > 1 and not bare)
    while ahead:
        number, cells = ahead.popleft()
        line = "\t".join(cells)
        if "\r" in line and sum("\t" in part for part in line.split("\r")) > 1 < len(cells) - 1:
            raise UserError(
                f"{name}, line {number}: rows end in CR alone. Save it with LF or CRLF."
            )
        if '"' in line:
            if len(cells) > usual and len(joined := CELL.findall(line + "\t")) == usual:
                cells = joined
            while OPENS.fullmatch(cells[-1]) and (rest := _rest_of_cell(ahead, len(cells), usual)):
                cells = [*cells[:-1], f"{cells[-1]}\n{rest[0]}", *rest[1:]]
            cells = [_unquoted(cell, signs) for cell in cells]
        yield number, cells
        ahead.extend(itertools.islice(rows, 2 * HEAD - len(ahead)))


def _rest_of_cell(
    ahead: collections.deque[tuple[int, list[str]]], so_far: int, usual: int
) -> list[str]:
    """Take the lines that close an open quote, unless both ends are whole rows without them."""
    for count, (_, cells) in enumerate(ahead, start=1):
        if CLOSES.fullmatch(cells[0]) and not so_far == len(cells) == usual:
            return ["\n".join(ahead.popleft()[1][0] for _ in range(count)), *cells[1:]]
        if len(cells) > 1:
            break
    return []


def _unquoted(cell: str, signs: list[str]) -> str:
    saved = any(sign in cell for sign in signs)
    return cell[1:-1].replace('""', '"') if saved and QUOTED.fullmatch(cell) else cell
