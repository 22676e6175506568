"""Layers of its own for a language that is added to a frozen core (after Bapna and Firat 2019).

They are residual, and change nothing until they have learned.
"""

from typing import Any

import jax
import numpy as np
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from uvmt_jax.config import ModelConfig
from uvmt_jax.models.encoder import EncoderLayer
from uvmt_jax.models.layers import FeedForward, Linear, normalize
from uvmt_jax.models.rows import Rows

ADAPTERS = ("source_adapter", "target_adapter")


class SourceAdapter(nn.Module):
    """Before the encoder. It is recurrent, as one word in a language may be three in another."""

    config: ModelConfig
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Float[Array, "S B E"], source: Rows) -> Float[Array, "S B E"]:
        states = EncoderLayer(self.config, self.dtype, name="layer")(normalize(x), source)
        return x + Linear(x.shape[-1], self.dtype, name="project")(states)


class TargetAdapter(nn.Module):
    """Between the decoder and the head."""

    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Float[Array, "T B D"]) -> Float[Array, "T B D"]:
        return x + FeedForward(2 * x.shape[-1], self.dtype, name="block")(x)


def new_adapters(config: ModelConfig, seed: int) -> dict[str, Any]:
    random, key = np.random.default_rng(seed), jax.ShapeDtypeStruct((2,), np.uint32)
    embedded, outputs = (
        np.zeros((1, 1, n)) for n in (config.embedding or config.width, config.width)
    )
    rows = Rows(np.zeros((1, 1), np.int32))  # type: ignore[arg-type]
    shapes = (
        jax.eval_shape(SourceAdapter(config, np.float32).init, key, embedded, rows)["params"],
        jax.eval_shape(TargetAdapter(np.float32).init, key, outputs)["params"],
    )

    def draw(path: tuple[Any, ...], x: Any) -> np.ndarray:
        scale = 0 if x.ndim == 1 or path[-2].key == "project" else (2 / sum(x.shape)) ** 0.5
        return random.normal(0, scale, x.shape).astype(np.float32)

    return jax.tree.map_with_path(draw, dict(zip(ADAPTERS, shapes, strict=True)))  # type: ignore[no-any-return]
