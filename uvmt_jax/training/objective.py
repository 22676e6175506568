"""What a step descends on: weighted translation tasks."""

from typing import Any

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from uvmt_jax.models.head import cross_entropy
from uvmt_jax.models.layers import Dropout
from uvmt_jax.models.universal import UniversalVector
from uvmt_jax.tokens import PAD


@struct.dataclass
class Task:
    """Learn to produce `target_tokens` from `source_tokens`. Algorithm 1 is two, on one batch."""

    source: str = struct.field(pytree_node=False)
    target: str = struct.field(pytree_node=False)
    source_tokens: Any  # [B, S]
    target_tokens: Any  # [B, T]
    seeds: Any  # [B], for dropout


def summed_loss(
    model: UniversalVector,
    task: Task,
    vocabulary: Array,
    dropout: Float[Array, ""],
    label_smoothing: Float[Array, ""],
) -> Float[Array, ""]:
    """The cross-entropy of a bound `model`, summed over the task's target tokens."""
    source, target = task.source_tokens.T, task.target_tokens.T
    decoded = model(task.source, task.target, source, target, Dropout(dropout, task.seeds))
    head = model.head(task.target, vocabulary)
    losses = cross_entropy(head, decoded.outputs, target, label_smoothing, model.dtype)
    return jnp.where(target != PAD, losses, 0).sum()
