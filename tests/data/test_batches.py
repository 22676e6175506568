import collections
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tiny import assert_identical, corpus_of, write_table
from uvmt_jax import UserError
from uvmt_jax.config import DataConfig, TrainConfig
from uvmt_jax.data import phrasebook
from uvmt_jax.data.batches import Batches, choose_directions
from uvmt_jax.data.packing import pack
from uvmt_jax.data.prepare import prepare
from uvmt_jax.text.spans import MARKS
from uvmt_jax.tokens import END

LANGUAGES = ("en", "es", "fr")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rows = phrasebook.rows(LANGUAGES)[:300]
    rows = [tuple(" ".join([s] * (1 + i % 9)) for s in row) for i, row in enumerate(rows)]
    path = write_table(tmp_path_factory.mktemp("data") / "a.tsv", rows)
    return prepare(DataConfig(train=(corpus_of(path, languages=LANGUAGES),)))


def batches_of(data, names=(), seed=0, share=0.0):
    config = TrainConfig(batch_tokens=512, placeholders=share, noise=share)
    return Batches(data, choose_directions(data.config, names), config, seed)


def sentences(vocabulary, tokens):
    parts = (np.split(row, np.flatnonzero(row == END) + 1)[:-1] for row in tokens)
    return [vocabulary.decode(ids.tolist()) for row in parts for ids in row]


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 12)), min_size=1))
def test_packing_uses_each_pair_once_within_capacity(lengths):
    members, offsets = pack(np.array(lengths), 12)
    assert sorted(members) == list(range(len(lengths)))
    assert np.add.reduceat(np.array(lengths)[members], offsets[:-1]).max() <= 12


def test_an_epoch_holds_each_pair_once_in_a_few_shapes(data):
    batches, seen, shapes = batches_of(data), collections.defaultdict(list), set()
    for step in range(batches.per_epoch, 2 * batches.per_epoch):
        tokens, _, directions = batches[step]
        assert directions == (tuple(tokens), tuple(tokens)[::-1])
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
    assert {batches[step].directions for step in range(20)} == {(("fr", "en"),)}
    with pytest.raises(UserError, match="no corpus has 'de-en'"):
        batches_of(data, ["de-en"])


def hidden_words(sentence, masked):
    pairs = zip(*(re.findall(r"[^ .¿?]+", text) for text in (sentence, masked)), strict=True)
    return {mark: word for word, mark in pairs if mark in MARKS}


def test_placeholders_stand_for_the_same_words_and_only_sources_are_roughened(data):
    plain, changed = (batches_of(data, ["en-es"], share=share) for share in (0, 1))
    swaps, rough = collections.Counter(), 0
    for step in range(plain.per_epoch):
        before, after, typed = (
            [sentences(data.vocabularies[code], rows[code]) for code in ("en", "es")]
            for rows in (plain[step].tokens, changed[step].tokens, changed[step].sources)
        )
        rough += sum(a != b for a, b in zip(after[1], typed[1], strict=True))
        for en, es, masked_en, masked_es in zip(*before, *after, strict=True):
            assert masked_en[-1] + masked_es[-1] == en[-1] + es[-1]
            hidden = [hidden_words(en, masked_en), hidden_words(es, masked_es)]
            swaps.update((word, hidden[1][mark]) for mark, word in hidden[0].items())
    assert rough > 100
    assert {es for en, es in swaps if en == "car"} == {"coche"}
