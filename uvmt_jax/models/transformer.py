"""The Transformer (Vaswani et al. 2017), pre-normalised, as a core for the same `LanguageBank`.

The keys and the score of its attention to the source belong to the target language.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from uvmt_jax.config import ModelConfig
from uvmt_jax.models.attention import DotScore, Keys, States, Visible, attend, look, split_heads
from uvmt_jax.models.decoder import Decoded, Encoded
from uvmt_jax.models.layers import Drop, FeedForward, Linear, normalize, recomputed
from uvmt_jax.models.products import match
from uvmt_jax.models.rows import Rows, positions

Past = tuple[Keys, Keys]  # the keys and the values of the last `L` positions


class Cache(NamedTuple):
    position: Int[Array, " B"]  # of the next token
    layers: list[Past]


def sinusoids(position: Int[Array, "T B"], width: int) -> Float[Array, "T B D"]:
    angles = position[..., None] / 10_000 ** (jnp.arange(0, width, 2) / width)
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)


class SelfAttention(nn.Module):
    config: ModelConfig
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: States, visible: Visible, past: Past | None = None) -> tuple[Array, Any]:
        """The keys are the `past` ones and then those of `x`. It returns as many as it got."""
        width, heads = self.config.width, self.config.heads
        queries, keys, values = (
            split_heads(Linear(width, self.dtype, name=name)(x), heads)
            for name in ("query", "key", "value")
        )
        if past is not None:
            keys, values = (jnp.concatenate(p, 2) for p in zip(past, (keys, values), strict=True))
        context, _ = attend(match(queries, keys) * keys.shape[-1] ** -0.5, values, visible)
        kept = keys[:, :, len(x) :], values[:, :, len(x) :]
        return Linear(width, self.dtype, name="output")(context), kept


class TransformerEncoder(nn.Module):
    config: ModelConfig
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Float[Array, "S B D"], source: Rows, dropout: Drop) -> States:
        c, visible = self.config, source.visible_from(source.sentence)
        attention, block = (recomputed(m, c.rematerialize) for m in (SelfAttention, FeedForward))
        x += sinusoids(positions(source.is_first), c.width)
        for i in range(c.encoder_layers):
            x += dropout(attention(c, self.dtype, name=f"self_{i}")(normalize(x), visible)[0])
            x += dropout(block(c.feed_forward, self.dtype, name=f"feed_forward_{i}")(normalize(x)))
        return normalize(x)


class TransformerDecoder(nn.Module):
    config: ModelConfig
    dtype: DTypeLike

    @staticmethod
    def empty_state(config: ModelConfig, rows: int, length: int) -> Cache:
        """It keeps `length` positions: all of a search's, and none in teacher forcing."""
        past = jnp.zeros((rows, config.heads, length, config.width // config.heads))
        return Cache(jnp.zeros(rows, jnp.int32), [(past, past)] * config.decoder_layers)

    def setup(self) -> None:
        c, layers = self.config, range(self.config.decoder_layers)
        attention, block = (recomputed(m, c.rematerialize) for m in (SelfAttention, FeedForward))
        self.own = [attention(c, self.dtype) for _ in layers]
        self.query, self.value, self.combine = (
            [Linear(c.width, self.dtype) for _ in layers] for _ in range(3)
        )
        self.feed_forward = [block(c.feed_forward, self.dtype) for _ in layers]

    def values(self, states: States) -> list[Keys]:
        return [split_heads(value(states), self.config.heads) for value in self.value]

    def __call__(
        self,
        x: Float[Array, "T B D"],
        is_first: Bool[Array, "T B"],
        state: Cache,
        source: Encoded,
        attention: Sequence[DotScore],
        dropout: Drop,
    ) -> Decoded:
        position, kept = positions(is_first, state.position), state.layers[0][0].shape[2]
        back = jnp.arange(len(x))[:, None] + kept - jnp.arange(kept + len(x))
        visible = (back >= 0) & (back <= position.T[..., None])
        x, layers = x + sinusoids(position, self.config.width), []
        for i, past in enumerate(state.layers):
            own, past = self.own[i](normalize(x), visible, past)
            x += dropout(own)
            context, weights = look(attention[i], self.query[i](normalize(x)), source.layer(i))
            x += dropout(self.combine[i](context))
            x += dropout(self.feed_forward[i](normalize(x)))
            layers.append(past)
        return Decoded(normalize(x), Cache(position[-1] + 1, layers), weights)
