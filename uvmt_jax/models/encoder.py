"""The recurrent encoder that all languages share."""

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from uvmt_jax.config import ModelConfig
from uvmt_jax.models.cells import CELLS
from uvmt_jax.models.gru import Restart
from uvmt_jax.models.layers import Drop, Linear, normalize, recomputed
from uvmt_jax.models.rows import Rows


class EncoderLayer(nn.Module):
    """One cell, or two of half the width that read in opposite directions (Eq. 4)."""

    config: ModelConfig
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Float[Array, "S B E"], source: Rows) -> Float[Array, "S B D"]:
        width, cell = self.config.width, CELLS[self.config.cell]
        first, last = (
            Restart(where, needed=source.is_token.any(1))
            for where in (source.is_first, source.is_last)
        )
        if not self.config.bidirectional:
            return cell(width, self.dtype, name="forward")(x, first)[0]
        forward = cell(width // 2, self.dtype, name="forward")
        backward = cell(width // 2, self.dtype, reverse=True, name="backward")
        both = [forward(x, first), backward(x, last)]
        return jnp.concatenate([outputs for outputs, _ in both], axis=-1)


class Encoder(nn.Module):
    config: ModelConfig
    dtype: DTypeLike

    @nn.compact
    def __call__(
        self, x: Float[Array, "S B E"], source: Rows, dropout: Drop
    ) -> Float[Array, "S B D"]:
        c = self.config
        for index in range(c.encoder_layers):
            layer = recomputed(EncoderLayer, c.rematerialize)(c, self.dtype, name=f"layer_{index}")
            if c.residual:
                project = Linear(c.width, self.dtype, name=f"project_{index}")
                x += dropout(project(layer(normalize(x), source)))
            else:
                x = layer(dropout(x) if index else x, source)
        return normalize(x) if c.residual else x
