import collections

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tiny import assert_identical, corpus_of, write_table
from uvmt_jax import UserError
from uvmt_jax.config import DataConfig
from uvmt_jax.data import phrasebook
from uvmt_jax.data.batches import Batches, choose_directions
from uvmt_jax.data.packing import pack
from uvmt_jax.data.prepare import prepare
from uvmt_jax.tokens import END

LANGUAGES = ("en", "es", "fr")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rows = phrasebook.rows(LANGUAGES)[:300]
    rows = [tuple(" ".join([s] * (1 + i % 9)) for s in row) for i, row in enumerate(rows)]
    path = write_table(tmp_path_factory.mktemp("data") / "a.tsv", rows)
    return prepare(DataConfig(train=(corpus_of(path, languages=LANGUAGES),)))


def batches_of(data, names=(), seed=0):
    return Batches(data, choose_directions(data.config, names), 512, seed)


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
        tokens, directions = batches[step]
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
    walked = batches_of(data)
    in_order = [walked[step] for step in range(150)]
    assert_identical(batches_of(data)[149], in_order[149])
    assert str(batches_of(data, seed=1)[149]) != str(in_order[149])


def test_only_the_chosen_directions_are_trained(data):
    batches = batches_of(data, ["FR-en"])
    assert {batches[step].directions for step in range(20)} == {(("fr", "en"),)}
    with pytest.raises(UserError, match="no corpus has 'de-en'"):
        batches_of(data, ["de-en"])
