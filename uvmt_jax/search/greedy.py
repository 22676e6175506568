"""Greedy search."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from uvmt_jax.search.common import Hypotheses, Step, best_extensions, first_tokens, length_penalty
from uvmt_jax.tokens import END, PAD


class Path(NamedTuple):
    position: Int[Array, ""]
    state: Any
    last: Int[Array, "1 B"]
    tokens: Int[Array, "L B"]
    log_probability: Float[Array, "B 1"]
    going: Bool[Array, " B"]


def greedy_search(
    step: Step, state: Any, limits: Int[Array, " B"], length: int, alpha: Float[Array, ""]
) -> Hypotheses:
    """Take the likeliest token until END, or until a sentence's limit (`length` at most)."""

    def extend(path: Path) -> Path:
        logits, state = step(path.state, path.last)
        log_probability, _, token = best_extensions(logits, path.log_probability, 1)
        token = jnp.where(path.going, token[:, 0], PAD)
        return Path(
            path.position + 1,
            state,
            token[None],
            path.tokens.at[path.position].set(token),
            jnp.where(path.going[:, None], log_probability, path.log_probability),
            path.going & (token != END) & (path.position + 1 < limits),
        )

    count = len(limits)
    tokens = jnp.full((length, count), PAD, jnp.int32)
    start = Path(
        jnp.int32(0), state, first_tokens(1, count), tokens, jnp.zeros((count, 1)), limits > 0
    )
    path = lax.while_loop(lambda path: path.going.any(), extend, start)
    tokens = path.tokens.T[:, None]
    scores = path.log_probability / length_penalty((tokens != PAD).sum(-1), alpha)
    return Hypotheses(tokens, scores, (tokens == END).any(-1))
