"""Only living hypotheses are decoded, so a step has fewer rows than the beams have places."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int


class Seating(NamedTuple):
    row: Int[Array, "W K"]  # of each hypothesis; any row for one that is dead or waits
    slot: Int[Array, " R"]  # whose beam each row belongs to
    place: Int[Array, " R"]  # and where in that beam


def seat(alive: Bool[Array, "W K"], rows: int) -> tuple[Seating, Bool[Array, " W"]]:
    """The rows of the living, and the slots that got theirs. The others wait for a later step.

    >>> seating, seated = seat(jnp.array([[True, False], [True, True], [True, True]]), rows=4)
    >>> seating.slot[:3].tolist(), seating.place[:3].tolist(), seated.tolist()
    ([0, 1, 1], [0, 0, 1], [True, True, False])
    """
    taken = jnp.cumsum(alive).reshape(alive.shape)
    slot, place = jnp.nonzero(alive, size=rows)
    return Seating(jnp.clip(taken - 1, 0, rows - 1), slot, place), taken[:, -1] <= rows
