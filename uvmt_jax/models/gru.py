"""The GRU (Cho et al. 2014) as a `lax.scan` over rows that hold several sentences.

    r, z = sigmoid(W x + b + U h)
    n    = tanh(W_n x + b_n + r * (U_n h))
    h'   = (1 - z) * n + z * h

Only `U h` depends on the step before. In training, the other products, and the gradients of
both kernels, are one large product each outside the scan. That takes its own backward pass.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from uvmt_jax.models.products import outer_sum, product, transposed_product


class Weights(NamedTuple):
    kernel: Float[Array, "I 3*H"]
    recurrent_kernel: Float[Array, "H 3*H"]
    bias: Float[Array, " 3*H"]


class Restart(NamedTuple):
    """Where a sentence begins, and the state that it begins from (zeros if None)."""

    where: Bool[Array, "T B"]
    state: Float[Array, "T B H"] | None = None

    def apply(self, h: Float[Array, "B H"]) -> Float[Array, "B H"]:
        """The state to go on from, at one position."""
        return jnp.where(self.where[:, None], 0 if self.state is None else self.state, h)


@partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def gru(
    weights: Weights,
    x: Float[Array, "T B I"],
    restart: Restart,
    state: Float[Array, "B H"],
    reverse: bool,
    dtype: DTypeLike,
) -> Float[Array, "T B H"]:
    # Search has many rows and keeps nothing, so it takes each position's product while it is hot.
    def step(h: Array, inputs: tuple[Array, Restart]) -> tuple[Array, Array]:
        new, _ = _cell(h, product(inputs[0], w) + weights.bias, inputs[1], u)
        return new, new

    x, w, u = (a.astype(dtype) for a in (x, weights.kernel, weights.recurrent_kernel))
    return lax.scan(step, state, (x, restart), reverse=reverse)[1]


def _cell(h: Array, wx: Array, restart: Restart, u: Array) -> tuple[Array, Any]:
    """The next state, and what the backward pass needs."""
    gates = 2 * h.shape[-1]
    h = restart.apply(h)
    uh = product(h.astype(u.dtype), u)
    rz = 0.5 + 0.5 * jnp.tanh(0.5 * (wx[:, :gates] + uh[:, :gates]))  # a faster sigmoid
    r, z = jnp.split(rz, 2, axis=-1)
    n = jnp.tanh(wx[:, gates:] + r * uh[:, gates:])
    return n + z * (h - n), (h, rz, n, uh[:, gates:])


def _forward(
    weights: Weights, x: Array, restart: Restart, state: Array, reverse: bool, dtype: DTypeLike
) -> tuple[Array, Any]:
    x, w, u = (a.astype(dtype) for a in (x, weights.kernel, weights.recurrent_kernel))

    def step(h: Array, inputs: tuple[Array, Restart]) -> tuple[Array, Any]:
        new, saved = _cell(h, inputs[0] + weights.bias, inputs[1], u)
        return new, (new, saved)

    _, (states, steps) = lax.scan(step, state, (product(x, w), restart), reverse=reverse)
    return states, (x, w, u, restart, steps)


def _backward(reverse: bool, dtype: DTypeLike, saved: Any, d_states: Array) -> tuple[Any, ...]:
    x, w, u, restart, (h, rz, n, un) = saved
    r, z = jnp.split(rz, 2, axis=-1)
    # How the new state moves with each gate's input: known before the scan, as [T, B, 3, H].
    by_n = (1 - z) * (1 - n * n)
    by_r, by_z = by_n * un * r * (1 - r), (h - n) * z * (1 - z)
    by_wx, by_uh = (jnp.stack([by_r, by_z, last], axis=-2) for last in (by_n, by_n * r))

    def through(slope: Array, d_new: Array) -> Array:
        return (slope * d_new[..., None, :]).astype(dtype).reshape(*d_new.shape[:-1], -1)

    def step(d_next: Array, inputs: tuple[Array, ...]) -> tuple[Array, Any]:
        d_state, restarts, by_uh, z = inputs
        d_new = d_next + d_state
        d_h = d_new * z + transposed_product(through(by_uh, d_new), u)
        d_restart = None if restart.state is None else jnp.where(restarts[:, None], d_h, 0)
        return jnp.where(restarts[:, None], 0, d_h), (d_new, d_restart)

    d_first, (d_new, d_restart) = lax.scan(
        step, jnp.zeros_like(h[0]), (d_states, restart.where, by_uh, z), reverse=not reverse
    )
    d_wx, d_uh = through(by_wx, d_new), through(by_uh, d_new)
    d_weights = Weights(
        outer_sum(x, d_wx), outer_sum(h.astype(dtype), d_uh), d_wx.sum((0, 1), dtype=jnp.float32)
    )
    return d_weights, transposed_product(d_wx, w), Restart(None, d_restart), d_first  # type: ignore[arg-type]


gru.defvjp(_forward, _backward)
