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

from uvmt_jax.models.products import operands, outer_sum, product, transposed_in_parts


class Weights(NamedTuple):
    kernel: Float[Array, "I 3*H"]
    recurrent_kernel: Float[Array, "H 3*H"]
    bias: Float[Array, " 3*H"]


class Restart(NamedTuple):
    """Where a sentence begins, and the state that it begins from (zeros if None)."""

    where: Bool[Array, "T B"]
    state: Float[Array, "T B H"] | None = None
    needed: Bool[Array, " T"] | None = None  # search skips the positions that are all padding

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
        x, restart = inputs

        def advance(h: Array) -> Array:
            return _cell(h, product(*operands(x, w, dtype)) + weights.bias, restart, u, dtype)[0]

        new = (
            advance(h)
            if restart.needed is None
            else lax.cond(restart.needed, advance, lambda h: h, h)
        )
        return new, new

    w, u = (operands(x, kernel, dtype)[1] for kernel in weights[:2])
    return lax.scan(step, state, (x, restart), reverse=reverse)[1]


def _cell(h: Array, wx: Array, restart: Restart, u: Array, dtype: DTypeLike) -> tuple[Array, Any]:
    """The next state, and what the backward pass needs."""
    h = restart.apply(h)
    wr, wz, wn = jnp.split(wx, 3, axis=-1)
    ur, uz, un = jnp.split(product(*operands(h, u, dtype)), 3, axis=-1)
    r, z = (0.5 + 0.5 * jnp.tanh(0.5 * a) for a in (wr + ur, wz + uz))  # a faster sigmoid
    n = jnp.tanh(wn + r * un)
    return n + z * (h - n), (h, r, z, n, un)


def _forward(
    weights: Weights, x: Array, restart: Restart, state: Array, reverse: bool, dtype: DTypeLike
) -> tuple[Array, Any]:
    x, w, u = (a.astype(dtype) for a in (x, weights.kernel, weights.recurrent_kernel))

    def step(h: Array, inputs: tuple[Array, Restart]) -> tuple[Array, Any]:
        new, saved = _cell(h, inputs[0] + weights.bias, inputs[1], u, dtype)
        return new, (new, saved)

    _, (states, steps) = lax.scan(step, state, (product(x, w), restart), reverse=reverse)
    return states, (x, w, u, restart, steps)


def _backward(reverse: bool, dtype: DTypeLike, saved: Any, d_states: Array) -> tuple[Any, ...]:
    x, w, u, restart, steps = saved

    def d_gates(d_new: Array, h: Array, r: Array, z: Array, n: Array, un: Array) -> Any:
        """The gradients of the three parts of `W x`, and of `U h`."""
        d_n = d_new * (1 - z) * (1 - n * n)
        parts = d_n * un * r * (1 - r), d_new * (h - n) * z * (1 - z), d_n, d_n * r
        d_r, d_z, d_wn, d_un = (part.astype(dtype) for part in parts)
        return (d_r, d_z, d_wn), (d_r, d_z, d_un)

    def step(d_next: Array, inputs: Any) -> tuple[Array, Any]:
        d_state, restarts, (h, r, z, n, un) = inputs
        d_new = d_next + d_state
        d_h = d_new * z + through_u(d_gates(d_new, h, r, z, n, un)[1])
        d_restart = None if restart.state is None else jnp.where(restarts[:, None], d_h, 0)
        return jnp.where(restarts[:, None], 0, d_h), (d_new, d_restart)

    through_u, through_w = (transposed_in_parts(kernel, 3) for kernel in (u, w))
    d_first, (d_new, d_restart) = lax.scan(
        step, jnp.zeros_like(d_states[0]), (d_states, restart.where, steps), reverse=not reverse
    )
    (d_wx, d_uh), h = d_gates(d_new, *steps), steps[0].astype(dtype)
    d_weights = Weights(
        jnp.hstack([outer_sum(x, d) for d in d_wx]),
        jnp.hstack([outer_sum(h, d) for d in d_uh]),
        jnp.hstack([d.sum((0, 1), dtype=jnp.float32) for d in d_wx]),
    )
    return d_weights, through_w(d_wx), Restart(None, d_restart), d_first  # type: ignore[arg-type]


gru.defvjp(_forward, _backward)
