import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tiny import corpus_of, write_table
from uvmt_jax import UserError
from uvmt_jax.config import DataConfig
from uvmt_jax.data import phrasebook
from uvmt_jax.data.cleaning import Fate, dropped_rows
from uvmt_jax.data.prepare import prepare
from uvmt_jax.data.splits import sentence_hashes

ROWS = phrasebook.rows(["en", "es", "fr"])[:400]


def trained_on(corpus):
    return corpus.text.rows(corpus.rows)


def held_out_sentences(data):
    return {s for held in data.valid + data.test for row in held.rows for s in row}


def test_splits_ignore_the_order_of_rows_and_share_no_sentence(tmp_path):
    rows = ROWS + [(en.upper(), f"{es} Sí.") for en, es, _ in ROWS]
    forward, backward = (
        prepare(DataConfig(train=(corpus_of(write_table(tmp_path / name, order)),)))
        for name, order in [("a", rows), ("b", rows[::-1])]
    )
    assert (forward.valid, forward.test) == (backward.valid, backward.test)
    assert [len(held.rows) for held in forward.valid + forward.test] == [40, 40]
    parts = [forward.valid[0].rows, forward.test[0].rows, trained_on(forward.train[0])]
    valid, test, train = ({en.lower() for en, _ in part} for part in parts)
    assert not (valid & test or valid & train or test & train)


def test_a_test_sentence_leaves_every_corpus(tmp_path):
    english, spanish, _ = ROWS[0]
    french = [(english.upper().rstrip(".?"), "Autre chose.")] + [row[::2] for row in ROWS[1:]]
    config = DataConfig(
        train=(
            corpus_of(write_table(tmp_path / "es", [*ROWS, ("Lonely.", "")])),
            corpus_of(write_table(tmp_path / "fr", french), languages=("en", "fr")),
        ),
        test=(corpus_of(write_table(tmp_path / "test", [(english, spanish)])),),
        valid_size=0,
    )
    data = prepare(config)
    assert [list(c.fates[c.fates > 0]) for c in data.train] == [
        [Fate.HELD_OUT, Fate.EMPTY],
        [Fate.HELD_OUT],
    ]
    assert trained_on(data.train[1]) == french[1:]


@pytest.mark.parametrize(("a", "b"), [("काम", "कम"), ("ma'a", "maa"), ("sí", "si"), ("?", "!")])
def test_marks_and_apostrophes_keep_sentences_apart(a, b):
    assert len(set(sentence_hashes([a, b]))) == 2


@given(st.lists(st.text(), max_size=5))
def test_a_hash_does_not_depend_on_its_neighbours(sentences):
    assert list(sentence_hashes(sentences)) == [sentence_hashes([s])[0] for s in sentences]


def test_a_changed_file_is_not_served_from_the_cache(tmp_path):
    for rows in (ROWS[:10], ROWS[10:20]):
        data = prepare(DataConfig(train=(corpus_of(write_table(tmp_path / "a", rows)),)))
        assert trained_on(data.train[0]) == [row[:2] for row in rows]


def test_dropping_most_rows_for_length_is_refused(tmp_path):
    config = DataConfig(train=(corpus_of(write_table(tmp_path / "a", ROWS)),), max_length=4)
    with pytest.raises(UserError, match=r"longer than data\.max_length = 4"):
        prepare(config)


def test_each_dropped_row_has_its_reason_and_line(tmp_path):
    rows = [(en, es * 3) for en, es, _ in ROWS[:30]]  # threefold throughout
    rows += [("Work.", "काम"), ("Work.", "कम"), rows[0], ("", ""), ("Alone.", "")]
    rows += [("Yes.", "Sí, " * 60), ("a b " * 70, "c d " * 200)]
    config = DataConfig(
        train=(corpus_of(write_table(tmp_path / "a", rows)),), valid_size=0, test_size=0
    )
    (corpus,) = prepare(config).train
    found = {row["line"]: row["reason"] for row in dropped_rows(corpus.text, corpus.fates)}
    assert found == {33: "duplicate", 35: "empty", 36: "ratio", 37: "too_long"}


def test_a_file_of_duplicates_is_refused_unless_they_are_wanted(tmp_path):
    corpus = corpus_of(write_table(tmp_path / "a", ROWS[:5] * 3))
    with pytest.raises(UserError, match=r"most of its 15 rows.*\n10 \(from line 6\): a duplicate"):
        prepare(DataConfig(train=(corpus,)))
    assert len(prepare(DataConfig(train=(corpus,), deduplicate=False)).train[0].rows) == 15


def test_the_phrasebook_agrees_orders_negates_and_asks():
    rows = phrasebook.rows(["en", "es", "fr"])
    assert len({english for english, _, _ in rows}) == phrasebook.SIZE
    assert {
        ("She does not see the white car.", "Ella no ve el coche blanco.",
         "Elle ne voit pas la voiture blanche."),
        ("Where is my old bicycle?", "¿Dónde está mi bicicleta vieja?", "Où est mon vieux vélo ?"),
    } <= set(rows)  # fmt: skip


@pytest.mark.skipif("UVMT_DATA" not in os.environ, reason="needs the real corpora")
def test_the_papers_corpus():
    test = corpus_of(Path("bench/spa-eng.test.tsv"))
    data = prepare(DataConfig(train=(corpus_of("spa-eng.zip"),), test=(test,)))
    (corpus,) = data.train
    assert len(corpus.text.hashes) == 118_964
    assert not held_out_sentences(data) & {s for row in trained_on(corpus) for s in row}
    for row in corpus.rows[::500]:
        (text,) = corpus.text.columns["es"].texts([row])
        assert (
            data.vocabularies["es"].decode(
                corpus.tokens["es"].take(np.array([row])).values.tolist()
            )
            == text
        )
