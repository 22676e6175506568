"""`uvmt score`."""

import json
import math
from collections.abc import Iterable, Iterator

from uvmt_jax.cli.flags import Arguments
from uvmt_jax.cli.settings import corpora
from uvmt_jax.cli.streams import CHUNK, LINE_COST, open_output
from uvmt_jax.data.readers import Row, locate, read_rows
from uvmt_jax.errors import UserError
from uvmt_jax.languages import Direction, canonical
from uvmt_jax.translation.translator import Score, Translator


def main(arguments: Arguments) -> None:
    given = arguments.flags
    translator = Translator.load(given.model, store_programs=True)
    found = [locate(c, translator.languages) for c in corpora(given.data, arguments, ())]
    render = _as_json if given.format == "json" else _as_text
    with open_output(given.output, given.model, [p for c in found for p in c.path]) as output:
        for corpus in found:
            source, target = (code and canonical(code) for code in (given.source, given.target))
            source = source or next(code for code in corpus.languages if code != target)
            direction = Direction(
                source, target or next(c for c in corpus.languages if c != source)
            )
            if not set(direction) <= set(corpus.languages):
                raise UserError(
                    f"{corpus.name} has {', '.join(corpus.languages)}, not {direction}."
                )
            first, second = map(corpus.languages.index, direction)
            for chunk in _chunks(read_rows(corpus)):
                pairs = [(row[first], row[second]) for _, row in chunk]
                scores = translator.score(pairs, *direction)
                lines = map(render, scores, (number for number, _ in chunk), pairs, strict=True)
                output.write("".join(f"{line}\n" for line in lines).encode())


def _chunks(rows: Iterable[tuple[int, Row]]) -> Iterator[list[tuple[int, Row]]]:
    chunk, size = [], 0
    for row in rows:
        chunk.append(row)
        if (size := size + LINE_COST + sum(map(len, row[1]))) >= CHUNK:
            yield chunk
            chunk, size = [], 0
    yield chunk


def _as_text(score: Score, line: int, pair: Row) -> str:
    total, sentences = score.log_probability, (" ".join(text.split()) for text in pair)
    return "\t".join([f"{total:.4f}", f"{total / score.tokens:.4f}", str(line), *sentences])


def _as_json(score: Score, line: int, pair: Row) -> str:
    total = score.log_probability if math.isfinite(score.log_probability) else None
    record = {"score": total, "tokens": score.tokens, "line": line}
    return json.dumps(record | {"source": pair[0], "target": pair[1]})
