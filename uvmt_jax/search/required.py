"""Placeholders in search: a hypothesis may use those of its source, once each, and should.

A set of them is an integer, with the bit of each one's id.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from uvmt_jax.tokens import END, PLACEHOLDERS

BONUS = 2.0  # on the logit of one that is still owed
PENALTY = 8.0  # on the log-probability of a hypothesis, for each that it ends without
NEVER = -1e9


def as_set(tokens: Int[Array, "..."]) -> Int[Array, "..."]:
    """Of each token alone: empty unless it is a placeholder."""
    is_placeholder = (tokens >= PLACEHOLDERS.start) & (tokens < PLACEHOLDERS.stop)
    return jnp.where(is_placeholder, 1 << tokens, 0)


def steer(
    logits: Float[Array, "K B V"], owed: Int[Array, "B K"], at_start: Array
) -> Float[Array, "K B V"]:
    """Favour what is owed, and forbid other placeholders and an empty translation."""
    ids = jnp.arange(PLACEHOLDERS.stop)
    change = jnp.where(owed.T[..., None] & as_set(ids), BONUS, jnp.where(as_set(ids), NEVER, 0))
    change = jnp.where(at_start[:, None] & (ids == END), NEVER, change)
    return lax.dynamic_update_slice_in_dim(logits, logits[..., : len(ids)] + change, 0, axis=2)


def penalty(owed: Int[Array, "B N"]) -> Float[Array, "B N"]:
    return PENALTY * lax.population_count(owed)
