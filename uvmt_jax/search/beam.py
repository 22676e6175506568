"""One step of beam search with length normalisation. A beam of one is greedy search."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from uvmt_jax.search import required
from uvmt_jax.search.extensions import best_extensions
from uvmt_jax.tokens import END, PAD

UNFINISHED = 1e4  # ranks a hypothesis that met its limit below every finished one


class Hypotheses(NamedTuple):
    """`N` results for each sentence, the best first."""

    tokens: Int[Array, "B N L"]  # with END if finished, then padding
    scores: Float[Array, "B N"]  # log-probability over length penalty; -inf where there is none
    finished: Bool[Array, "B N"]


class Beam(NamedTuple):
    position: Int[Array, " B"]
    last: Int[Array, "B K"]
    tokens: Int[Array, "B K L"]
    placed: Int[Array, "B K"]  # the set of the placeholders among them
    log_probabilities: Float[Array, "B K"]  # the best first
    results: Hypotheses


def length_penalty(length: Any, limit: Any, alpha: Any) -> Any:
    """Divisor of a hypothesis's log-probability (Wu et al. 2016, section 7).

    It stops growing at half the limit, a little past the expected length. So a hypothesis gains
    nothing by rambling, and search can tell early that it has found the best.

    >>> float(length_penalty(7, limit=20, alpha=1.0)), float(length_penalty(19, 14, 1.0))
    (2.0, 2.0)
    """
    return ((5 + jnp.minimum(length, limit // 2)) / 6) ** alpha


def start(sentences: int, width: int, length: int) -> Beam:
    # At most `width` of twice as many candidates end at one step, so `width` always go on.
    candidates = 2 * width if width > 1 else 1
    tokens = jnp.full((sentences, candidates, length), PAD, jnp.int32)
    none = jnp.full((sentences, candidates), -jnp.inf, jnp.float32)
    return Beam(
        position=jnp.zeros(sentences, jnp.int32),
        last=jnp.full((sentences, width), END, jnp.int32),
        tokens=tokens[:, :width],
        placed=jnp.zeros((sentences, width), jnp.int32),
        log_probabilities=none[:, :width].at[:, 0].set(0),
        results=Hypotheses(tokens, none, jnp.zeros(none.shape, bool)),
    )


def extend(
    beam: Beam,
    logits: Float[Array, "K B V"],
    limits: Int[Array, " B"],
    placeholders: Int[Array, " B"],
    alpha: Float[Array, ""],
) -> tuple[Beam, Int[Array, "B K"]]:
    """The beam one token on, and the hypothesis that each of the new ones grew from."""
    row, length = jnp.arange(len(limits))[:, None], beam.position + 1
    candidates, places = beam.results.tokens.shape[1:]
    logits = required.steer(logits, placeholders[:, None] & ~beam.placed, beam.position == 0)
    values, parent, token = best_extensions(logits, beam.log_probabilities, candidates)
    here = jnp.arange(places) == beam.position[:, None, None]
    tokens = jnp.where(here, token[..., None], beam.tokens[row, parent])
    stops = (token == END) | (length >= limits)[:, None]
    placed = beam.placed[row, parent] | required.as_set(token)
    final = values - required.penalty(placeholders[:, None] & ~placed)
    scores = jnp.where(stops, final / length_penalty(length, limits, alpha)[:, None], -jnp.inf)
    results = _retire(beam.results, Hypotheses(tokens, scores, token == END))
    alive, kept = lax.top_k(jnp.where(stops, -jnp.inf, values), len(logits))
    last, tokens, placed, parent = (x[row, kept] for x in (token, tokens, placed, parent))
    return Beam(length, last, tokens, placed, alive, results), parent


def can_improve(
    beam: Beam, limits: Int[Array, " B"], alpha: Float[Array, ""], wanted: Int[Array, ""]
) -> Bool[Array, " B"]:
    """Whether a living hypothesis can still enter the `wanted` best results.

    The bound is exact, so those results do not depend on `wanted`.
    """
    best_possible = beam.log_probabilities[:, 0] / length_penalty(limits, limits, alpha)
    return best_possible > _rank(beam.results)[:, wanted - 1]


def _retire(results: Hypotheses, stopped: Hypotheses) -> Hypotheses:
    both = jax.tree.map(lambda *x: jnp.concatenate(x, axis=1), results, stopped)
    _, best = lax.top_k(_rank(both), results.scores.shape[1])
    return Hypotheses(*(x[jnp.arange(len(x))[:, None], best] for x in both))


def _rank(hypotheses: Hypotheses) -> Float[Array, "B N"]:
    return hypotheses.scores - jnp.where(hypotheses.finished, 0, UNFINISHED)
