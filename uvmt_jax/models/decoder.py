"""The decoder that all languages share. It borrows the target language's attention weights.

Teacher forcing calls it on whole rows. Search calls it on one position of `K` hypotheses for each
of `B` sentences: `K * B` rows to the GRU, and `K` queries a sentence to attention.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from uvmt_jax.config import ModelConfig
from uvmt_jax.models.attention import GeneralScore, attend
from uvmt_jax.models.gru import GRU, Restart
from uvmt_jax.models.layers import FeedForward, Linear, normalize, recomputed

State = list[Float[Array, "B D"]]  # one for each layer


class Memory(NamedTuple):
    """What the decoder knows of the source. A T of 1 serves every query."""

    keys: list[Float[Array, "B N S d"]]  # one for each layer
    values: Float[Array, "B N S d"]
    visible: Bool[Array, "B T S"]
    first_state: Float[Array, "B T D"] | None


class Decoded(NamedTuple):
    outputs: Float[Array, "T B D"]
    state: State
    attention: Float[Array, "T B S"]  # of the last layer


class Decoder(nn.Module):
    config: ModelConfig
    dtype: DTypeLike

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "T B E"],
        is_first: Bool[Array, "T B"],
        state: State,
        memory: Memory,
        scores: Sequence[GeneralScore],
        dropout: Callable[[Array], Array],
    ) -> Decoded:
        c, shape = self.config, (*x.shape[:2], self.config.width)
        restart = Restart(is_first)
        if memory.first_state is not None:
            every = (is_first.size // len(memory.values), len(memory.values), c.width)
            first = jnp.broadcast_to(memory.first_state.swapaxes(0, 1), every)
            restart = Restart(is_first, first.reshape(shape))

        def look(layer: int, queries: Array) -> tuple[Array, Array]:
            queries = queries.reshape(-1, len(memory.values), c.width)
            context, weights = attend(
                scores[layer](queries, memory.keys[layer]), memory.values, memory.visible
            )
            return context.reshape(shape), weights

        new_state = []
        for layer in range(c.decoder_layers):
            gru = recomputed(GRU, c.rematerialize)(c.width, self.dtype, name=f"gru_{layer}")
            combine = Linear(c.width, self.dtype, name=f"combine_{layer}")
            if c.residual:
                h = gru(normalize(x), restart, state[layer])
                x += dropout(Linear(c.width, self.dtype, name=f"project_{layer}")(h))
                context, weights = look(layer, normalize(x))
                x += dropout(combine(context))
            else:
                h = gru(x, restart, state[layer])
                context, weights = look(layer, h)
                x = dropout(jnp.tanh(combine(jnp.concatenate([context, h], axis=-1))))
            new_state.append(h[-1])
        if c.feed_forward:
            block = recomputed(FeedForward, c.rematerialize)
            x += dropout(block(c.feed_forward, self.dtype, name="feed_forward")(normalize(x)))
        return Decoded(normalize(x) if c.residual else x, new_state, weights)
