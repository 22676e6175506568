"""`uvmt translate`."""

import json
import sys
from collections.abc import Iterable

from uvmt_jax.cli.flags import Arguments
from uvmt_jax.cli.streams import Arrivals, open_output, standard_input
from uvmt_jax.config import BUILTIN_MODEL
from uvmt_jax.data.readers import read_terms
from uvmt_jax.data.sources import find_file
from uvmt_jax.errors import UserError
from uvmt_jax.formats.files import files_in
from uvmt_jax.formats.lines import decode_lines, read_lines
from uvmt_jax.process import release_memory
from uvmt_jax.storage.places import local_path
from uvmt_jax.text.characters import LINE_BREAK
from uvmt_jax.text.glossary import Glossary
from uvmt_jax.translation.translator import Translation, Translator


def main(arguments: Arguments) -> None:
    given = arguments.flags
    if arguments.texts and (given.input or given.encoding):
        raise UserError("--input and --encoding are for a file, and do not go with TEXT.")
    model = BUILTIN_MODEL if given.model is None else given.model
    translator = Translator.load(model, store_programs=True)
    if given.model is None:
        languages = ", ".join(translator.languages)
        print(f"No --model: using the bundled one, for everyday {languages}.", file=sys.stderr)
    source, *_, target = translator.route(given.source, given.target, given.pivot)
    terms = str(find_file(given.glossary)) if given.glossary else ""
    glossary = Glossary(read_terms(terms, (source, target))) if terms else None
    as_json, n = given.format == "json", given.nbest or 1

    def translate(lines: list[str]) -> list[list[Translation]]:
        return translator.nbest(
            lines, source, target, n, given.beam, glossary, given.pivot, as_json
        )

    translate([])  # checks the flags, before anyone types a line
    unfinished, render = 0, _as_json if as_json else _as_text
    with open_output(given.output, model, [given.input or "/dev/stdin", terms]) as output:
        for chunk in _chunks(arguments):
            results = translate(chunk)
            unfinished += sum(not best.finished for best, *_ in results)
            output.write("".join(f"{render(r, given.nbest)}\n" for r in results).encode())
            output.flush()
            release_memory()  # or the heap's holes would add up
    if unfinished:
        print(f"{unfinished:,} translations reached their length limit.", file=sys.stderr)


def _chunks(arguments: Arguments) -> Iterable[list[str]]:
    encoding = arguments.flags.encoding or "utf-8"
    if arguments.texts:
        return [arguments.texts]
    if not arguments.flags.input:
        return Arrivals(decode_lines(standard_input(), "standard input", encoding))
    files = files_in(local_path(arguments.flags.input))
    if len(files) != 1:
        raise UserError(f"{arguments.flags.input} must hold one file, not {len(files)}.")
    return Arrivals(read_lines(files[0], encoding))


def _as_text(results: list[Translation], nbest: int | None) -> str:
    texts = (result.text.replace("\t", " ") if nbest else result.text for result in results)
    return LINE_BREAK.sub(" ", "\t".join(texts))


def _as_json(results: list[Translation], nbest: int | None) -> str:
    each = [vars(result) for result in results]
    line = json.dumps({**each[0], "nbest": each} if nbest else each[0], ensure_ascii=False)
    return LINE_BREAK.sub(lambda found: json.dumps(found[0])[1:-1], line)
