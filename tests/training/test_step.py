import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from tests.tiny import MODELS, assert_close, assert_identical, row_of, tiny_config
from uvmt_jax import override
from uvmt_jax.config import PHRASEBOOK, Corpus
from uvmt_jax.models.bank import head_of
from uvmt_jax.models.head import Head, logits
from uvmt_jax.models.universal import UniversalVector
from uvmt_jax.models.weights import initial_weights, pad, variables
from uvmt_jax.search.beam import Rules
from uvmt_jax.tokens import PAD
from uvmt_jax.training import devices
from uvmt_jax.training.loop import training_steps
from uvmt_jax.training.objective import Settings, Task
from uvmt_jax.training.optimizers import orthogonalize
from uvmt_jax.training.plan import open_plan
from uvmt_jax.training.state import fetch_state, new_state, params_of, place_state
from uvmt_jax.training.step import CORE, Inputs, Program, parallel_step
from uvmt_jax.translation import decoding

MODEL, SIZES = UniversalVector(MODELS["paper"], 32), {"a": 32, "b": 25}
TOKENS = {
    "a": np.stack([row_of(8, [5, 6], [7]), row_of(8, [9, 30, 4])]),
    "b": np.stack([row_of(8, [8], [3, 4, 5]), row_of(8, [20, 21, 22, 23, 24])]),
}
SETTINGS = Settings(0.01, 0.0, 0.0, 0.0, 0.0, SIZES)


@pytest.fixture(scope="module")
def state():
    return pad(new_state(initial_weights(MODEL, SIZES, 0), "adam"), MODEL.vocabulary)


def arguments(state, **changes):
    tasks = tuple(Task(s, t, TOKENS[s], TOKENS[t], np.uint32([1, 2])) for s, t in ("ab", "ba"))
    inputs = devices.split_rows(Inputs(tasks, np.int32(0)))
    return place_state(state), inputs, SETTINGS._replace(**changes)


def step(state, program=Program(MODEL, "adam"), **changes):  # noqa: B008
    new, metrics = parallel_step(program)(*arguments(state, **changes))
    return fetch_state(new, program.optimizer), devices.to_host(metrics)


def test_a_step_is_adam_on_the_sum_of_both_directions_losses(state):
    def mean_loss(model, source, target):
        outputs = model(source, target, TOKENS[source].T, TOKENS[target].T).outputs
        scores = logits(model.head(target, SIZES[target]), outputs, jnp.float32)
        losses = optax.softmax_cross_entropy_with_integer_labels(scores, TOKENS[target].T)
        return losses.mean(where=TOKENS[target].T != PAD)

    def total(weights):
        model = MODEL.bind(variables(weights))
        return mean_loss(model, "a", "b") + mean_loss(model, "b", "a")

    @jax.jit
    def plain_step(weights):
        gradients, adam = jax.grad(total)(weights), optax.adam(0.01, eps=1e-9)
        updates, _ = adam.update(gradients, adam.init(weights))
        return optax.apply_updates(weights, updates), optax.tree.norm(gradients)

    new, metrics = step(state)
    assert_close((params_of(new), metrics.gradient_norm), plain_step(params_of(state)), 2e-4)
    assert metrics.tokens == 21


def test_a_frozen_part_keeps_its_weights_and_moments(state):
    new, _ = step(state, Program(MODEL, "adam", frozen=frozenset([CORE, "a"])))
    assert_identical((new.core, new.bank["a"]), (state.core, state.bank["a"]))
    assert (new.bank["b"].params["head_bias"] != state.bank["b"].params["head_bias"]).any()


def test_a_step_without_a_finite_gradient_changes_nothing(state):
    new, metrics = step(state, label_smoothing=np.inf)
    assert not np.isfinite(metrics.gradient_norm)
    assert_identical(new, state)


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_keeps_singular_vectors_and_evens_out_their_values(shape):
    update = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    left, _, right = np.linalg.svd(update, full_matrices=False)
    values = left.T @ np.asarray(orthogonalize(update, jnp.float32)) @ right.T / (0.2 * 48**0.5)
    assert_close(values, np.diag(np.diag(values)), 1e-3)
    assert (abs(np.diag(values) - 1) < 0.35).all()


def test_one_program_serves_all_pairs_and_settings_and_spares_other_languages(tmp_path, caplog):
    config = tiny_config()
    data = dataclasses.replace(config.data, train=(Corpus((PHRASEBOOK,)),))
    with open_plan(dataclasses.replace(config, data=data), tmp_path) as plan:
        first, sizes = plan.description, plan.description.sizes
    state = new_state(initial_weights(first.model(), sizes, 0), config.train.optimizer)
    state = place_state(pad(state, first.model().vocabulary))
    changes = {"model.dropout": 0.3, "train.learning_rate": 0.1, "seed": 5}
    other = dataclasses.replace(first, config=override(first.config, changes))
    pairs = set()
    for number in range(12):
        before = devices.to_host(state)
        with jax.log_compiles(number > 0):
            ((_, state, _),) = training_steps(
                other if number else first, state, plan.batches, [number]
            )
        pairs.add(pair := plan.batches[number][0].direction)
        (absent,) = set(sizes) - set(pair)
        assert_identical(devices.to_host(state).bank[absent], before.bank[absent])
    assert len(pairs) == 3
    assert "Compiling" not in caplog.text


def test_accumulating_and_rematerialising_change_only_the_rounding(state):
    frugal = MODEL.clone(config=dataclasses.replace(MODEL.config, rematerialize=True))
    assert_close(
        step(state, Program(frugal, "adam", 2), dropout=0.3), step(state, dropout=0.3), 2e-4
    )


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_training_and_search_lower_for_accelerators(platform):
    model = UniversalVector(
        dataclasses.replace(MODELS["stacked"], rematerialize=True), 32, jnp.bfloat16
    )
    weights = pad(initial_weights(model, SIZES, 0), 32)
    update = jax.jit(parallel_step(Program(model, "muon", 2)))
    head = Head(*head_of(weights.bank["b"]), 32)
    search = (model, weights, head, TOKENS["a"], np.int32([5, 5]), Rules(1.0), None, 3, 8)
    for traced in (
        update.trace(*arguments(new_state(weights, "muon"))),
        decoding.search.trace(*search),
    ):
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        assert "stablehlo.while" in text
        assert "bf16" in text
        assert "callback" not in text
