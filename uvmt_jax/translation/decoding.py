"""The jitted programs of translation: a model joined to a search."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from uvmt_jax.models.decoder import Memory, State
from uvmt_jax.models.head import NEVER, cross_entropy, logits
from uvmt_jax.models.universal import ROLES, UniversalVector
from uvmt_jax.models.weights import Params, Parts, variables
from uvmt_jax.search import required, slots
from uvmt_jax.search.beam import Hypotheses
from uvmt_jax.tokens import PAD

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
) -> Hypotheses:
    """Translate rows that hold one sentence each, into `length` tokens at most."""
    apply = functools.partial(model.apply, variables(weights))
    first_sentence = jnp.zeros((1, len(source)), jnp.int32)
    memory: Any = apply(SOURCE, TARGET, source.T, first_sentence, method="encode")
    head: Any = apply(TARGET, len(can_emit), method="head")
    head = head._replace(bias=jnp.where(can_emit, head.bias, NEVER))

    def step(memory: Memory, state: State, last: Int[Array, "K W"]) -> tuple[Array, State]:
        decoded: Any = apply(TARGET, last.reshape(1, -1), state, memory, method="decode")
        scores = logits(head, decoded.outputs[0], model.dtype)
        return scores.reshape(*last.shape, -1), decoded.state

    placeholders = jnp.bitwise_or.reduce(required.as_set(source), axis=1)
    problem = slots.Problem(step, memory, model.empty_state(1), limits, placeholders)
    at_once = min(max(HYPOTHESES // beam, 1), len(source))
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


def narrowed(weights: Parts[Params], dtype: Any) -> Parts[Params]:
    """Matrices in the type of their products, so that no step of a search converts them."""
    return jax.tree.map(lambda x: x.astype(dtype) if x.ndim > 1 else x, weights)  # type: ignore[no-any-return]
