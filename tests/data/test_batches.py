import collections
import dataclasses
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tiny import assert_identical, corpus_of, write_table
from uvmt_jax import UserError
from uvmt_jax.config import Corpus, DataConfig, TrainConfig
from uvmt_jax.data import phrasebook
from uvmt_jax.data.batches import Batches, Pairs, Unpaired
from uvmt_jax.data.packing import pack
from uvmt_jax.data.prepare import locate_all, prepare
from uvmt_jax.data.streams import choose_directions, streams_for
from uvmt_jax.text.spans import MARKS
from uvmt_jax.tokens import END

LANGUAGES = ("en", "es", "fr")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rows = phrasebook.rows(LANGUAGES)[:300]
    rows = [tuple(" ".join([s] * (1 + i % 9)) for s in row) for i, row in enumerate(rows)]
    path = write_table(tmp_path_factory.mktemp("data") / "a.tsv", rows)
    return prepare(DataConfig(train=(corpus_of(path, languages=LANGUAGES),)))


def batches_of(data, names=(), seed=0, share=0.0, **keys):
    config = TrainConfig(batch_tokens=512, placeholders=share, noise=share, **keys)
    return Batches(data, streams_for(data, choose_directions(data.config, names)), config, seed)


def sentences(vocabulary, tokens):
    parts = (np.split(row, np.flatnonzero(row == END) + 1)[:-1] for row in tokens)
    return [vocabulary.decode(ids.tolist()) for row in parts for ids in row]


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 12)), min_size=1))
def test_packing_uses_each_pair_once_within_capacity(lengths):
    members, offsets = pack(np.array(lengths), 12)
    assert sorted(members) == list(range(len(lengths)))
    assert np.add.reduceat(np.array(lengths)[members], offsets[:-1]).max() <= 12


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 12)), min_size=1))
def test_short_pairs_fill_the_rows_of_long_ones_and_open_none(pairs):
    lengths = np.array([*pairs, (7, 7)])
    members, offsets = pack(lengths, 12, above=6)
    is_long = lengths.max(axis=1) > 6
    assert len(set(members)) == len(members)
    assert is_long[members].sum() == is_long.sum()
    assert np.logical_or.reduceat(is_long[members], offsets[:-1]).all()
    room = 12 - np.add.reduceat(lengths[members], offsets[:-1])
    assert not (np.delete(lengths, members, 0)[:, None] <= room).all(axis=2).any()


def test_an_epoch_holds_each_pair_once_in_a_few_shapes(data):
    batches, seen, shapes = batches_of(data), collections.defaultdict(list), set()
    for step in range(batches.per_epoch, 2 * batches.per_epoch):
        there, back = batches[step]
        assert_identical((back.direction.reverse, back.target, back.source), there[:3])
        tokens = dict(zip(there.direction, there[1:3], strict=True))
        sides = [sentences(data.vocabularies[code], side) for code, side in tokens.items()]
        seen[tuple(tokens)] += zip(*sides, strict=True)
        shapes |= {side.shape for side in tokens.values()}
    (corpus,) = data.train
    assert len(seen) == 3
    for pair, found in seen.items():
        expected = zip(*(corpus.text.columns[c].texts(corpus.rows) for c in pair), strict=True)
        assert sorted(found) == sorted(expected)
    assert shapes == {(16, 32), (8, 64), (4, 128)}


def test_a_batch_depends_on_the_seed_and_the_step_alone(data):
    walked = batches_of(data, share=0.2)
    in_order = [walked[step] for step in range(150)]
    assert_identical(batches_of(data, share=0.2)[149], in_order[149])
    assert str(batches_of(data, seed=1, share=0.2)[149]) != str(in_order[149])


def test_only_the_chosen_directions_are_trained(data):
    batches = batches_of(data, ["FR-en"])
    assert {pairs.direction for step in range(20) for pairs in batches[step]} == {("fr", "en")}
    with pytest.raises(UserError, match="no corpus has 'de-en'"):
        batches_of(data, ["de-en"])


def hidden_words(sentence, masked):
    pairs = zip(*(re.findall(r"[^ .¿?]+", text) for text in (sentence, masked)), strict=True)
    return {mark: word for word, mark in pairs if mark in MARKS}


