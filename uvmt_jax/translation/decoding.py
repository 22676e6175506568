"""The jitted programs of translation: a model joined to a search."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from uvmt_jax.models.decoder import Memory, State
from uvmt_jax.models.head import NEVER, logits
from uvmt_jax.models.universal import ROLES, UniversalVector
from uvmt_jax.models.weights import Params, Parts, variables
from uvmt_jax.search import slots
from uvmt_jax.search.beam import Hypotheses
from uvmt_jax.tokens import END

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
        # Only at the start does a living hypothesis follow END, and no translation may be empty.
        ends_at_once = (last.reshape(-1, 1) == END) & (jnp.arange(len(can_emit)) == END)
        return jnp.where(ends_at_once, NEVER, scores).reshape(*last.shape, -1), decoded.state

    problem = slots.Problem(step, memory, model.empty_state(1), limits)
    at_once = min(max(HYPOTHESES // beam, 1), len(source))
    return slots.search(problem, beam, at_once, length, alpha, wanted)


@functools.partial(jax.jit, static_argnames="model")
def attention_weights(
    model: UniversalVector,
    weights: Parts[Params],
    source: Int[Array, " S"],
    target: Int[Array, " T"],
) -> Float[Array, "T S"]:
    decoded = model.bind(variables(weights))(SOURCE, TARGET, source[:, None], target[:, None])
    return decoded.attention[:, 0]


def narrowed(weights: Parts[Params], dtype: Any) -> Parts[Params]:
    """Matrices in the type of their products, so that no step of a search converts them."""
    return jax.tree.map(lambda x: x.astype(dtype) if x.ndim > 1 else x, weights)  # type: ignore[no-any-return]
