"""The jitted programs of translation: a model joined to a search."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from uvmt_jax.models.head import NEVER, logits
from uvmt_jax.models.universal import ROLES, UniversalVector
from uvmt_jax.models.weights import Params, Parts, variables
from uvmt_jax.search.beam import beam_search
from uvmt_jax.search.common import Hypotheses
from uvmt_jax.search.greedy import greedy_search
from uvmt_jax.tokens import END

SOURCE, TARGET = ROLES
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
    sentences = len(source)
    apply = functools.partial(model.apply, variables(weights))
    first_sentence = jnp.zeros((beam, sentences), jnp.int32)
    memory = apply(SOURCE, TARGET, source.T, first_sentence, method="encode")
    head: Any = apply(TARGET, len(can_emit), method="head")
    head = head._replace(bias=jnp.where(can_emit, head.bias, NEVER))

    def step(state: Any, last: Int[Array, "K B"]) -> tuple[Float[Array, "K B V"], Any]:
        decoded: Any = apply(TARGET, last.reshape(1, -1), state, memory, method="decode")
        scores = logits(head, decoded.outputs[0], model.dtype)
        # Only at the start does a living hypothesis follow END, and no translation may be empty.
        ends_at_once = (last.reshape(-1, 1) == END) & (jnp.arange(len(can_emit)) == END)
        return jnp.where(ends_at_once, NEVER, scores).reshape(beam, sentences, -1), decoded.state

    state = model.empty_state(beam * sentences)
    if beam == 1:
        return greedy_search(step, state, limits, length, alpha)
    return beam_search(step, state, limits, length, alpha, beam, wanted)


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
