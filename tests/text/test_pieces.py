"""Text handling around a model that repeats its input."""

import dataclasses
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uvmt_jax.data import phrasebook
from uvmt_jax.text.accents import learn_accents
from uvmt_jax.text.glossary import Glossary
from uvmt_jax.text.pieces import Splitter
from uvmt_jax.text.restoring import rejoin, restore
from uvmt_jax.text.vocabulary import Vocabulary
from uvmt_jax.tokens import END

PHRASES = [es for _, es in phrasebook.rows(["en", "es"])[::10]]
EXTRA = ["Vi a Tom y al Sr. Pérez en el mar.", "No, ayer él rompe 7 jarras de whisky fuerte."]
LONGEST = 16


@pytest.fixture(scope="module")
def splitter():
    return Splitter("es", Vocabulary.train(PHRASES + EXTRA * 12, 700, "bpe", "es"), LONGEST)


def echo(splitter, text, say=lambda ids: ids):
    (line,) = splitter.split([text])
    said = (restore(say(piece.ids), piece, line, splitter.vocabulary) for piece in line.pieces)
    return "".join(rejoin(line, [restored.text for restored in said]))


def shown(splitter, text):
    return [splitter.vocabulary.decode(piece.ids) for piece in splitter.split([text])[0].pieces]


def copied(splitter, text):
    return [s.text for piece in splitter.split([text])[0].pieces for s in piece.copies.values()]


@pytest.mark.parametrize(
    "span",
    [
        *("417,63 €", "$1,200.50", "10² m³", "-5 °C", "12/03/2027", "1 000 000", "COVID-19", "٣٤"),
        *("https://es.example.org/wiki/A_(b)?x=1&y=2#z", "www.example.org", "a.b+c@example.co.uk"),
        *(
            "{name}",
            "{{ user.name }}",
            "${HOME}",
            "%s",
            "%(count)d",
            "%1$s",
            "@ana",
            "notes_v2.txt",
        ),
        *(".5", "1e-5", "C++", "%name%", "[name]", "%.2e", "o'b@example.com", "t.co/abc"),
        *("Привет мир", "東京", "مرحبا بالعالم", "Ingrid Okonkwo", "O'Leary", "Tom Jean-Luc"),
    ],
)
def test_a_span_is_found_whole(splitter, span):
    for text in (f"Vi a {span}, ayer.", f"{span} ve la casa.", f"Ella ve a {span}."):
        assert copied(splitter, text) == [span]
        assert echo(splitter, text) == text


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("Vi el mar. No. Vi al Sr. Pérez.", ["Vi el mar.", "No.", "Vi al Sr. Pérez."]),
        (
            '1. "Vi la casa. ¿Dónde está?" 👩‍👩‍👧 <b>Ayer</b>',
            ["Vi la casa.", "¿Dónde está?", "Ayer"],
        ),
        ("¿DÓNDE ESTÁ TOM?", ["¿Dónde está Tom?"]),
        ("donde esta tom", ["Dónde está Tom"]),
        ("Ella Quiere Una Casa Roja", ["Ella quiere una casa roja"]),
        ("Vi la 🍕 de Tom.", ["Vi la \ufdd1 de Tom."]),
        ("Vi a Casa en el 7.", ["Vi a \ufdd2 en el \ufdd1."]),
        ("Ingrid Okonkwo Ve La Casa", ["\ufdd2 ve la casa"]),
        ("--- 42 😆 https://example.org", []),
    ],
)
def test_the_model_sees_tidy_sentences(splitter, text, pieces):
    assert shown(splitter, text) == pieces


def test_a_long_sentence_is_cut_at_its_clauses(splitter):
    clause = "ella no ve la mesa blanca de la casa vieja ayer"
    text = f"Ayer {clause}, {clause}; {clause}."
    assert [piece.rstrip(".").lower()[-len(clause) :] for piece in shown(splitter, text)] == [
        clause
    ] * 3
    assert echo(splitter, text) == text


PARTS = st.sampled_from([*" .,?¿\"'(\t😆€%{}-", "la casa ", "Ingrid", "東", "12", "NO ", "a.org"])


@given(text=st.lists(PARTS | st.text(max_size=3), max_size=60).map("".join))
def test_pieces_fit_and_no_digit_or_emoji_is_lost_whatever_the_model_says(splitter, text):
    assert all(len(piece.ids) <= LONGEST + 4 for piece in splitter.split([text])[0].pieces)
    (nonsense,) = splitter.vocabulary.encode(["La casa."])

    def kept(text):
        return [c for c in unicodedata.normalize("NFC", text) if c.isdecimal() or c in "😆€"]

    assert kept(echo(splitter, text, lambda _: [*nonsense, END])) == kept(text)


@given(text=st.sampled_from(PHRASES + EXTRA))
def test_the_quick_path_agrees_with_the_full_one(splitter, text):
    (quick,), (full,) = (splitter.split([line])[0].pieces for line in (text, f"{text} "))
    assert quick == full


def test_terms_are_found_as_words_in_any_case_and_without_accents(splitter):
    glossary = Glossary({"cámara": "Cam", "cámara web": "Webcam", "IT": "TI", "it": "lo", "5": "V"})
    found = glossary.find("CÁMARA WEB, camara, recámara, it, IT, 5.5", splitter.vocabulary.lexicon)
    assert [span.text for span in found] == ["Webcam", "Cam", "lo", "TI"]


def test_a_term_may_hold_brackets_or_look_like_a_link(splitter):
    glossary = Glossary({"casa (la)": "A", "node.js": "B", "org": "C", "covid": "D", "LA": "E"})
    text = "Vi casa (la) y Node.js en la a.org/x y covid-19."
    found = echo(dataclasses.replace(splitter, glossary=glossary), text)
    assert found == "Vi A y B en la a.org/x y D-19."


def test_tones_and_vowel_signs_are_not_taken_for_accents():
    assert learn_accents(["má mà ma", "mả mã mạ"] * 9) is None
    assert learn_accents(["काम कम"] * 9) == {}
