"""What a step descends on: weighted translation tasks, and how a batch becomes them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from uvmt_jax.data.batches import Pairs, Unpaired
from uvmt_jax.data.prepare import Prepared
from uvmt_jax.models.head import cross_entropy
from uvmt_jax.models.layers import Dropout
from uvmt_jax.models.universal import UniversalVector
from uvmt_jax.tokens import PAD
from uvmt_jax.translation.engine import Engine


@struct.dataclass
class Task:
    """Learn to produce `target_tokens` from `source_tokens`. Algorithm 1 is two, on one batch."""

    source: str = struct.field(pytree_node=False)
    target: str = struct.field(pytree_node=False)
    source_tokens: Any  # [B, S]
    target_tokens: Any  # [B, T]
    seeds: Any  # [B], for dropout
    weights: Any = None  # [B, T], on the loss of each target token


class Settings(NamedTuple):
    """The numbers of a step. They are traced, so a change in one compiles nothing."""

    learning_rate: Any
    weight_decay: Any
    clip_norm: Any  # 0 does not clip
    dropout: Any
    label_smoothing: Any
    vocabularies: Mapping[str, Any]  # the real size of each entry's


class Objective:
    """Cross-entropy on real and back-translated pairs. Override a method for another objective.

    For a run to resume exactly, what they return must depend on their arguments alone.
    """

    def begin(self, data: Prepared) -> None:
        """Called before the first step of a process."""

    def paired(self, batch: Sequence[Pairs], step: int) -> Sequence[Pairs]:
        """What to learn from real pairs, which come once for each direction."""
        return batch

    def unpaired(self, batch: Unpaired, model: Engine, step: int) -> Sequence[Pairs]:
        """What to learn from sentences without a translation, given the `model` of this step."""
        made = model.generate(batch.prompts, batch.made)
        sides = {batch.language: batch.sentences, batch.made.target: made}
        way = batch.directions[0]
        first = Pairs.packed(way, sides[way.source], sides[way.target], batch.shape)
        return [first, Pairs(way.reverse, first.target, first.source)][: len(batch.directions)]

    @staticmethod
    def losses(model: UniversalVector, tasks: Sequence[Task], settings: Settings) -> list[Array]:
        """The loss of each task, summed over its target tokens. This is compiled into the step."""
        losses = []
        for task in tasks:
            tokens = task.source_tokens.T, task.target_tokens.T
            decoded = model(
                task.source, task.target, *tokens, Dropout(settings.dropout, task.seeds)
            )
            losses.append(summed_loss(model, task, decoded.outputs, settings))
        return losses


def summed_loss(
    model: UniversalVector, task: Task, outputs: Float[Array, "T B D"], settings: Settings
) -> Float[Array, ""]:
    """The weighted cross-entropy of a bound `model`'s `outputs` against the task's targets."""
    head, target = model.head(task.target, settings.vocabularies[task.target]), task.target_tokens.T
    losses = cross_entropy(head, outputs, target, settings.label_smoothing, model.dtype)
    return jnp.where(
        target != PAD, losses if task.weights is None else losses * task.weights.T, 0
    ).sum()
