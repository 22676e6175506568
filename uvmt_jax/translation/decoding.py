"""The jitted programs of translation: a model joined to a search."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from uvmt_jax.models.head import cross_entropy, logits
from uvmt_jax.models.universal import ROLES, UniversalVector
from uvmt_jax.models.weights import Params, Parts, variables
from uvmt_jax.search import required, slots
from uvmt_jax.search.beam import Hypotheses
from uvmt_jax.tokens import NEVER, PAD

SOURCE, TARGET = ROLES
HYPOTHESES = 160  # decoded at once
IMPOSSIBLE = -1e3  # a score below this holds a token that search may not emit


@functools.partial(jax.jit, static_argnames=("model", "beam", "length"))
def search(
    model: UniversalVector,
    weights: Parts[Params],
    can_emit: Bool[Array, " V"],
    source: Int[Array, "B S"],
    limits: Int[Array, " B"],
    alpha: Float[Array, ""],
    wanted: Int[Array, ""],
    beam: int,
    length: int,
    seeds: UInt32[Array, " B"] | None = None,
) -> Hypotheses:
    """Translate rows that hold one sentence each, into `length` tokens at most.

    With `seeds` and a beam of one it samples: the likeliest token under Gumbel noise is a draw.
    """
    apply = functools.partial(model.apply, variables(weights))
    first_sentence = jnp.zeros((1, len(source)), jnp.int32)
    encoded = apply(SOURCE, TARGET, source.T, first_sentence, method="encode")
    head: Any = apply(TARGET, len(can_emit), method="head")
    head = head._replace(bias=jnp.where(can_emit, head.bias, NEVER))

    def step(context: Any, state: Any, last: Int[Array, "K W"]) -> tuple[Array, Any]:
        (encoded, seeds), (inner, position) = context, state
        decoded: Any = apply(TARGET, last.reshape(1, -1), inner, encoded, method="decode")
        scores = logits(head, decoded.outputs[0], model.dtype)
        if seeds is not None:
            keys = jax.random.wrap_key_data(jnp.stack([seeds, position], 1), impl="threefry2x32")
            scores += jax.vmap(lambda key: jax.random.gumbel(key, can_emit.shape))(keys)
            position += 1
        return scores.reshape(*last.shape, -1), (decoded.state, position)

    placeholders = jnp.bitwise_or.reduce(required.as_set(source), axis=1)
    state = model.empty_state(1, length), None if seeds is None else jnp.zeros(1, jnp.uint32)
    problem = slots.Problem(step, (encoded, seeds), state, limits, placeholders)
    # Slots stay full only while sentences are waiting for them.
    at_once = min(max(HYPOTHESES // beam, 1), max(len(source) // 3, 16), len(source))
    return slots.search(problem, beam, at_once, length, alpha, wanted)


@functools.partial(jax.jit, static_argnames="model")
def force(
    model: UniversalVector,
    weights: Parts[Params],
    size: Int[Array, ""],
    source: Int[Array, "B S"],
    target: Int[Array, "B T"],
) -> tuple[Float[Array, " B"], Float[Array, "B T S"]]:
    """The log-probability of each given translation, and the attention that its tokens pay."""
    bound = model.bind(variables(weights))
    decoded = bound(SOURCE, TARGET, source.T, target.T)
    head = bound.head(TARGET, size)
    losses = cross_entropy(head, decoded.outputs, target.T, jnp.zeros(()), model.dtype)
    return -jnp.where(target.T != PAD, losses, 0).sum(0), decoded.attention.swapaxes(0, 1)


def narrowed(weights: Params, dtype: Any) -> Params:
    """Matrices in the type of their products, so that no step of a search converts them."""
    return jax.tree.map(lambda x: x.astype(dtype) if x.ndim > 1 else x, weights)  # type: ignore[no-any-return]
