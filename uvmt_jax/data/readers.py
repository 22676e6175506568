"""From a corpus to its rows: one sentence for each of its languages."""

import dataclasses
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import regex

from uvmt_jax.config import PHRASEBOOK, Corpus
from uvmt_jax.data import phrasebook
from uvmt_jax.data.sources import local_file, locate_files
from uvmt_jax.errors import UserError
from uvmt_jax.formats.aligned import language_of, read_aligned, read_plain
from uvmt_jax.formats.files import File, files_in
from uvmt_jax.formats.headers import Table
from uvmt_jax.formats.labels import find_language, match_languages
from uvmt_jax.formats.records import read_json_lines, read_tmx
from uvmt_jax.formats.tables import read_delimited
from uvmt_jax.formats.workbooks import read_workbook

Row = tuple[str, ...]
READERS: dict[str, Callable[[File, Corpus], Table]] = {
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json_lines),
    ".tmx": read_tmx,
}
UNREAD = {".xls", ".ods", ".numbers", ".parquet", ".xlf", ".xliff", ".docx", ".pdf"}
UNREAD |= {".tar", ".tgz", ".7z", ".rar", ".zst"}
# A question mark inside a word that is no URL, or nothing but them.
LOST_LETTERS = regex.compile(r"(?<!\S)[^\s/=?]*+(?<=\p{L})\?++\p{Ll}(?!\S{0,99}=)|^\?\?[?\W]{3,}$")


def locate(corpus: Corpus, known: Sequence[str] = (), others: bool = False) -> Corpus:
    """The same corpus with its files' full paths and checksums, and with its languages.

    Those that the files name are taken for the `known` ones where they can be, as es-LA for es.
    The `others` are kept if it says so, or if too few would be left.
    """
    corpus = locate_files(corpus)
    if len(set(corpus.languages)) == 1:
        raise UserError(f"{corpus.name} needs two or more languages, as in --languages=en,es.")
    if corpus.languages:
        return corpus
    named = _open(corpus).languages
    places = match_languages(named, known)
    fitted = tuple(c if p is None else known[p] for c, p in zip(named, places, strict=True))
    shared = tuple(code for code in fitted if code in known)
    if len(set(named)) < 2:
        raise UserError(f"{corpus.name} holds no sentence pairs.")
    return dataclasses.replace(
        corpus, languages=fitted if others or len(set(shared)) < 2 else shared
    )


def locate_monolingual(corpus: Corpus, known: Sequence[str]) -> Corpus:
    """The same for text in one of the `known` languages, which its file's name may end in."""
    corpus = locate_files(corpus)
    named = corpus.languages or (language_of(File(Path(corpus.path[0])), tuple(known)),)
    if len(named) > 1 or not named[0] or (place := find_language(named[0], known)) is None:
        raise UserError(
            f"{corpus.name}: monolingual text needs one of the languages {', '.join(known)}, "
            f"as in --monolingual={known[0]}:FILE."
        )
    return dataclasses.replace(corpus, languages=(known[place],))


def read_rows(corpus: Corpus) -> Iterator[tuple[int, Row]]:
    """The rows of a located corpus under their line numbers, in NFC and without padding.

    An empty side stays empty.
    """
    count, damaged, first = 0, 0, (0, "")
    for number, cells in _open(corpus).rows:
        row = tuple(unicodedata.normalize("NFC", cell).strip() for cell in cells)
        for cell in row:
            if "\n" in cell:
                row = tuple(" ".join(filter(None, map(str.strip, c.split("\n")))) for c in row)
            if cell.find("?", 0, -1) >= 0 and LOST_LETTERS.search(cell):
                damaged, first = damaged + 1, first if damaged else (number, cell)
        if any(row):
            count += 1
            yield number, row
    if damaged >= max(2, min(5, count / 5), count / 100):
        raise UserError(
            f"{corpus.name}: {damaged:,} sentences have ? in the place of letters, as on line "
            f"{first[0]}: {first[1][:60]!r}. It was saved in an encoding that lacks them. Save the "
            "original as CSV UTF-8 or .xlsx."
        )


def read_terms(path: str | os.PathLike[str], languages: Sequence[str]) -> Iterable[tuple[str, str]]:
    """The pairs of a glossary, which is a corpus in any of its formats."""
    corpus = locate_files(Corpus((str(Path(path).expanduser().absolute()),), tuple(languages)))
    return [(source, target) for _, (source, target) in read_rows(corpus)]


def is_complete(row: Row, languages: Sequence[str]) -> bool:
    """Whether every language has a sentence. Further references may be empty."""
    return all(row) or all(row[languages.index(language)] for language in languages)


def _open(corpus: Corpus) -> Table:
    if corpus.path == (PHRASEBOOK,):
        return Table(corpus.languages, enumerate(phrasebook.rows(corpus.languages), start=1))
    files = [file for path in corpus.path for file in files_in(local_file(path))]
    suffix = files[0].name.suffix.lower() if files else ""
    if suffix in UNREAD:
        raise UserError(
            f"{files[0]}: {suffix} files cannot be read. Give CSV, TSV, .xlsx, TMX, JSON Lines or "
            "line-aligned text, plain or as .gz, .bz2, .xz or .zip."
        )
    read = READERS.get(suffix, read_delimited)
    if corpus.sheet and read is not read_workbook:
        raise UserError(f"{corpus.name} is no workbook, so it has no sheet to choose.")
    if corpus.columns and (len(files) != 1 or read is read_tmx):
        raise UserError(f"{corpus.name} is no table, so it has no columns to choose.")
    is_table = suffix in (".csv", ".tsv", *READERS) or corpus.columns
    if len(corpus.languages) == len(files) == 1 and not is_table:
        return read_plain(files[0], corpus)
    return read(files[0], corpus) if len(files) == 1 else read_aligned(files, corpus)
