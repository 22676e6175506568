"""The objectives in `experiments/`, which use the public interface alone."""

import functools

import jax
import numpy as np
import pytest

from experiments.connected_learning import connected_losses
from experiments.dual_learning import DualLearning, Trigrams
from tests.tiny import MODELS, row_of
from uvmt_jax.data import phrasebook
from uvmt_jax.languages import Direction
from uvmt_jax.models.weights import blank_weights, variables
from uvmt_jax.objectives import Engine, Settings, Task, UniversalVector, Unpaired
from uvmt_jax.runs.model import load_model

SIZES = {"a": 32, "b": 32}


def test_a_pass_depends_on_the_one_before_unless_it_is_cut_off_or_weighs_nothing():
    model, random = UniversalVector(MODELS["paper"], 32), np.random.default_rng(0)
    weights = jax.tree.map(lambda x: random.normal(size=x.shape), blank_weights(model, SIZES))
    x, y, other = (row_of(8, ids, [20])[None] for ids in ([21, 22], [23], [24, 25]))

    @jax.jit
    def second_loss(first_source, cut, weight=1.0):
        tasks = [
            Task("a", "b", first_source, y, np.uint32([7])),
            Task("b", "a", y, x, np.uint32([7]), weight * np.ones(x.shape)),
        ]
        settings = Settings(0, 0, 0, np.float32(0), 0.0, SIZES)
        return connected_losses(model.bind(variables(weights)), tasks, settings, cut)[1]

    loss = functools.partial(second_loss, weight=1.0)
    assert loss(x, 0.0) != loss(other, 0.0)
    assert loss(x, 1.0) == loss(other, 1.0) == pytest.approx(-loss(x, 1.0, weight=-2.0) / 2)


def test_dual_learning_favours_the_better_of_two_samples(trained):
    description, weights = load_model(trained)
    es, en = (description.vocabularies[code] for code in ("es", "en"))
    english, spanish = zip(*phrasebook.rows(["en", "es"])[::30], strict=True)
    objective, way, engine = DualLearning(), Direction("es", "en"), Engine(description, weights)
    objective._models = {"en": Trigrams(en.encode(english), len(en))}
    ids = es.encode(spanish[:100])
    batch = Unpaired("es", ids, way, ids, (way.reverse,), (100, 16))
    _, forward = objective.unpaired(batch, engine, 0)
    right, rewards = {tuple(ids) for ids in en.encode(english)}, {True: [], False: []}
    for row, row_weights in zip(forward.target, forward.weights, strict=True):
        if row[0]:
            rewards[tuple(row[: list(row).index(2)]) in right].append(row_weights[0])
    assert np.mean(rewards[True]) > 0 > np.mean(rewards[False])
