"""The hand-written backward passes against autodiff of the plain formulas."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from tests.tiny import assert_close
from uvmt_jax.models.gru import Restart, Weights, gru
from uvmt_jax.models.head import Head, cross_entropy
from uvmt_jax.models.products import linear, match, mix

TOLERANCES = [(jnp.float32, 2e-5), (jnp.bfloat16, 5e-2)]


def draw(*shapes):
    random = np.random.default_rng(0)
    return [random.normal(0, 0.5, shape).astype(np.float32) for shape in shapes]


def value_and_gradients(function, *arguments):
    @jax.jit
    def both(*arguments):
        value, pull_back = jax.vjp(function, *arguments)
        return value, pull_back(*draw(value.shape))

    return both(*arguments)


def plain_gru(weights, x, restart, h, reverse):
    def step(h, inputs):
        x, restarts, first = inputs
        h = jnp.where(restarts[:, None], 0 if first is None else first, h)
        x_r, x_z, x_n = jnp.split(x @ weights.kernel + weights.bias, 3, axis=-1)
        h_r, h_z, h_n = jnp.split(h @ weights.recurrent_kernel, 3, axis=-1)
        r, z = jax.nn.sigmoid(x_r + h_r), jax.nn.sigmoid(x_z + h_z)
        h = (1 - z) * jnp.tanh(x_n + r * h_n) + z * h
        return h, h

    return jax.lax.scan(step, h, (x, *restart[:2]), reverse=reverse)[1]


@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES)
@pytest.mark.parametrize(("reverse", "from_zero"), [(False, False), (True, True)])
def test_gru(dtype, tolerance, reverse, from_zero):
    *weights, x, first, h = draw((5, 12), (4, 12), 12, (6, 3, 5), (6, 3, 4), (3, 4))
    where = np.random.default_rng(1).random((6, 3)) < 0.3
    arguments = (Weights(*weights), x, None if from_zero else first, h)

    def fast(weights, x, first, h):
        return gru(weights, x, Restart(where, first), h, reverse, dtype)

    def plain(weights, x, first, h):
        return plain_gru(weights, x, Restart(where, first), h, reverse)

    assert_close(*(value_and_gradients(f, *arguments) for f in (fast, plain)), tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES)
def test_cross_entropy_ignores_the_padding_of_its_table(dtype, tolerance):
    arguments, size, smoothing = draw((16, 6), 16, (4, 3, 6)), 11, 0.1
    labels = np.random.default_rng(1).integers(size, size=(4, 3))

    def fast(table, bias, h):
        return cross_entropy(Head(table, bias, size), h, jnp.array(labels), smoothing, dtype)

    def plain(table, bias, h):
        wanted = optax.smooth_labels(jax.nn.one_hot(labels, size), smoothing)
        return optax.softmax_cross_entropy((h @ table.T + bias)[..., :size], wanted)

    assert_close(*(value_and_gradients(f, *arguments) for f in (fast, plain)), tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES)
def test_linear(dtype, tolerance):
    arguments = draw((4, 3, 6), (6, 5))
    fast = value_and_gradients(lambda x, kernel: linear(x, kernel, dtype), *arguments)
    assert_close(fast, value_and_gradients(jnp.matmul, *arguments), tolerance)


def test_the_products_of_attention():
    def fast(queries, keys, values):
        return mix(jnp.tanh(match(queries, keys)), values)

    def plain(queries, keys, values):
        return jnp.tanh(queries @ keys.mT) @ values

    arguments = draw((2, 3, 4, 6), (2, 3, 5, 6), (2, 3, 5, 6))
    assert_close(*(value_and_gradients(f, *arguments) for f in (fast, plain)))
