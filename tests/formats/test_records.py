import gzip
import json
import os

import openpyxl
import pytest

from tests.tiny import corpus_of
from tests.tiny import read_files as read
from uvmt_jax import UserError
from uvmt_jax.data.readers import read_rows, read_terms

ROWS = [("Salt & sugar.", "Sal y azúcar."), ("Press here.", "Pulse aquí.")]
TMX = """<?xml version="1.0" encoding="{encoding}"?>{doctype}
<tmx version="1.4"><header srclang="en"/><body>
<tu><tuv xml:lang="es-LA"><seg>Sal y azúcar.</seg></tuv><tuv xml:lang="EN-US"><note>No</note>
<seg>Salt &amp; {sugar}.</seg></tuv></tu>
<tu><tuv lang="en-US"><seg>Press <bpt i="1">&lt;b></bpt><hi>here</hi><ept i="1">&lt;/b></ept>.</seg>
</tuv><tuv lang="es-LA"><seg>Pulse
  aquí.</seg></tuv></tu>
</body></tmx>"""


def tmx(encoding="utf-8", doctype="", sugar="sugar"):
    return TMX.format(encoding=encoding, doctype=doctype, sugar=sugar).encode(encoding)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "content",
    [
        tmx(),
        tmx("utf-16"),
        tmx(doctype='<!DOCTYPE tmx SYSTEM "tmx14.dtd">'),
        tmx(doctype='<!DOCTYPE tmx [<!ENTITY s "sugar">]>', sugar="&s;"),
    ],
)
def test_a_translation_memory(tmp_path, content):
    assert read(tmp_path, {"a.tmx.gz": gzip.compress(content)}) == ROWS
    assert corpus_of(tmp_path / "a.tmx.gz", languages=()).languages == ("es-LA", "en-US")


def test_an_entity_is_never_read_from_another_file(tmp_path):
    (tmp_path / "other").write_text("private")
    doctype = f'<!DOCTYPE tmx [<!ENTITY s SYSTEM "{(tmp_path / "other").as_uri()}">]>'
    with pytest.raises(UserError, match="Entity 's'"):
        read(tmp_path, {"a.tmx": tmx(doctype=doctype, sugar="&s;")})


@pytest.mark.parametrize(
    "shape",
    [
        lambda en, es: {"id": 7, "es": es, "en": en},
        lambda en, es: {"id": "a", "translation": {"en": en, "es": es}},
        lambda en, es: {"source": en, "target": es, "tags": []},
    ],
)
def test_json_lines(tmp_path, shape):
    assert read(tmp_path, {"a.jsonl": "\r\n\n".join(json.dumps(shape(*r)) for r in ROWS)}) == ROWS


def test_a_workbooks_sheet_and_columns(tmp_path):
    table = [["Phrases"], [], ["No", "Spanish", "English"], *([1, es, en] for en, es in ROWS)]
    more = [["One", 1.0, "#N/A"], ["Two", 2.5, "Dos"]]
    path = workbook(tmp_path / "a.xlsx", Notes=more, Data=table)
    assert list(read_rows(corpus_of(path))) == [(4, ROWS[0]), (5, ROWS[1])]
    for sheet in ("notes", "2"):
        rows = read_rows(corpus_of(path, sheet=sheet, columns=("2", "3")))
        assert [row for _, row in rows] == [("1", ""), ("2.5", "Dos")]
    with pytest.raises(UserError, match=r"sheets A, B\. Choose one with --sheet"):
        list(read_rows(corpus_of(workbook(path, A=ROWS, B=ROWS))))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.tmx": tmx().replace(b"es-LA", b"fr")}, "no text in es, only in fr, en-US"),
        ({"a.tmx": tmx()[:-9]}, "a.tmx is damaged"),
        ({"a.xlsx": "a,b"}, "a.xlsx is damaged"),
        ({"a.jsonl": '{"en": "a", "es": "b"}\n{"en": '}, "line 2: JSON Lines"),
        ({"a.json": '[{"en": "a", "es": "b"}]'}, "one whole object a line"),
        ({"a.jsonl": '{"q": "a", "a": "b"}'}, "the keys q, a do not name en, es"),
        ({"a.jsonl": '{"en": "\\ud83d", "es": "b"}'}, "half a character"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, files)


@pytest.mark.skipif("UVMT_DATA" not in os.environ, reason="needs the real corpora")
def test_the_files_of_tico19():
    memory = corpus_of("formats/tico19.en-es-LA.tmx.gz", languages=())
    assert (memory.languages, len(list(read_rows(memory)))) == (("en", "es-LA"), 3071)
    terms = corpus_of("formats/tico19.g_es-ES_en.csv", languages=())
    assert terms.languages == ("es-ES", "en")
    forward, backward = (read_terms(terms.path[0], way) for way in (["es", "en"], ["en", "es"]))
    assert forward == [pair[::-1] for pair in backward]
