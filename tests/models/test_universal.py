import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tiny import MODELS, assert_close, assert_identical, row_of
from uvmt_jax.models.attention import PaperScore
from uvmt_jax.models.layers import Dropout
from uvmt_jax.models.universal import UniversalVector
from uvmt_jax.models.weights import initial_weights, pad, trim, variables
from uvmt_jax.tokens import END

SIZE, LENGTH = 32, 16
SENTENCE = st.lists(st.integers(END + 1, SIZE - 1), min_size=1, max_size=4)
each_model = pytest.mark.parametrize("name", MODELS)


@functools.cache
def build(name):
    model = UniversalVector(MODELS[name], SIZE)
    params = variables(initial_weights(model, {"a": SIZE, "b": SIZE}, seed=0))
    teach = jax.jit(lambda s, t: model.apply(params, "a", "b", s[:, None], t[:, None]))
    return model.bind(params), teach


@each_model
@given(pairs=st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=3))
def test_a_pair_is_blind_to_the_others_in_its_row(name, pairs):
    _, teach = build(name)
    packed = teach(*(row_of(LENGTH, *side) for side in zip(*pairs, strict=True))).outputs
    alone = [
        np.asarray(teach(row_of(LENGTH, s), row_of(LENGTH, t)).outputs)[: len(t) + 1]
        for s, t in pairs
    ]
    assert_close(np.asarray(packed)[: sum(map(len, alone))], np.concatenate(alone))


@each_model
def test_stepwise_decoding_without_padding_equals_teacher_forcing_with_it(name):
    model, teach = build(name)
    source, target = [5, 9, 7], [4, 8, 6, 20]
    taught = jax.device_get(teach(row_of(LENGTH, source), row_of(LENGTH, target)))
    encode = jax.jit(lambda tokens: model.encode("a", "b", tokens, np.zeros((1, 1), int)))
    decode = jax.jit(lambda *arguments: model.decode("b", *arguments))
    memory, state = encode(row_of(4, source)[:, None]), model.empty_state(1)
    for position, previous in enumerate([END, *target]):
        outputs, state, attention = decode(np.array([[previous]]), state, memory)
        assert_close(outputs[0], taught.outputs[position])
        assert_close(attention[0], taught.attention[position, :, :4])
        assert_close(attention.sum(), 1.0)


def test_the_papers_score_is_its_formula():
    random = np.random.default_rng(0)
    h_t, h_s, w_a, v_a = (random.normal(size=s) for s in [(2, 1, 4), (3, 1, 4), (4, 4), 4])
    params = {"params": {"w_a": {"kernel": w_a}, "v_a": v_a}}
    score = PaperScore(4, 1, jnp.float32).bind(params)
    expected = np.einsum("k,tk,jk,sj->ts", v_a, h_t[:, 0], w_a, h_s[:, 0]) / np.sqrt(4)
    assert_close(score(h_t, score.keys(h_s))[0, 0], expected)


def test_tables_are_padded_for_programs_and_trimmed_for_storage():
    model, sizes = UniversalVector(MODELS["paper"], SIZE), {"en": 20, "es": 27}
    weights = initial_weights(model, sizes, seed=0)
    assert weights.bank["en"]["source_table"].shape[0] == 20
    assert pad(weights, SIZE).bank["en"]["source_table"].shape[0] == SIZE
    assert_identical(trim(pad(weights, SIZE), sizes), weights)


def test_dropout_drops_at_its_rate_independently():
    @jax.jit
    def two_masks(seeds):
        dropout = Dropout(jnp.float32(0.3), seeds)
        return [dropout(jnp.ones((40, len(seeds), 100))) for _ in range(2)]

    seeds = np.random.default_rng(0).integers(2**32, size=25, dtype=np.uint32)
    first, second = map(np.asarray, two_masks(seeds))
    assert (first == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    for other in (second, *(np.roll(first, 1, axis) for axis in range(3))):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.02
