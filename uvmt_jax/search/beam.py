"""One step of beam search with length normalisation. A beam of one is greedy search."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from uvmt_jax.search import required
from uvmt_jax.search.extensions import best_extensions, pick
from uvmt_jax.search.seating import Seating
from uvmt_jax.tokens import END, PAD

UNFINISHED = 1e4  # ranks a hypothesis that met its limit below every finished one


class Rules(NamedTuple):
    """The numbers of a search. They are traced."""

    alpha: Any  # the exponent of the length penalty
    margin: Any = float("inf")  # the log-probability by which a hypothesis may trail the best
    wanted: Any = 1  # the results that must be the best that the beam can reach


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
    log_probabilities: Float[Array, "B K"]  # the best first; -inf where there is none
    results: Hypotheses

    @property
    def alive(self) -> Bool[Array, "B K"]:
        return self.log_probabilities > -jnp.inf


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
    logits: Float[Array, "R V"],
    seating: Seating,
    limits: Int[Array, " B"],
    placeholders: Int[Array, " B"],
    rules: Rules,
) -> tuple[Beam, Int[Array, "B K"]]:
    """The beam one token on, and the hypothesis that each of the new ones grew from."""
    length, (candidates, places) = beam.position + 1, beam.results.tokens.shape[1:]
    owed = (placeholders[:, None] & ~beam.placed)[seating.slot, seating.place]
    logits = required.steer(logits, owed, beam.position[seating.slot] == 0)
    values, parent, token = best_extensions(logits, beam.log_probabilities, seating.row, candidates)
    here = jnp.arange(places) == beam.position[:, None, None]
    tokens = jnp.where(here, token[..., None], pick(beam.tokens, parent))
    stops = (token == END) | (length >= limits)[:, None]
    placed = pick(beam.placed, parent) | required.as_set(token)
    final = values - required.penalty(placeholders[:, None] & ~placed)
    scores = final / length_penalty(length, limits, rules.alpha)[:, None]
    stopped = Hypotheses(tokens, jnp.where(stops, scores, -jnp.inf), token == END)
    going = jnp.where(stops, -jnp.inf, values)
    if candidates == 1:  # the first to stop is the result
        return Beam(length, token, tokens, placed, going, stopped), parent
    going, kept = lax.top_k(going, beam.last.shape[1])
    last, tokens, placed, parent = (pick(x, kept) for x in (token, tokens, placed, parent))
    beam = Beam(length, last, tokens, placed, going, _retire(beam.results, stopped))
    return _prune(beam, limits, placeholders, rules), parent


def _prune(
    beam: Beam, limits: Int[Array, " B"], placeholders: Int[Array, " B"], rules: Rules
) -> Beam:
    """End the hypotheses that cannot enter the wanted results, and those far behind the best.

    The first bound is exact. The second spares sources with placeholders, as a hypothesis may
    have to fall behind to place one.
    """
    so_far = beam.log_probabilities
    best_possible = so_far / length_penalty(limits, limits, rules.alpha)[:, None]
    can_enter = best_possible > _rank(beam.results)[:, rules.wanted - 1, None]
    keeps_up = (so_far >= so_far[:, :1] - rules.margin) | (placeholders[:, None] > 0)
    return beam._replace(log_probabilities=jnp.where(can_enter & keeps_up, so_far, -jnp.inf))


def _retire(results: Hypotheses, stopped: Hypotheses) -> Hypotheses:
    both = jax.tree.map(lambda *x: jnp.concatenate(x, axis=1), results, stopped)
    _, best = lax.top_k(_rank(both), results.scores.shape[1])
    return Hypotheses(*(pick(x, best) for x in both))


def _rank(hypotheses: Hypotheses) -> Float[Array, "B N"]:
    return hypotheses.scores - jnp.where(hypotheses.finished, 0, UNFINISHED)
