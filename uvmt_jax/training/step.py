"""The train state and one step on it (Algorithm 1, lines 3 to 16)."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from uvmt_jax.models.bank import is_used
from uvmt_jax.models.universal import UniversalVector
from uvmt_jax.models.weights import Params, Parts, variables
from uvmt_jax.tokens import PAD
from uvmt_jax.training import devices
from uvmt_jax.training.objective import Task, summed_loss
from uvmt_jax.training.optimizers import optimizer


class Learner(NamedTuple):
    """The core or one bank entry, with the moments and the count that belong to it alone."""

    params: Params
    opt_state: optax.OptState


TrainState = Parts[Learner]


class Settings(NamedTuple):
    """The numbers of a step. They are traced, so a change in one compiles nothing."""

    learning_rate: Any
    weight_decay: Any
    clip_norm: Any  # 0 does not clip
    dropout: Any
    label_smoothing: Any
    task_weights: Any
    vocabularies: Mapping[str, Any]  # the real size of each entry's
    may_learn: Parts[Any]


class StepMetrics(NamedTuple):
    loss: Any  # summed over the tokens
    tokens: Any
    gradient_norm: Any  # the step is skipped where this is not finite


def new_state(weights: Parts[Params], optimizer_name: str) -> TrainState:
    """Adam's and Muon's states both start at zero."""
    init = optimizer(optimizer_name, 0.0, 0.0, jnp.float32).init

    def learner(params: Params) -> Learner:
        shapes = jax.eval_shape(init, params)
        return Learner(
            params, jax.tree.map(lambda x: np.broadcast_to(x.dtype.type(0), x.shape), shapes)
        )

    return weights.map(learner)


def train_step(
    model: UniversalVector,
    optimizer_name: str,
    state: TrainState,
    tasks: tuple[Task, ...],
    settings: Settings,
) -> tuple[TrainState, StepMetrics]:
    """Descend on the weighted sum of each task's mean loss. `state` holds the entries in play."""
    s = settings
    tokens = devices.total(jnp.stack([(task.target_tokens != PAD).sum() for task in tasks]))

    def objective(weights: Parts[Params]) -> tuple[jax.Array, jax.Array]:
        bound = model.bind(variables(weights))
        losses = jnp.stack(
            [
                summed_loss(bound, t, s.vocabularies[t.target], s.dropout, s.label_smoothing)
                for t in tasks
            ]
        )
        return (s.task_weights * losses / jnp.maximum(tokens, 1)).sum(), losses.sum()

    weights = state.map(lambda learner: learner.params)
    gradients, loss = devices.total(jax.grad(objective, has_aux=True)(weights))
    norm = optax.tree.norm(gradients)
    scale = jnp.where((s.clip_norm > 0) & (norm > s.clip_norm), s.clip_norm / norm, 1)
    transform = optimizer(optimizer_name, s.learning_rate, s.weight_decay, model.dtype)

    def learn(old: Learner, gradient: Params, may_learn: jax.Array) -> Learner:
        clipped = optax.tree.scale(scale, gradient)
        updates, opt_state = transform.update(clipped, old.opt_state, old.params)
        new = Learner(optax.apply_updates(old.params, updates), opt_state)
        return optax.tree.where(may_learn & jnp.isfinite(norm), new, old)  # type: ignore[no-any-return]

    learned = state.map(learn, gradients, s.may_learn)
    return _spare_unused(learned, state, tasks), StepMetrics(loss, tokens.sum(), norm)


def _spare_unused(new: TrainState, old: TrainState, tasks: tuple[Task, ...]) -> TrainState:
    """One direction uses half of each entry. XLA drops the arithmetic of the other half."""
    sources, targets = {task.source for task in tasks}, {task.target for task in tasks}

    def choose(role: str, path: tuple[Any, ...], updated: jax.Array, kept: jax.Array) -> jax.Array:
        name = getattr(path[-1], "key", None)  # none for a count
        return updated if not name or is_used(name, role in sources, role in targets) else kept

    bank = {
        role: jax.tree.map_with_path(functools.partial(choose, role), entry, old.bank[role])
        for role, entry in new.bank.items()
    }
    return Parts(new.core, bank)


@functools.cache
def parallel_step(model: UniversalVector, optimizer_name: str) -> Callable[..., Any]:
    """`train_step` on all local devices. Runs of one architecture share its compiled programs."""
    return devices.parallel(functools.partial(train_step, model, optimizer_name))
