"""`uvmt translate`."""

import contextlib
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from uvmt_jax.cli.flags import Arguments
from uvmt_jax.data.lines import TextFile, decode_lines, read_lines
from uvmt_jax.errors import UserError
from uvmt_jax.runs.model import model_files
from uvmt_jax.storage.files import replacing
from uvmt_jax.storage.places import local_path
from uvmt_jax.translation.translator import Translation, Translator

CHUNK = 10_000  # lines held at once


def main(arguments: Arguments) -> None:
    given = arguments.flags
    if arguments.texts and (given.input or given.encoding):
        raise UserError("--input and --encoding are for a file, and do not go with TEXT.")
    translator = Translator.load(given.model)

    def translate(lines: list[str]) -> list[list[Translation]]:
        return translator.nbest(lines, given.source, given.target, given.nbest or 1, given.beam)

    translate([])  # checks the flags, before anyone types a line
    lines, unfinished = _lines(arguments), 0
    size = 1 if not (given.input or arguments.texts) and sys.stdin.isatty() else CHUNK
    with _output(arguments) as output:
        while chunk := list(itertools.islice(lines, size)):
            results = translate(chunk)
            unfinished += sum(not best.finished for best, *_ in results)
            render = _as_json if given.format == "json" else _as_text
            output.write("".join(f"{render(r, given.nbest)}\n" for r in results).encode())
            output.flush()
    if unfinished:
        print(f"{unfinished:,} translations reached their length limit.", file=sys.stderr)


def _lines(arguments: Arguments) -> Iterator[str]:
    encoding = arguments.flags.encoding or "utf-8"
    if arguments.texts:
        return iter(arguments.texts)
    if arguments.flags.input:
        return read_lines(TextFile(local_path(arguments.flags.input)), encoding)
    return decode_lines(sys.stdin.buffer, "standard input", encoding)


def _output(arguments: Arguments) -> contextlib.AbstractContextManager[IO[bytes]]:
    given = arguments.flags
    if not given.output:
        return contextlib.nullcontext(sys.stdout.buffer)
    path = local_path(given.output)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        return path.open("wb")
    inputs = [
        *model_files(Path(given.model).expanduser()),
        Path(given.input or "/dev/stdin").expanduser(),
    ]
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise UserError(f"--output={given.output} is also an input. Choose another file.")
    return replacing(path.resolve())


def _as_text(results: list[Translation], nbest: int | None) -> str:
    return "\t".join(result.text for result in results)


def _as_json(results: list[Translation], nbest: int | None) -> str:
    each = [{"text": r.text, "score": r.score, "finished": r.finished} for r in results]
    return json.dumps({**each[0], "nbest": each} if nbest else each[0], ensure_ascii=False)
