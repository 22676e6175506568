"""Line-aligned files, one for each language."""

import itertools
import re
from collections.abc import Iterator, Sequence

from uvmt_jax.config import Corpus
from uvmt_jax.errors import UserError
from uvmt_jax.formats.files import File
from uvmt_jax.formats.headers import NAME_THEM, Numbered, Table
from uvmt_jax.formats.labels import SOURCE, TARGET, find_language, match_languages, meaning
from uvmt_jax.formats.lines import read_lines


def read_aligned(files: Sequence[File], corpus: Corpus) -> Table:
    """Names that end in the languages decide, whatever their order. A zip file may hold more."""
    named = [language_of(file, corpus.languages) for file in files]
    languages = corpus.languages or tuple(filter(None, named))
    places = match_languages(languages, named)
    chosen = [files[place] for place in places if place is not None]
    listed = ", ".join(file.member or str(file) for file in files[:8])
    if len(corpus.path) == 1:
        unused = [code for i, code in enumerate(named) if i not in places]
        ambiguous = any(place is not None for place in match_languages(languages, unused))
        if None in places or len(set(languages)) < (len(languages) or 2) or ambiguous:
            raise UserError(
                f"{corpus.name} holds {listed or 'no corpus'}. It needs one table, or one file "
                "ending in each language's code; or else unzip it."
            )
    elif len(set(languages)) < 2 or len(languages) < len(files):
        raise UserError(f"The names {listed} do not end in their languages. {NAME_THEM}")
    elif None in places:
        moved = any(place not in (None, index) for index, place in enumerate(places))
        if moved or (all(named) and len(set(named)) > 1):
            raise UserError(f"The names {listed} do not fit the languages {', '.join(languages)}.")
        chosen = list(files)
    return Table(languages, _rows(chosen, corpus.encoding))


def read_plain(file: File, corpus: Corpus) -> Table:
    """Text in one language."""
    return Table(corpus.languages, _rows([file], corpus.encoding))


def language_of(file: File, asked: tuple[str, ...]) -> str | None:
    """As in train.en, news.en-es.es and english.txt. An asked one may stand anywhere, if alone."""
    name = re.sub(r"(?i)\.txt$", "", file.name.name)
    last = name.rpartition(".")[2]
    codes = [meaning(label, asked) for label in (last, *reversed(re.split("[-_. ]", name)))]
    codes = [None if code in (SOURCE, TARGET) else code for code in codes]
    among = {code for code in codes if code and find_language(code, asked) is not None}
    if codes[0] in among or len(among) != 1:
        return codes[0] or codes[1]
    return among.pop()


def _rows(files: list[File], encoding: str) -> Iterator[Numbered]:
    sides = itertools.zip_longest(*(read_lines(file, encoding) for file in files))
    shared, extra, uneven = 0, [0] * len(files), False
    for lines in sides:
        if None not in lines:
            shared += 1
            yield shared, lines
        else:  # blank lines at the end of one file shift nothing
            extra = [count + (line is not None) for count, line in zip(extra, lines, strict=True)]
            uneven |= any(line and line.strip() for line in lines)
    if uneven:
        sizes = " and ".join(f"{f} has {shared + n:,}" for f, n in zip(files, extra, strict=True))
        raise UserError(f"Line-aligned files need the same number of lines, but {sizes}.")
