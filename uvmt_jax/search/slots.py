"""Searching many sentences in a few slots. A sentence that is done gives its slot to the next.

In a fixed batch, every sentence would be decoded for as long as the slowest.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from uvmt_jax.search import beam as beams
from uvmt_jax.search.beam import Beam, Hypotheses


class Problem(NamedTuple):
    """`step(context, state, last tokens)` gives the next tokens' logits and the next state."""

    step: Callable[[Any, Any, Int[Array, "K W"]], tuple[Float[Array, "K W V"], Any]]
    contexts: Any  # any pytree with a row for each sentence
    state: Any  # before the first token: any pytree with one row, which becomes K * W
    limits: Int[Array, " B"]  # the most tokens; 0 for the rows of padding, which come last
    placeholders: Int[Array, " B"]  # the set that each source has


class Slots(NamedTuple):
    sentence: Int[Array, " W"]
    context: Any
    state: Any
    beam: Beam
    results: Hypotheses  # of all sentences


def search(
    problem: Problem,
    width: int,
    slots: int,
    length: int,
    alpha: Float[Array, ""],
    wanted: Int[Array, ""],
) -> Hypotheses:
    """The best hypotheses, of `length` tokens at most, of a beam of this `width`."""
    fresh, slot = beams.start(slots, width, length), jnp.arange(slots)
    first_state = jax.tree.map(lambda x: x.repeat(width * slots, axis=0), problem.state)

    def limits_of(sentence: Array) -> Array:
        return problem.limits.at[sentence].get(mode="fill", fill_value=0)

    def advance(s: Slots) -> Slots:
        limits = limits_of(s.sentence)
        logits, state = problem.step(s.context, s.state, s.beam.last.T)
        beam, parents = beams.extend(
            s.beam, logits, limits, problem.placeholders[s.sentence], alpha
        )
        state = jax.tree.map(lambda x: x[(parents.T * slots + slot).ravel()], state)
        done = (limits > 0) & ~beams.can_improve(beam, limits, alpha, wanted)
        rows = jnp.where(done, s.sentence, len(problem.limits))
        sentence = jnp.where(done, s.sentence.max() + jnp.cumsum(done), s.sentence)
        return Slots(
            sentence,
            _refill(s.context, problem.contexts, sentence, done),
            _where(jnp.tile(done, width), first_state, state),
            _where(done, fresh, beam),
            jax.tree.map(lambda a, b: a.at[rows].set(b, mode="drop"), s.results, beam.results),
        )

    context = jax.tree.map(lambda x: x[:slots], problem.contexts)
    nothing = beams.start(len(problem.limits), width, length).results
    start = Slots(slot, context, first_state, fresh, nothing)
    return lax.while_loop(lambda s: limits_of(s.sentence).any(), advance, start).results


def _refill(context: Any, contexts: Any, sentence: Int[Array, " W"], new: Bool[Array, " W"]) -> Any:
    """`contexts[sentence]`, given the `context` that is right but for the `new` slots."""

    def gather(_: Any) -> Any:
        return jax.tree.map(lambda x: x[sentence], contexts)

    def copy_the_new(context: Any) -> Any:  # a CPU has cheap loops and little bandwidth
        (slots,) = jnp.nonzero(new, size=len(new))

        def copy(i: Array, context: Any) -> Any:
            row = sentence[slots[i]]
            return jax.tree.map(
                lambda a, b: lax.dynamic_update_index_in_dim(a, b[row], slots[i], 0),
                context,
                contexts,
            )

        return lax.fori_loop(0, new.sum(), copy, context)

    return lax.platform_dependent(context, cpu=copy_the_new, default=gather)


def _where(rows: Bool[Array, " R"], chosen: Any, other: Any) -> Any:
    def choose(a: Array, b: Array) -> Array:
        return jnp.where(rows.reshape(-1, *[1] * (a.ndim - 1)), a, b)

    return jax.tree.map(choose, chosen, other)
