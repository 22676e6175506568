"""From a corpus to its rows: one sentence for each of its languages."""

import itertools
import re
import statistics
import unicodedata
from collections.abc import Iterator, Sequence

from uvmt_jax.config import BUILTIN, Corpus
from uvmt_jax.data import phrasebook
from uvmt_jax.data.headers import header_columns
from uvmt_jax.data.lines import TextFile, read_lines, text_files
from uvmt_jax.data.sources import local_file
from uvmt_jax.errors import UserError

Row = tuple[str, ...]
HEAD = 20  # the rows at the top of a table in which its layout is judged
# A spreadsheet wraps a cell in quotes and doubles those inside. Any other quote is text,
# unless every cell of the table has them, or they hold a tab.
ESCAPED = re.compile(r'"(?:[^"]*"")+[^"]*"')
QUOTED = re.compile(r'"(?:[^"]*"")*[^"]*"')
CELL = re.compile(rf"({QUOTED.pattern}|[^\t]*)\t")


def read_rows(corpus: Corpus) -> Iterator[Row]:
    """The rows of a located corpus, in NFC and without padding. An empty side stays empty."""
    if corpus.path == (BUILTIN,):
        yield from phrasebook.rows(corpus.languages)
        return
    files = [
        file for path in corpus.path for file in text_files(local_file(path), corpus.languages)
    ]
    read = _read_table if len(files) == 1 else _read_aligned
    for cells in read(files, corpus):
        row = tuple(unicodedata.normalize("NFC", cell).strip() for cell in cells)
        if any(row):
            yield row


def is_complete(row: Row, languages: Sequence[str]) -> bool:
    """Whether every language has a sentence. Further references may be empty."""
    return all(row) or all(row[languages.index(language)] for language in languages)


def _read_aligned(files: list[TextFile], corpus: Corpus) -> Iterator[Sequence[str]]:
    sides = itertools.zip_longest(*(read_lines(file, corpus.encoding) for file in files))
    shared, extra, uneven = 0, [0] * len(files), False
    for lines in sides:
        if None not in lines:
            shared += 1
            yield lines
        else:  # blank lines at the end of one file shift nothing
            extra = [count + (line is not None) for count, line in zip(extra, lines, strict=True)]
            uneven |= any(line and line.strip() for line in lines)
    if uneven:
        sizes = " and ".join(f"{f} has {shared + n:,}" for f, n in zip(files, extra, strict=True))
        raise UserError(f"Line-aligned files need the same number of lines, but {sizes}.")


def _read_table(files: list[TextFile], corpus: Corpus) -> Iterator[Sequence[str]]:
    (file,) = files
    lines = enumerate(read_lines(file, corpus.encoding), start=1)
    rows = ((number, line.split("\t")) for number, line in lines if line.strip())
    head = list(itertools.islice(rows, HEAD))
    start, columns = _layout([cells for _, cells in head], corpus.languages, str(file))
    needed = 1 + max(columns[corpus.languages.index(code)] for code in corpus.languages)
    sample = [cells for _, cells in head[start:]]
    usual = statistics.mode(map(len, sample)) if sample else 0
    filled = [cell for cells in sample for cell in cells if cell.strip()]
    quoted = QUOTED if len(sample) > 1 and all(map(QUOTED.fullmatch, filled)) else ESCAPED
    for number, cells in itertools.chain(head[start:], rows):
        if len(cells) > usual and len(joined := CELL.findall("\t".join(cells) + "\t")) == usual:
            cells = [_unescape(cell, QUOTED) if "\t" in cell else cell for cell in joined]
        if len(cells) < needed:
            raise UserError(
                f"{file}, line {number}: expected {needed} tab-separated columns "
                f"({', '.join(corpus.languages)}) but found {len(cells)}."
                + " For line-aligned files, join their names: a.en,a.es."
                * (number == head[0][0])
            )
        cells += [""] * (max(columns) + 1 - len(cells))
        yield [_unescape(cells[column], quoted) for column in columns]


def _layout(head: list[list[str]], languages: Sequence[str], name: str) -> tuple[int, list[int]]:
    """The first row of data, and the column of each language."""
    for index, cells in enumerate(head):
        if columns := header_columns(cells, languages, name):
            return index + 1, columns
        if sum(bool(cell.strip()) for cell in cells) > 1:
            break  # data has begun; only a title may stand above a header
    for column in range(len(languages)):
        cells = [cells[column].strip() for cells in head[1:] if column < len(cells)]
        if len(cells) > 2 and all(cell.isdecimal() for cell in cells):
            raise UserError(
                f"{name}: column {column + 1} holds numbers, not {languages[column]} sentences. "
                "Remove it, or add a header row that names the languages' columns."
            )
    return 0, list(range(len(languages)))


def _unescape(cell: str, quoted: re.Pattern[str]) -> str:
    return cell[1:-1].replace('""', '"') if '"' in cell and quoted.fullmatch(cell) else cell
