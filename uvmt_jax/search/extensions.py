"""Finding the likeliest next tokens."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

BLOCK = 64  # the vocabulary's size is a multiple of this, or below it


def best_extensions(
    logits: Float[Array, "R V"], so_far: Float[Array, "B K"], rows: Int[Array, "B K"], count: int
) -> tuple[Float[Array, "B N"], Int[Array, "B N"], Int[Array, "B N"]]:
    """The `count` likeliest next hypotheses: their log-probabilities, parents and tokens.

    The best `count` values lie in the `count` blocks with the highest maxima. Maxima are cheap and
    `top_k` is not, so it looks only there.
    """
    sentences, size = len(so_far), logits.shape[-1]
    block = min(BLOCK, size)
    blocks = logits.reshape(len(logits), -1, block)
    maxima = blocks.max(-1)
    top = lax.optimization_barrier(maxima).max(-1)  # or XLA would read all the logits again
    offset = so_far - (top + jnp.log(jnp.exp(logits - top[:, None]).sum(-1)))[rows]
    maxima = (maxima[rows] + offset[..., None]).reshape(sentences, -1)
    parent, where = jnp.divmod(lax.top_k(maxima, min(count, maxima.shape[1]))[1], size // block)
    inside = blocks[pick(rows, parent), where] + pick(offset, parent)[..., None]
    values, index = lax.top_k(inside.reshape(sentences, -1), count)
    chosen, within = jnp.divmod(index, block)
    return values, pick(parent, chosen), pick(where, chosen) * block + within


def pick(x: Array, places: Int[Array, "B N"]) -> Array:
    """`x[b, places[b, n]]`. In greedy search there is nothing to choose."""
    if x.shape[1] == places.shape[1] == 1:
        return x
    return x[jnp.arange(len(x))[:, None], places]
