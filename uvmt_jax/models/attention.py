"""Attention: the scores that a language can own, and the weighted sum (Eq. 6 and 7)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from uvmt_jax.config import ModelConfig
from uvmt_jax.models.layers import Linear, normalize
from uvmt_jax.models.products import match, mix

Queries = Float[Array, "T B D"]
States = Float[Array, "S B D"]
Keys = Float[Array, "B N S d"]
Scores = Float[Array, "B N T S"]
Visible = Bool[Array, "B T S"]
Attended = tuple[Float[Array, "T B D"], Float[Array, "T B S"]]  # contexts, and weights
WINDOW = 5  # positions to each side of the centre of local attention


class Memory(NamedTuple):
    """What a layer of the decoder knows of the source. A T of 1 serves every query."""

    keys: Keys
    values: Keys
    visible: Visible
    summary: Float[Array, "B T D"] | None  # the encoder's final state, for models that use it
    seating: Any = None  # in beam search, which hypothesis of which sentence each query is


def split_heads(x: Float[Array, "T B D"], heads: int) -> Float[Array, "B N T d"]:
    return x.reshape(*x.shape[:2], heads, -1).transpose(1, 2, 0, 3)


def attend(scores: Scores, values: Keys, visible: Visible) -> Attended:
    """The context vectors, and the weights averaged over the heads."""
    # A finite mask: padding sees nothing at all, and must not make a NaN of it.
    weights = jax.nn.softmax(jnp.where(visible[:, None], scores, -1e9))
    context = mix(weights, values).transpose(2, 0, 1, 3)
    return context.reshape(*context.shape[:2], -1), weights.mean(1).swapaxes(0, 1)


class DotScore(nn.Module):
    """`h_t . h_s` (Luong et al. 2015), over the root of the head's size. The others build on it."""

    config: ModelConfig
    dtype: DTypeLike

    def keys(self, states: States) -> Keys:
        """The part of the score that depends on the source alone, computed once a sentence."""
        return split_heads(states, self.config.heads)

    def score(self, queries: Queries, keys: Keys) -> Scores:
        return match(split_heads(queries, self.config.heads), keys) * keys.shape[-1] ** -0.5

    def __call__(self, queries: Queries, memory: Memory) -> Attended:
        return attend(self.score(queries, memory.keys), memory.values, memory.visible)


class GeneralScore(DotScore):
    """`h_t . (W_a h_s)` (Luong et al. 2015)."""

    def setup(self) -> None:
        self.w_a = Linear(self.config.width, self.dtype)

    def keys(self, states: States) -> Keys:
        return super().keys(self.w_a(states))


class PaperScore(GeneralScore):
    """Eq. 12, read as `sum_k v_a[k] * h_t[k] * (W_a h_s)[k]`. Each head sums its own `k`."""

    def setup(self) -> None:
        super().setup()
        self.v_a = self.param("v_a", nn.initializers.ones, (self.config.width,))

    def score(self, queries: Queries, keys: Keys) -> Scores:
        return super().score(queries * self.v_a, keys)


class AdditiveScore(GeneralScore):
    """`v_a . tanh(U_a h_t + W_a h_s)` (Bahdanau et al. 2015)."""

    def setup(self) -> None:
        super().setup()
        width, heads = self.config.width, self.config.heads
        self.u_a = Linear(width, self.dtype)
        self.v_a = self.param("v_a", nn.initializers.normal((width / heads) ** -0.5), (width,))

    def score(self, queries: Queries, keys: Keys) -> Scores:
        heads = split_heads(self.u_a(queries), self.config.heads)
        v_a = self.v_a.reshape(self.config.heads, 1, 1, -1)
        return (v_a * jnp.tanh(heads[:, :, :, None] + keys[:, :, None])).sum(-1)


class CosineScore(DotScore):
    """`strength * cos(h_t, h_s)` (Graves et al. 2014). The strength starts at the root of `d`."""

    def setup(self) -> None:
        self.log_strength = self.param("log_strength", nn.initializers.zeros, (self.config.heads,))

    def keys(self, states: States) -> Keys:
        return normalize(super().keys(states))

    def score(self, queries: Queries, keys: Keys) -> Scores:
        heads = normalize(queries.reshape(*queries.shape[:2], self.config.heads, -1))
        scaled = heads * jnp.exp(self.log_strength)[:, None]
        return super().score(scaled.reshape(queries.shape), keys)


class LocalScore(GeneralScore):
    """Luong's "local-p": a Gaussian window around `p_t = S * sigmoid(v_p . tanh(W_p h_t))`.

    The Gaussian enters before the softmax, so that the weights still sum to one.
    """

    def setup(self) -> None:
        super().setup()
        self.w_p = Linear(self.config.width, self.dtype)
        self.v_p = self.param("v_p", nn.initializers.zeros, (self.config.width,))

    def __call__(self, queries: Queries, memory: Memory) -> Attended:
        share = jax.nn.sigmoid(jnp.tanh(self.w_p(queries)) @ self.v_p).T[..., None]
        places = jnp.cumsum(memory.visible, axis=-1)
        distance = places - 0.5 - share * places[..., -1:]
        scores = self.score(queries, memory.keys) - 2 * (distance[:, None] / WINDOW) ** 2
        return attend(scores, memory.values, memory.visible & (abs(distance) <= WINDOW))


class NoAttention(DotScore):
    """One fixed context vector (Eq. 2; Sutskever et al. and Cho et al. 2014)."""

    def __call__(self, queries: Queries, memory: Memory) -> Attended:
        assert memory.summary is not None
        even = memory.visible / jnp.maximum(memory.visible.sum(-1, keepdims=True), 1)
        shape = (*queries.shape[:2], even.shape[-1])
        context = jnp.broadcast_to(memory.summary.swapaxes(0, 1), queries.shape)
        return context, jnp.broadcast_to(even.swapaxes(0, 1), shape)


SCORES: dict[str, type[DotScore]] = {
    "paper": PaperScore,
    "general": GeneralScore,
    "dot": DotScore,
    "additive": AdditiveScore,
    "cosine": CosineScore,
    "local": LocalScore,
    "none": NoAttention,
}


def attention_layers(config: ModelConfig, dtype: DTypeLike) -> list[DotScore]:
    return [SCORES[config.attention](config, dtype) for _ in range(config.decoder_layers)]


def look(attention: DotScore, queries: Queries, memory: Memory) -> Attended:
    """In beam search, a sentence's hypotheses are rows to the cell, and `K` queries here."""
    if (seating := memory.seating) is None:
        return attention(queries, memory)
    context, weights = attention(queries[0, seating.row.T], memory)
    return context[None, seating.place, seating.slot], weights
