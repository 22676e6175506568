import gzip
import unicodedata
import zipfile

import pytest

from tests.tiny import corpus_of
from uvmt_jax import UserError
from uvmt_jax.data.lines import MAX_LINE
from uvmt_jax.data.readers import read_rows

ROWS = [("Hello.", "Hola."), ('"Wait', "Espera"), ("Where is it?", "¿Dónde está?"), ("No", "No")]
CLEAN = "".join(f"{en}\t{es}\n" for en, es in ROWS)
SIDES = ["".join(f"{row[side]}\n" for row in ROWS) for side in (0, 1)]


def read(folder, files, **keys):
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_rows(corpus_of(*(folder / name for name in files), **keys)))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.rstrip(),
        "\n\t\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\t", "  \t "),
        CLEAN.replace("\n", "\tCC-BY 2.0\n"),
        CLEAN.replace('"Wait', '"""Wait"'),
        "".join('"{}"\t"{}"\n'.format(en.replace('"', '""'), es) for en, es in ROWS),
        unicodedata.normalize("NFD", CLEAN),
        "EN\tES\n" + CLEAN,
        "My phrases\t\n\nEnglish\tSpanish\n" + CLEAN,
        "source\ttarget\n" + CLEAN,
        "id\tEspañol\tInglés\n" + "".join(f"7\t{es}\t{en}\n" for en, es in ROWS),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_rows(tmp_path, text):
    assert read(tmp_path, {"a.tsv": text}) == ROWS


def test_a_tab_within_quotes_is_text(tmp_path):
    assert read(tmp_path, {"a.tsv": CLEAN + '"a\tb"\tc\n'}) == [*ROWS, ("a\tb", "c")]


def test_gzipped_files(tmp_path):
    assert read(tmp_path, {"a.tsv.gz": gzip.compress(CLEAN.encode())}) == ROWS
    assert read(tmp_path, {"a.en.gz": gzip.compress(SIDES[0].encode()), "a.es": SIDES[1]}) == ROWS


@pytest.mark.parametrize(
    "members",
    [
        {"x/_about.txt": "About", "x/spa.txt": CLEAN, "__MACOSX/x/._spa.txt": ""},
        {"README": "About", "a.es": SIDES[1], "a.en": SIDES[0]},
    ],
)
def test_zipped_files(tmp_path, members):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    assert list(read_rows(corpus_of(tmp_path / "a.zip"))) == ROWS


@pytest.mark.parametrize("inside", ["\u2028", "\x85", "\r"])
def test_only_a_line_feed_ends_a_line(tmp_path, inside):
    rows = read(tmp_path, {"a.en": f"a{inside}b\n\nc\n\n\n", "a.es": "x\ny\nz"})
    assert rows == [(f"a{inside}b", "x"), ("", "y"), ("c", "z")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(tmp_path, encoding):
    files = {"a.tsv": CLEAN.encode(encoding)}
    with pytest.raises(UserError, match=r"a.tsv, line \d: .*encoding"):
        read(tmp_path, files)
    assert read(tmp_path, files, encoding=encoding) == ROWS


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.tsv": CLEAN + "one cell\n"}, "a.tsv, line 5: expected 2 tab-separated columns"),
        ({"a.en": "a\n" * 1200, "a.es": "b\n" * 500}, "a.en has 1,200 and .*a.es has 500"),
        ({"a.tsv": CLEAN.replace("\n", "\r")}, "CR alone"),
        ({"a.tsv": "".join(f"{n}\ta\tb\n" for n in range(9))}, "column 1 holds numbers"),
        ({"a.tsv": "English\tFrench\n" + CLEAN}, "header .* does not name en, es"),
        ({"a.tsv": "a" * (MAX_LINE + 5)}, "line 1: longer than"),
        ({"a.zip": CLEAN}, "a.zip is damaged"),
        ({"a.gz": gzip.compress(CLEAN.encode())[:-12]}, "a.gz is damaged"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_and_place(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, files)
