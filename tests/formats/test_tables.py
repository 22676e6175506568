import bz2
import csv
import gzip
import io
import lzma
import unicodedata
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tiny import corpus_of
from tests.tiny import read_files as read
from uvmt_jax import UserError
from uvmt_jax.data.readers import read_rows
from uvmt_jax.formats import files as opening
from uvmt_jax.limits import MAX_CELL, MAX_LINE

ROWS = [("Hello.", "Hola."), ('"Wait', "Espera"), ("Where is it?", "¿Dónde está?"), ("No", "No")]
CLEAN = "".join(f"{en}\t{es}\n" for en, es in ROWS)
SIDES = ["".join(f"{row[side]}\n" for row in ROWS) for side in (0, 1)]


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
        "".join(f"{n}\t{en}\tid-{n}\t{es}\n" for n, (en, es) in enumerate(ROWS)),
        "Phrases\t2027\nText (en-GB)\tSpanish translation\n" + CLEAN,
        "EN\tES\n" + CLEAN.replace("No\tNo", "EN\tES\nNo\tNo"),
        CLEAN.replace("Where is it?\t¿Dónde está?", '"Where\nis\nit?"\t"¿Dónde\r\nestá?"'),
        *(
            f"{header}\n" + "".join(f"{es}\t{en}\n" for en, es in ROWS)
            for header in ("Espanol\tIngles", "Texto en español\tEnglish - US", "Spanish\tMeaning")
        ),
        CLEAN.replace("\t", "\t\t"),
        "id\tEspañol\tInglés\n" + "".join(f"7\t{es}\t{en}\n" for en, es in ROWS),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_rows(tmp_path, text):
    assert read(tmp_path, {"a.tsv": text}) == ROWS


def test_a_tab_within_quotes_is_text(tmp_path):
    assert read(tmp_path, {"a.tsv": CLEAN + '"a\tb"\tc\n'}) == [*ROWS, ("a\tb", "c")]


def test_quotes_that_open_and_close_in_different_rows_are_text(tmp_path):
    rows = [*ROWS, ("Wait", '"Espera'), ('Stop"', "Para")]
    assert read(tmp_path, {"a.tsv": "".join(f"{en}\t{es}\n" for en, es in rows)}) == rows


SENTENCE = st.from_regex(r'[a-zñ]{4}[a-z ,;|"]{0,12}(\n[a-z])?[.",]', fullmatch=True)


@given(
    rows=st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    header=st.sampled_from([("English", "Spanish"), ("EN", "ES"), ("eng", "spa")]),
)
def test_what_a_spreadsheet_saves_is_read_back(tmp_path_factory, rows, delimiter, quoting, header):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([header, *rows])
    found = read(tmp_path_factory.mktemp("csv"), {"a.csv": text.getvalue()}, languages=())
    assert [[cell.split() for cell in row] for row in found] == [
        [cell.split() for cell in row] for row in rows
    ]


@pytest.mark.parametrize(
    "text",
    [
        '"Yes, sir.","Sí, señor."\nNo.,No.\n',
        "Yes, sir.;Sí, señor.\nNo.;No.\n",
        "sep=|\nYes, sir.|Sí, señor.\nNo.|No.\n",
        ' "Yes, sir." , "Sí, señor." \n No. , No. \n',
        ',,\n,"Yes, sir.","Sí, señor."\n,No.,No.\n',
        'srcLang,tgtLang,source,target\nes-ES,en,"Sí, señor.","Yes, sir."\nes-ES,en,No.,No.\n',
    ],
)
def test_delimiters_and_layouts(tmp_path, text):
    assert read(tmp_path, {"a.csv": text}) == [("Yes, sir.", "Sí, señor."), ("No.", "No.")]


