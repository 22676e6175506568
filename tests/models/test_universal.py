import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tiny import MODELS, VARIANTS, assert_close, assert_identical, row_of
from uvmt_jax.config import ModelConfig
from uvmt_jax.models.attention import SCORES, Memory
from uvmt_jax.models.cells import LSTM
from uvmt_jax.models.gru import Restart
from uvmt_jax.models.layers import Dropout
from uvmt_jax.models.universal import UniversalVector
from uvmt_jax.models.weights import blank_weights, initial_weights, pad, trim, variables
from uvmt_jax.tokens import END

SIZE, LENGTH = 32, 16
SENTENCE = st.lists(st.integers(END + 1, SIZE - 1), min_size=1, max_size=4)
each_model = pytest.mark.parametrize("name", MODELS | VARIANTS)


@functools.cache
def build(name):
    model, random = UniversalVector((MODELS | VARIANTS)[name], SIZE), np.random.default_rng(0)
    blank = variables(blank_weights(model, {"a": SIZE, "b": SIZE}))
    params = jax.tree.map(lambda x: random.normal(0, 0.4, x.shape).astype(np.float32), blank)
    teach = jax.jit(lambda s, t: model.apply(params, "a", "b", s[:, None], t[:, None]))
    return model.bind(params), teach


@each_model
@settings(max_examples=15)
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
    memory, state = encode(row_of(4, source)[:, None]), model.empty_state(1, 6)
    for position, previous in enumerate([END, *target]):
        outputs, state, attention = decode(np.array([[previous]]), state, memory)
        assert_close(outputs[0], taught.outputs[position])
        assert_close(attention[0], taught.attention[position, :, :4])
        assert_close(attention.sum(), 1.0)


def unit(x):
    return x / np.linalg.norm(x)


FORMULAS = {
    "paper": lambda p, t, s: p["v_a"] @ (t * (s @ p["w_a"]["kernel"])) / 2,
    "general": lambda p, t, s: t @ (s @ p["w_a"]["kernel"]) / 2,
    "dot": lambda p, t, s: t @ s / 2,
    "additive": lambda p, t, s: p["v_a"] @ np.tanh(t @ p["u_a"]["kernel"] + s @ p["w_a"]["kernel"]),
    "cosine": lambda p, t, s: 2 * np.exp(p["log_strength"][0]) * unit(t) @ unit(s),
}


@pytest.mark.parametrize("name", [*FORMULAS, "local"])
def test_attention_is_the_softmax_of_its_formula(name):
    random = np.random.default_rng(0)
    h_t, h_s = random.normal(size=(1, 1, 4)), random.normal(size=(20, 1, 4))
    p = {key: {"kernel": random.normal(size=(4, 4))} for key in ("w_a", "u_a", "w_p")}
    p |= {"v_a": random.normal(size=4), "v_p": random.normal(size=4), "log_strength": np.ones(1)}
    module = SCORES[name](ModelConfig(width=4, heads=1), jnp.float32).bind({"params": p})
    scores = np.array([FORMULAS.get(name, FORMULAS["general"])(p, h_t[0, 0], s) for s in h_s[:, 0]])
    expected = np.exp(scores)
    if name == "local":
        centre = 20 / (1 + np.exp(-p["v_p"] @ np.tanh(h_t[0, 0] @ p["w_p"]["kernel"])))
        distance = np.arange(20) + 0.5 - centre
        expected *= (abs(distance) <= 5) * np.exp(-(distance**2) / (2 * 2.5**2))
    memory = Memory(module.keys(h_s), h_s.reshape(1, 1, 20, 4), np.ones((1, 1, 20), bool), None)
    context, weights = jax.jit(lambda: module.clone().apply({"params": p}, h_t, memory))()
    assert_close(weights[0, 0], expected / expected.sum(), 1e-4)
    assert_close(context[0, 0], expected @ h_s[:, 0] / expected.sum(), 1e-4)


def test_the_lstm_is_flaxs():
    random = np.random.default_rng(0)
    x, w, u, b = (random.normal(size=s).astype("f") for s in [(3, 2, 5), (5, 16), (4, 16), 16])
    params = {"kernel": w, "recurrent_kernel": u, "bias": b}
    ours, _ = jax.jit(LSTM(4, jnp.float32).apply)(
        {"params": params}, x, Restart(np.zeros((3, 2), bool))
    )
    theirs = {}
    for gate, *parts in zip("ifog", *(np.split(a, 4, -1) for a in (w, u, b)), strict=True):
        theirs[f"i{gate}"] = {"kernel": parts[0]}
        theirs[f"h{gate}"] = {"kernel": parts[1], "bias": parts[2] + (gate == "f")}
    state, step = (np.zeros((2, 4), "f"),) * 2, jax.jit(nn.LSTMCell(4).apply)
    for position in range(3):
        state, output = step({"params": theirs}, state, x[position])
        assert_close(ours[position], output)


def test_shared_attention_is_in_the_core():
    for name, in_core in (("local_lstm", True), ("additive_fed", False)):
        core, bank = blank_weights(UniversalVector(VARIANTS[name], SIZE), {"a": SIZE})
        assert ("attention_0" in core, "attention_0" in bank["a"]) == (in_core, not in_core)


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
