"""The jitted programs of translation: a model joined to a search."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt32

from uvmt_jax.models.head import Head, cross_entropy, logits
from uvmt_jax.models.universal import ROLES, UniversalVector
from uvmt_jax.models.weights import Params, Parts, variables
from uvmt_jax.search import required, slots
from uvmt_jax.search.beam import Hypotheses, Rules
from uvmt_jax.tokens import PAD

SOURCE, TARGET = ROLES
ROWS, SLOTS = 160, 128  # the most hypotheses, and sentences, that are decoded at once
ALIVE = 0.6  # the usual share of a beam that is
IMPOSSIBLE = -1e3  # a score below this holds a token that search may not emit


@functools.partial(jax.jit, static_argnames=("model", "beam", "length"))
def search(
    model: UniversalVector,
    weights: Parts[Params],
    head: Head,
    source: Int[Array, "B S"],
    limits: Int[Array, " B"],
    rules: Rules,
    seeds: UInt32[Array, " B"] | None,
    beam: int,
    length: int,
) -> Hypotheses:
    """Translate rows that hold one sentence each, into `length` tokens at most.

    With `seeds` and a beam of one it samples: the likeliest token under Gumbel noise is a draw.
    """
    apply = functools.partial(model.apply, variables(weights))
    first_sentence = jnp.zeros((1, len(source)), jnp.int32)
    encoded = apply(SOURCE, TARGET, source.T, first_sentence, method="encode")

    def step(context: Any, state: Any, last: Int[Array, " R"], seating: Any) -> tuple[Array, Any]:
        (encoded, seeds), (inner, position) = context, state
        encoded = encoded._replace(seating=seating)
        decoded: Any = apply(TARGET, last[None], inner, encoded, method="decode")
        scores = logits(head, decoded.outputs[0], model.dtype)
        if seeds is not None:
            keys = jax.random.wrap_key_data(jnp.stack([seeds, position], 1), impl="threefry2x32")
            scores += jax.vmap(lambda key: jax.random.gumbel(key, head.bias.shape))(keys)
            position += 1
        return scores, (decoded.state, position)

    placeholders = jnp.bitwise_or.reduce(required.as_set(source), axis=1)
    state = model.empty_state(1, length), None if seeds is None else jnp.zeros(1, jnp.uint32)
    problem = slots.Problem(step, (encoded, seeds), state, limits, placeholders)
    return slots.search(problem, beam, *_room(len(source), beam), length, rules)


def _room(sentences: int, beam: int) -> tuple[int, int]:
    """The slots and the rows of a search. Slots stay full only while sentences wait for them."""
    living = math.ceil(ALIVE * beam)
    at_once = min(max(ROWS // living, 1), max(sentences // 2, 16), sentences, SLOTS)
    return at_once, max(at_once * living, beam)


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
