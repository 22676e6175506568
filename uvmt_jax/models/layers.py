"""Small layers that the encoder, the decoder and the bank share."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float, UInt32

from uvmt_jax.models.products import linear

Drop = Callable[[Array], Array]


class Linear(nn.Module):
    features: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Float[Array, "T B I"]) -> Float[Array, "T B O"]:
        shape = (x.shape[-1], self.features)
        return linear(x, self.param("kernel", nn.initializers.glorot_uniform(), shape), self.dtype)


class FeedForward(nn.Module):
    hidden: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Float[Array, "T B D"]) -> Float[Array, "T B D"]:
        hidden = jax.nn.relu(Linear(self.hidden, self.dtype, name="expand")(x))
        return Linear(x.shape[-1], self.dtype, name="project")(hidden)


def recomputed[Module: nn.Module](module: type[Module], rematerialize: bool) -> type[Module]:
    """A module that keeps only its inputs for the backward pass, and runs again there."""
    return nn.remat(module) if rematerialize else module


def normalize(x: Float[Array, "*N D"]) -> Float[Array, "*N D"]:
    """RMS normalisation (Zhang and Sennrich 2019). The kernel that follows supplies the gain."""
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-6)


@dataclasses.dataclass
class Dropout:
    """Dropout with a traced rate and a seed for each row, so that devices do not matter.

    The mask is a hash of the seed, the call's number and the position. XLA fuses that into the
    neighbouring arithmetic, where a threefry mask is a slow pass of its own.
    """

    rate: Float[Array, ""]
    seeds: UInt32[Array, " B"]
    drawn: int = 0

    def __call__(self, x: Float[Array, "T B D"]) -> Float[Array, "T B D"]:
        count = x.shape[0] * x.shape[2]
        index = jnp.arange(self.drawn, self.drawn + count, dtype=jnp.uint32)
        self.drawn += count
        bits = self.seeds[:, None] ^ (index.reshape(x.shape[0], 1, -1) * jnp.uint32(0x9E3779B1))
        for multiplier in (0x85EBCA6B, 0xC2B2AE35):  # the constants of MurmurHash3's finaliser
            bits = (bits ^ (bits >> 15)) * jnp.uint32(multiplier)
        keep = (bits >> 8) >= (self.rate * 2**24).astype(jnp.uint32)
        return jnp.where(keep, x * (1 / (1 - self.rate)), 0)


def no_dropout(x: Array) -> Array:
    return x
