"""From bytes to lines."""

import io
import re
from collections.abc import Iterator
from typing import IO

from uvmt_jax.errors import UserError
from uvmt_jax.formats.files import File, open_bytes
from uvmt_jax.limits import MAX_LINE

UNDECODED = re.compile("[\0\udc80-\udcff]")  # NUL is what UTF-16 looks like as UTF-8


def read_lines(file: File, encoding: str = "utf-8") -> Iterator[str]:
    with open_bytes(file) as stream:
        yield from decode_lines(stream, str(file), encoding)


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
