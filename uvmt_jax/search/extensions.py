"""Finding the likeliest next tokens."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

BLOCK = 64  # the vocabulary's size is a multiple of this, or below it


def best_extensions(
    logits: Float[Array, "K B V"], so_far: Float[Array, "B K"], count: int
) -> tuple[Float[Array, "B N"], Int[Array, "B N"], Int[Array, "B N"]]:
    """The `count` likeliest next hypotheses: their log-probabilities, parents and tokens.

    The best `count` values lie in the `count` blocks with the highest maxima. Maxima are cheap and
    `top_k` is not, so it looks only there.
    """
    beams, sentences, size = logits.shape
    block = min(BLOCK, size)
    blocks = logits.reshape(beams, sentences, -1, block)
    maxima = blocks.max(-1)
    top = maxima.max(-1)
    offset = so_far - (top + jnp.log(jnp.exp(logits - top[..., None]).sum(-1))).T
    maxima = (maxima.swapaxes(0, 1) + offset[..., None]).reshape(sentences, -1)
    parent, where = jnp.divmod(lax.top_k(maxima, min(count, maxima.shape[1]))[1], size // block)
    row = jnp.arange(sentences)[:, None]
    inside = blocks[parent, row, where] + offset[row, parent][..., None]
    values, index = lax.top_k(inside.reshape(sentences, -1), count)
    chosen, within = jnp.divmod(index, block)
    return values, parent[row, chosen], where[row, chosen] * block + within
