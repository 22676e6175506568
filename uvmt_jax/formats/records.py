"""Formats in which every row names its own languages: TMX and JSON Lines."""

import functools
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

lazy from lxml import etree

from uvmt_jax.config import Corpus
from uvmt_jax.errors import UserError
from uvmt_jax.formats.files import File, explaining_damage, open_bytes
from uvmt_jax.formats.headers import Numbered, Table, names_languages
from uvmt_jax.formats.labels import match_languages
from uvmt_jax.formats.lines import read_lines
from uvmt_jax.formats.tables import select_columns
from uvmt_jax.languages import canonical

Record = tuple[int, dict[str, str]]
SAMPLE = 1000  # the records in which the languages are looked for
NATIVE_CODE = ("{*}bpt", "{*}ept", "{*}it", "{*}ph", "{*}ut")  # the formatting of TMX's originals
SPACES = re.compile(r"  +")
NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def read_tmx(file: File, corpus: Corpus) -> Table:
    units = _units(file)
    head = list(itertools.islice(units, SAMPLE))

    def codes(tags: tuple[str, ...]) -> list[str | None]:
        return [_code(tag) for tag in tags]

    found = dict.fromkeys(filter(None, codes(tuple(_keys(head)))))
    languages = corpus.languages or tuple(found)
    places = functools.cache(lambda tags: match_languages(languages, codes(tags)))

    def rows() -> Iterator[Numbered]:
        missing = set(languages)
        for number, unit in itertools.chain(head, units):
            texts = list(unit.values())
            cells = ["" if place is None else texts[place] for place in places(tuple(unit))]
            missing.difference_update(itertools.compress(languages, cells))
            yield number, cells
        if head and missing:
            has = ", ".join(found)
            raise UserError(f"{file} has no text in {', '.join(sorted(missing))}, only in {has}.")

    return Table(languages, rows())


def read_json_lines(file: File, corpus: Corpus) -> Table:
    objects = _objects(file, corpus.encoding)
    head = list(itertools.islice(objects, SAMPLE))
    keys = _keys(head)
    rows = (
        (n, [found.get(key, "") for key in keys]) for n, found in itertools.chain(head, objects)
    )
    sample = [keys, *([found.get(key, "") for key in keys] for _, found in head[:50])]
    if head and not corpus.columns and not names_languages(sample, corpus):
        raise UserError(
            f"{file}: the keys {', '.join(keys[:10])} do not name "
            f"{', '.join(corpus.languages) or 'its languages'}. Give --columns and --languages."
        )
    return select_columns(itertools.chain([(0, keys)], rows), corpus, str(file))


def _code(tag: str) -> str | None:
    try:
        return canonical(tag)
    except UserError:
        return None


def _keys(records: list[Record]) -> list[str]:
    return list(dict.fromkeys(key for _, record in records for key in record))


def _units(file: File) -> Iterator[Record]:
    with open_bytes(file) as stream, explaining_damage(file, etree.XMLSyntaxError):
        # Entities that the file defines are text. One that points outside it is an error.
        events = etree.iterparse(stream, tag="{*}tu", resolve_entities="internal", no_network=True)
        for _, unit in events:
            for standing_alone in unit.iter("{*}ph"):  # often a line break
                standing_alone.tail = f" {standing_alone.tail or ''}"
            etree.strip_elements(unit, *NATIVE_CODE, with_tail=False)
            texts: dict[str, str] = {}
            for variant in unit.iterfind("{*}tuv"):
                tag = variant.get("{http://www.w3.org/XML/1998/namespace}lang") or variant.get(
                    "lang"
                )
                for segment in variant.iterfind("{*}seg"):
                    texts.setdefault(tag or "", SPACES.sub(" ", "".join(segment.itertext())))
            yield unit.sourceline, texts
            unit.clear()
            while unit.getprevious() is not None:
                del unit.getparent()[0]


def _objects(file: File, encoding: str) -> Iterator[Record]:
    for number, line in enumerate(read_lines(file, encoding), start=1):
        if not line.strip():
            continue
        try:
            found: Any = json.loads(line, parse_int=str, parse_float=str, parse_constant=_nothing)
        except (ValueError, RecursionError) as error:
            found = getattr(error, "msg", "nested too deeply")
        if not isinstance(found, dict):
            cause = f" ({found})" * (not line.startswith('"') and isinstance(found, str))
            raise UserError(
                f"{file}, line {number}: JSON Lines has one whole object a line{cause}."
            )
        if isinstance(nested := found.get("translation"), dict):
            found = nested
        texts = {key: value for key, value in found.items() if isinstance(value, str)}
        if "\\u" in line and any(map(NOT_TEXT.search, texts.values())):
            raise UserError(f"{file}, line {number}: an escape spells half a character, or NUL.")
        yield number, {key: texts.get(key, "") for key in found}


def _nothing(_: str) -> None:
    """Pandas writes NaN for a missing sentence."""
