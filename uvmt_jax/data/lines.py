"""From the bytes of a file, plain, gzipped or zipped, to its lines."""

import contextlib
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from uvmt_jax.errors import UserError

MAX_LINE = 1_000_000  # characters
UNDECODED = re.compile("[\0\udc80-\udcff]")  # NUL is what UTF-16 looks like as UTF-8


class TextFile(NamedTuple):
    path: Path
    member: str | None = None  # within a zip file

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)


def text_files(path: Path, languages: Sequence[str]) -> list[TextFile]:
    """The file itself, an archive's only text, or its line-aligned files named for `languages`."""
    if path.suffix.lower() != ".zip":
        return [TextFile(path)]
    with _explaining_damage(path), zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if _is_data(name)]
    if len(names) == 1:
        return [TextFile(path, names[0])]
    sides = [[n for n in names if n.lower().endswith(f".{code.lower()}")] for code in languages]
    if any(len(side) != 1 for side in sides):
        raise UserError(
            f"{path} holds {', '.join(names[:8]) or 'no corpus'}. It needs one table, or one file "
            f"ending in each of {', '.join(f'.{code}' for code in languages)}; or else unzip it."
        )
    return [TextFile(path, side[0]) for side in sides]


def read_lines(file: TextFile, encoding: str = "utf-8") -> Iterator[str]:
    with _explaining_damage(file), contextlib.ExitStack() as stack:
        stream: IO[bytes] | gzip.GzipFile
        if file.member:
            stream = stack.enter_context(zipfile.ZipFile(file.path)).open(file.member)
        elif file.path.suffix.lower() == ".gz":
            stream = gzip.open(file.path)  # noqa: SIM115
        else:
            stream = file.path.open("rb")
        yield from decode_lines(stack.enter_context(stream), str(file), encoding)  # type: ignore[arg-type]


def decode_lines(stream: IO[bytes], name: str, encoding: str = "utf-8") -> Iterator[str]:
    """Only a line feed ends a line: a stray CR or U+2028 must not shift one side of a corpus."""
    try:
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="\n")
    except LookupError:
        raise UserError(f"{name}: unknown encoding {encoding!r}.") from None
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), start=1):
        if UNDECODED.search(line):
            raise UserError(
                f"{name}, line {number}: not {encoding} text. Save it as UTF-8, or name its "
                "encoding (such as cp1252 or utf-16) with --encoding or the corpus's encoding key."
            )
        if number == 1 and not line.endswith("\n") and "\r" in line.strip():
            raise UserError(f"{name}: its lines end in CR alone. Save it with LF or CRLF.")
        if len(line) > MAX_LINE:
            raise UserError(f"{name}, line {number}: longer than {MAX_LINE:,} characters.")
        yield line.removeprefix("\ufeff").rstrip("\r\n")
    text.detach()  # the stream is the caller's to close


def _is_data(name: str) -> bool:
    path = PurePosixPath(name)
    hidden = any(part.startswith(("_", ".")) for part in path.parts)
    return not (name.endswith("/") or hidden or path.stem.upper() in ("README", "LICENSE"))


@contextlib.contextmanager
def _explaining_damage(file: Path | TextFile) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, UnicodeError) as error:
        raise UserError(f"{file} is damaged or not what its name says: {error}.") from None