def test_columns_by_name_or_number(tmp_path):
    files = {"a.csv": "note,Answer,Question\nold,Hola.,Hello.\n"}
    assert read(tmp_path, files, columns=("question", "2")) == [ROWS[0]]
    with pytest.raises(UserError, match="Did you mean 'Answer'"):
        read(tmp_path, files, columns=("Question", "Anwser"))
    with pytest.raises(UserError, match="calls the chosen columns es, en"):
        read(tmp_path, {"a.csv": "es,en\nHola.,Hello.\n"}, columns=("1", "2"))


def test_languages_come_from_a_header_or_from_names(tmp_path):
    (tmp_path / "b.csv").write_text("id;Norwegian;Deutsch;zh_Hant\n1;Hei;Hallo;你好\n", "utf-8")
    assert corpus_of(tmp_path / "b.csv", languages=()).languages == ("no", "de", "zh-Hant")
    assert read(tmp_path, {"es.train.tok": SIDES[1], "en.train.tok": SIDES[0]}) == ROWS
    chinese = {"c.csv": "Chinese (Traditional),Chinese (Simplified),English\n們,们,s\n"}
    assert read(tmp_path, chinese, languages=("zh-Hans", "en")) == [("们", "s")]
    assert read(tmp_path, {"a_es.txt": SIDES[1], "a_en.txt": SIDES[0]}) == ROWS
    assert corpus_of(*sorted(tmp_path.glob("a_*")), languages=()).languages == ("en", "es")


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(tmp_path, monkeypatch, suffix, library):
    assert read(tmp_path, {f"a.tsv.{suffix}": library.compress(CLEAN.encode())}) == ROWS
    files = {f"a.en.{suffix}": library.compress(SIDES[0].encode()), "a.es": SIDES[1]}
    assert read(tmp_path, files) == ROWS
    monkeypatch.setattr(opening, "FREELY_UNPACKED", 10**5)
    with pytest.raises(UserError, match="unpacks to over"):
        read(tmp_path, {f"b.{suffix}": library.compress(b"\n" * 10**6)})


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
    assert [
        row for _, row in read_rows(corpus_of(tmp_path / "a.zip", languages=("en", "es")))
    ] == ROWS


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
        ({"a.tsv": "".join(f"{n}\ta\n" for n in range(9))}, "column 1 holds numbers"),
        ({"a.tsv": "English\tFrench\n" + CLEAN}, "header .* does not name en, es"),
        ({"a.tsv": "German\tFrench\n" + CLEAN}, "header .* does not name en, es"),
        ({"a.en": SIDES[0], "a.fr": SIDES[1]}, "do not fit the languages en, es"),
        ({"a.csv": 'a,b\nc,d\n"Wait,Espera\ne,f\n'}, "line 3: not valid CSV"),
        ({"a.csv": "a,b\nc,d\nYes, sir,Sí\n"}, "line 3: 3 columns"),
        ({"a.csv": "Come.,Bra ha.\nGood.,?y?.\nThanks.,Ak?e\nHow?,?te s?n\n"}, "in the place of"),
        ({"a.tsv": CLEAN + "a\t" + "b" * (MAX_CELL + 1)}, "line 5: a cell is longer"),
        ({"a.csv": "Sentence,Spanish,Source\nHi,Hola,Web\n"}, "header .* does not name en, es"),
        ({"a.tsv": "es\ten\tHola\tHi\n" * 3}, "column 1 holds codes"),
        ({"a.tsv": "en\tes\nI am\tyou know\tSoy\n"}, "line 2: 3 columns"),
        ({"a.tsv": "Hi\tHola\rGo\tVete\n"}, "CR alone"),
        ({"a.csv": "src_lang,src,en\n" + "es,Hola,Hello\n" * 60 + "fr,Salut,Hi"}, "line 62: fr"),
        ({"a.xls": CLEAN}, ".xls files cannot be read"),
        ({"a.bz2": CLEAN}, "Cannot unpack"),
        ({"a.tsv": "a" * (MAX_LINE + 5)}, "line 1: longer than"),
        ({"a.zip": CLEAN}, "a.zip is damaged"),
        ({"a.gz": gzip.compress(CLEAN.encode())[:-12]}, "a.gz is damaged"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_and_place(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, files)
