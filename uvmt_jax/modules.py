"""The Flax modules, for a score or a loop of your own. `docs/python.md` shows them in use."""

from uvmt_jax.config import ModelConfig
from uvmt_jax.models.attention import SCORES, DotScore, GeneralScore, split_heads
from uvmt_jax.models.head import logits
from uvmt_jax.models.layers import Dropout
from uvmt_jax.models.universal import UniversalVector
from uvmt_jax.tokens import END, PAD

__all__ = [
    "END",
    "PAD",
    "SCORES",
    "DotScore",
    "Dropout",
    "GeneralScore",
    "ModelConfig",
    "UniversalVector",
    "logits",
    "split_heads",
]