def test_placeholders_stand_for_the_same_words_and_only_sources_are_roughened(data):
    plain, changed = (batches_of(data, ["en-es", "es-en"], share=share) for share in (0, 1))
    swaps, rough = collections.Counter(), 0
    for step in range(plain.per_epoch):
        before, after, typed = (
            [
                sentences(data.vocabularies[code], x)
                for code, x in zip(("en", "es"), rows, strict=True)
            ]
            for rows in (
                [pairs.target for pairs in plain[step][::-1]],
                [pairs.target for pairs in changed[step][::-1]],
                [pairs.source for pairs in changed[step]],
            )
        )
        rough += sum(a != b for a, b in zip(after[1], typed[1], strict=True))
        for en, es, masked_en, masked_es in zip(*before, *after, strict=True):
            assert masked_en[-1] + masked_es[-1] == en[-1] + es[-1]
            hidden = [hidden_words(en, masked_en), hidden_words(es, masked_es)]
            swaps.update((word, hidden[1][mark]) for mark, word in hidden[0].items())
    assert rough > 100
    assert {es for en, es in swaps if en == "car"} == {"coche"}


@pytest.fixture(scope="module")
def two_corpora(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("two"), phrasebook.rows(LANGUAGES)
    large = corpus_of(write_table(folder / "a", rows[:1800]))
    small = corpus_of(
        write_table(folder / "b", [r[::2] for r in rows[:200]]), languages=("en", "fr")
    )
    text = Corpus((str(write_table(folder / "c.fr", [row[2:] for row in rows[:900]])),))
    return locate_all(
        DataConfig(train=(large, small), monolingual=(text,), valid_size=0, test_size=9)
    )


@pytest.mark.parametrize(
    ("weight", "temperature", "share"), [(1, 1, 0.1), (9, 1, 0.5), (1, 2, 0.25)]
)
def test_weights_and_temperature_set_a_corpus_share(two_corpora, weight, temperature, share):
    large, small = two_corpora.train
    train = large, dataclasses.replace(small, weight=weight)
    data = prepare(dataclasses.replace(two_corpora, train=train, monolingual=()))
    batches = batches_of(data, temperature=temperature)
    french = [("fr" in batches[step][0].direction) for step in range(batches.per_epoch)]
    assert np.mean(french) == pytest.approx(share, abs=0.05)


def test_a_corpus_teaches_only_the_directions_that_it_names(two_corpora):
    def taught(*names):
        large, small = two_corpora.train
        train = large, dataclasses.replace(small, directions=names)
        batches = batches_of(prepare(dataclasses.replace(two_corpora, train=train, monolingual=())))
        return {str(p.direction) for step in range(batches.per_epoch) for p in batches[step]}

    assert taught("fr-EN") == {"en-es", "es-en", "fr-en"}
    with pytest.raises(UserError, match="does not have 'es-en'"):
        taught("es-en")


def test_missing_directions_and_monolingual_text_wait_for_the_model(two_corpora):
    data = prepare(two_corpora)
    batches = batches_of(data, ["all"], steps=200)
    made = {step: batch for step in range(200) if isinstance(batch := batches[step], Unpaired)}
    assert (min(made), len(made)) == (51, 75)
    assert {(b.language, str(b.made), *map(str, b.directions)) for b in made.values()} == {
        ("es", "en-fr", "fr-es", "es-fr"),
        ("fr", "en-es", "es-fr", "fr-es"),
        ("fr", "fr-en", "en-fr"),
    }
    assert len(data.monolingual[0].rows) < 900  # held-out sentences leave it too
    with pytest.raises(UserError, match="no corpus teaches es-fr, and no third"):
        batches_of(data, ["es-en", "es-fr"])


def test_packed_pairs_keep_their_weights_and_leave_out_what_cannot_fit():
    pairs = Pairs.packed(("a", "b"), [[5], [6] * 9, [7]], [[8, 8], [9], [4]], (2, 6), [1, 2, 3])
    assert set(zip(pairs.target.ravel(), pairs.weights.ravel(), strict=True)) == {
        *[(8, 1), (END, 1), (4, 3), (END, 3), (0, 0)]
    }
