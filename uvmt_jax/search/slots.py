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
from uvmt_jax.search.beam import Beam, Hypotheses, Rules
from uvmt_jax.search.extensions import pick
from uvmt_jax.search.seating import Seating, seat


class Problem(NamedTuple):
    """`step(context, state, last tokens, seating)` gives each row's next logits and state.

    The context has a row for each slot. Without a seating, so have the others.
    """

    step: Callable[[Any, Any, Int[Array, " R"], Seating | None], tuple[Float[Array, "R V"], Any]]
    contexts: Any  # any pytree with a row for each sentence
    state: Any  # before the first token: any pytree with one row
    limits: Int[Array, " B"]  # the most tokens; 0 for the rows of padding, which come last
    placeholders: Int[Array, " B"]  # the set that each source has


class Slots(NamedTuple):
    sentence: Int[Array, " W"]
    context: Any
    state: Any  # of each hypothesis, as [W, K, ...]
    beam: Beam
    results: Hypotheses  # of all sentences


def search(
    problem: Problem, width: int, slots: int, rows: int, length: int, rules: Rules
) -> Hypotheses:
    """The best hypotheses, of `length` tokens at most, of a beam of this `width`.

    A step decodes `rows` hypotheses: one for each slot in greedy search, and else `width` or more.
    """
    fresh, slot = beams.start(slots, width, length), jnp.arange(slots)
    first_state = jax.tree.map(
        lambda x: jnp.broadcast_to(x, (slots, width, *x.shape[1:])), problem.state
    )

    def limits_of(sentence: Array) -> Array:
        return problem.limits.at[sentence].get(mode="fill", fill_value=0)

    def step(s: Slots, limits: Array) -> tuple[Beam, Any]:
        given = limits, problem.placeholders[s.sentence], rules
        if width == 1:
            state = jax.tree.map(lambda x: x[:, 0], s.state)
            logits, state = problem.step(s.context, state, s.beam.last[:, 0], None)
            beam, _ = beams.extend(s.beam, logits, Seating(slot[:, None], slot, 0 * slot), *given)
            return beam, jax.tree.map(lambda x: x[:, None], state)
        seating, seated = seat(s.beam.alive & (limits > 0)[:, None], rows)
        state, last = jax.tree.map(lambda x: x[seating.slot, seating.place], (s.state, s.beam.last))
        logits, state = problem.step(s.context, state, last, seating)
        beam, parents = beams.extend(s.beam, logits, seating, *given)
        state = jax.tree.map(lambda x: x[pick(seating.row, parents)], state)
        return _where(seated, (beam, state), (s.beam, s.state))  # type: ignore[no-any-return]

    def advance(s: Slots) -> Slots:
        limits = limits_of(s.sentence)
        beam, state = step(s, limits)
        done = (limits > 0) & ~beam.alive[:, 0]
        filed = jnp.where(done, s.sentence, len(problem.limits))
        results = jax.tree.map(
            lambda a, b: a.at[filed].set(b, mode="drop"), s.results, beam.results
        )
        sentence = jnp.where(done, s.sentence.max() + jnp.cumsum(done), s.sentence)
        if slots == len(problem.limits):  # none is waiting
            return Slots(sentence, s.context, state, beam, results)
        context = _refill(s.context, problem.contexts, sentence, done)
        state, beam = _where(done, (first_state, fresh), (state, beam))
        return Slots(sentence, context, state, beam, results)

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
