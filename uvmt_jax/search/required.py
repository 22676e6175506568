"""Placeholders in search: a hypothesis may use those of its source, once each, and should.

A set of them is an integer, with the bit of each one's id.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from uvmt_jax.tokens import END, NEVER, PLACEHOLDERS

BONUS = 2.0  # on the logit of one that is still owed
PENALTY = 8.0  # on the log-probability of a hypothesis, for each that it ends without


def as_set(tokens: Int[Array, ...]) -> Int[Array, ...]:
    """Of each token alone: empty unless it is a placeholder."""
    is_placeholder = (tokens >= PLACEHOLDERS.start) & (tokens < PLACEHOLDERS.stop)
    return jnp.where(is_placeholder, 1 << tokens, 0)


def steer(
    logits: Float[Array, "R V"], owed: Int[Array, " R"], at_start: Bool[Array, " R"]
) -> Float[Array, "R V"]:
    """Favour what is owed, and forbid other placeholders and an empty translation."""
    # One element-wise pass over constants, which XLA joins to the addition of the head's bias.
    bits, allowed = np.zeros(logits.shape[-1], np.int32), owed | jnp.where(at_start, 0, 1 << END)
    bits[[END, *PLACEHOLDERS]] = [1 << token for token in (END, *PLACEHOLDERS)]
    if_allowed, if_not = np.float32(BONUS * (bits > 1 << END)), np.float32(NEVER * (bits > 0))
    return logits + jnp.where(allowed[:, None] & bits, if_allowed, if_not)


def penalty(owed: Int[Array, "B N"]) -> Float[Array, "B N"]:
    return PENALTY * lax.population_count(owed)
