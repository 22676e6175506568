"""Beam search with length normalisation."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from uvmt_jax.search.common import Hypotheses, Step, best_extensions, first_tokens, length_penalty
from uvmt_jax.tokens import END, PAD

UNFINISHED = 1e4  # ranks a hypothesis that met its limit below every finished one


class Beam(NamedTuple):
    position: Int[Array, ""]
    state: Any
    last: Int[Array, "K B"]
    tokens: Int[Array, "B K L"]
    log_probabilities: Float[Array, "B K"]  # the best first
    results: Hypotheses  # 2K of them: several may turn out to spell the same text


def beam_search(
    step: Step,
    state: Any,
    limits: Int[Array, " B"],
    length: int,
    alpha: Float[Array, ""],
    width: int,
    wanted: Int[Array, ""],
) -> Hypotheses:
    """Search until no living hypothesis can enter a sentence's `wanted` best results.

    That bound is exact, so those results depend neither on `wanted` nor on the rest of the batch.
    """
    row = jnp.arange(len(limits))[:, None]

    def start() -> Beam:
        tokens = jnp.full((len(limits), 2 * width, length), PAD, jnp.int32)
        none = jnp.full(tokens.shape[:2], -jnp.inf)
        alive = none[:, :width].at[:, 0].set(jnp.where(limits > 0, 0, -jnp.inf))
        results = Hypotheses(tokens, none, jnp.zeros(none.shape, bool))
        last = first_tokens(width, len(limits))
        return Beam(jnp.int32(0), state, last, tokens[:, :width], alive, results)

    def extend(beam: Beam) -> Beam:
        logits, state = step(beam.state, beam.last)
        # At most `width` of twice as many candidates end here, so `width` always go on.
        values, parent, token = best_extensions(logits, beam.log_probabilities, 2 * width)
        tokens = beam.tokens[row, parent].at[:, :, beam.position].set(token)
        stops = (token == END) | (beam.position + 1 >= limits)[:, None]
        scores = jnp.where(stops, values / length_penalty(beam.position + 1, alpha), -jnp.inf)
        results = _retire(beam.results, Hypotheses(tokens, scores, token == END))
        alive, kept = lax.top_k(jnp.where(stops, -jnp.inf, values), width)
        rows = (parent[row, kept] * len(limits) + row).T.ravel()
        state = jax.tree.map(lambda x: x[rows], state)
        return Beam(beam.position + 1, state, token[row, kept].T, tokens[row, kept], alive, results)

    def can_improve(beam: Beam) -> Bool[Array, ""]:
        best_possible = beam.log_probabilities[:, 0] / length_penalty(limits, alpha)
        return (best_possible > _rank(beam.results)[:, wanted - 1]).any()

    return lax.while_loop(can_improve, extend, start()).results


def _retire(results: Hypotheses, stopped: Hypotheses) -> Hypotheses:
    both = jax.tree.map(lambda *x: jnp.concatenate(x, axis=1), results, stopped)
    _, best = lax.top_k(_rank(both), results.scores.shape[1])
    return Hypotheses(*(x[jnp.arange(len(x))[:, None], best] for x in both))


def _rank(hypotheses: Hypotheses) -> Float[Array, "B N"]:
    return hypotheses.scores - jnp.where(hypotheses.finished, 0, UNFINISHED)
