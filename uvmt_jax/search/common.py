"""What greedy and beam search share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from uvmt_jax.tokens import END

# From a state and the last token of K hypotheses of B sentences to their next tokens' logits and
# the next state. The state is any pytree whose arrays have K * B rows.
Step = Callable[[Any, Int[Array, "K B"]], tuple[Float[Array, "K B V"], Any]]
BLOCK = 64  # the vocabulary's size is a multiple of this, or below it


class Hypotheses(NamedTuple):
    """`N` results for each sentence, the best first."""

    tokens: Int[Array, "B N L"]  # with END if finished, then padding
    scores: Float[Array, "B N"]  # log-probability over length penalty; -inf where there is none
    finished: Bool[Array, "B N"]


def length_penalty(length: Any, alpha: Any) -> Any:
    """Divisor of a hypothesis's log-probability (Wu et al. 2016, section 7).

    >>> length_penalty(7, alpha=1.0)
    2.0
    """
    return ((5 + length) / 6) ** alpha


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


def first_tokens(beams: int, sentences: int) -> Int[Array, "K B"]:
    return jnp.full((beams, sentences), END, jnp.int32)
