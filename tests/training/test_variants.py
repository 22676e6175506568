"""Every variant of the model learns by the one step, and is searched by the one search."""

import jax
import numpy as np
import pytest

from tests.tiny import VARIANTS, row_of
from uvmt_jax.models.bank import head_of
from uvmt_jax.models.head import Head
from uvmt_jax.models.universal import UniversalVector
from uvmt_jax.models.weights import blank_weights
from uvmt_jax.search.beam import Rules
from uvmt_jax.training import devices
from uvmt_jax.training.objective import Settings, Task
from uvmt_jax.training.state import new_state, params_of, place_state
from uvmt_jax.training.step import Inputs, Program, parallel_step
from uvmt_jax.translation import decoding

SIZES = {"a": 32, "b": 32}
SOURCE = np.stack([row_of(4, ids) for ids in ([20, 21], [22], [21, 20, 23])])
TARGET = np.stack([row_of(4, ids) for ids in ([25], [26, 27, 26], [26, 28])])


@pytest.fixture(autouse=True)
def quick_compilation():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.mark.parametrize("name", VARIANTS)
def test_it_learns_three_pairs_by_heart(name):
    model, random = UniversalVector(VARIANTS[name], 32), np.random.default_rng(0)
    blank = blank_weights(model, SIZES)
    weights = jax.tree.map(lambda x: random.normal(0, 0.3, x.shape).astype("f"), blank)
    state, step = place_state(new_state(weights, "adam")), parallel_step(Program(model, "adam"))
    inputs = devices.split_rows(Inputs((Task("a", "b", SOURCE, TARGET, np.uint32([1, 2, 3])),), 0))
    for _ in range(150):
        state, _ = step(state, inputs, Settings(0.02, 0.0, 1.0, 0.0, 0.0, SIZES))
    weights, limits = devices.to_host(params_of(state)), np.int32([4, 4, 4])
    head = Head(*head_of(weights.bank["b"]), 32)
    found = decoding.search(model, weights, head, SOURCE, limits, Rules(1.0), None, 3, 4)
    assert found.tokens[:, 0].tolist() == TARGET.tolist()
