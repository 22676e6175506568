"""One step on the train state (Algorithm 1, lines 3 to 16)."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from uvmt_jax.models.bank import is_used
from uvmt_jax.models.universal import UniversalVector
from uvmt_jax.models.weights import Params, Parts, variables
from uvmt_jax.tokens import PAD
from uvmt_jax.training import devices
from uvmt_jax.training.objective import Objective, Settings, Task
from uvmt_jax.training.optimizers import descend, moments
from uvmt_jax.training.state import Learner, TrainState, params_of

CORE = "core"


class Program(NamedTuple):
    """What is compiled into a step."""

    model: UniversalVector
    optimizer: str
    accumulation: int = 1
    losses: Callable[..., Any] = Objective.losses
    frozen: frozenset[str] = frozenset()  # `CORE` and roles; their gradients are never computed

    def unless_frozen(self, new: Parts[Any], old: Parts[Any]) -> Parts[Any]:
        bank = {role: (old if role in self.frozen else new).bank[role] for role in new.bank}
        return Parts((old if CORE in self.frozen else new).core, bank)


class Inputs(NamedTuple):
    """What differs from device to device."""

    tasks: tuple[Task, ...]
    request: Any  # a number by which a host asks all to save or stop


class StepMetrics(NamedTuple):
    loss: Any  # summed over the tokens
    tokens: Any
    gradient_norm: Any  # the step is skipped where this is not finite
    request: Any = 0  # the highest of any host


def train_step(
    program: Program, state: TrainState, inputs: Inputs, settings: Settings
) -> tuple[TrainState, StepMetrics]:
    """Descend on the sum of each task's mean loss. `state` holds the entries in play."""
    s, tasks = settings, inputs.tasks
    tokens = devices.total(jnp.stack([(task.target_tokens != PAD).sum() for task in tasks]))
    gradients, loss = _gradients(program, params_of(state), tasks, s, tokens)
    gradients = devices.sharded_total(gradients)
    norm = jnp.sqrt(devices.total(optax.tree.norm(gradients, squared=True)))
    scale = jnp.where((s.clip_norm > 0) & (norm > s.clip_norm), s.clip_norm / norm, 1)

    def learn(old: Learner, gradient: Params) -> Learner:
        clipped = optax.tree.scale(scale, gradient)
        shards, opt_state = moments(program.optimizer).update(clipped, old.opt_state)
        direction = devices.whole(shards, like=old.params)
        rates = s.learning_rate, s.weight_decay
        params = descend(program.optimizer, old.params, direction, *rates, program.model.dtype)
        return optax.tree.where(jnp.isfinite(norm), Learner(params, opt_state), old)  # type: ignore[no-any-return]

    learned = _spare_unused(program.unless_frozen(state.map(learn, gradients), state), state, tasks)
    request = devices.highest(inputs.request)
    return learned, StepMetrics(devices.total(loss), tokens.sum(), norm, request)


@functools.cache
def parallel_step(program: Program) -> Callable[..., Any]:
    """`train_step` on all devices. Runs of one architecture share what it compiles."""
    return devices.parallel(functools.partial(train_step, program))


def _gradients(
    program: Program, weights: Parts[Params], tasks: tuple[Task, ...], s: Settings, tokens: Any
) -> tuple[Parts[Params], jax.Array]:
    """This device's part of the gradient, and of the summed loss."""

    def objective(weights: Parts[Params], tasks: tuple[Task, ...]) -> tuple[jax.Array, jax.Array]:
        weights = program.unless_frozen(weights, jax.lax.stop_gradient(weights))
        losses = jnp.stack(program.losses(program.model.bind(variables(weights)), tasks, s))
        return (losses / jnp.maximum(tokens, 1)).sum(), losses.sum()

    of = functools.partial(jax.grad(objective, has_aux=True), weights)
    if program.accumulation == 1:
        return of(tasks)  # type: ignore[no-any-return]
    parts = jax.tree.map(lambda x: x.reshape(program.accumulation, -1, *x.shape[1:]), tasks)
    zeros = optax.tree.zeros_like(weights), jnp.zeros(())
    return jax.lax.scan(
        lambda so_far, part: (optax.tree.add(so_far, of(part)), None), zeros, parts
    )[0]


def _spare_unused(new: TrainState, old: TrainState, tasks: tuple[Task, ...]) -> TrainState:
    """One direction uses half of each entry. XLA drops the arithmetic of the other half."""
    sources, targets = {task.source for task in tasks}, {task.target for task in tasks}

    def choose(role: str, path: tuple[Any, ...], updated: jax.Array, kept: jax.Array) -> jax.Array:
        names = [getattr(part, "key", "") for part in path]  # a count has none
        return (
            updated if not names[-1] or is_used(names, role in sources, role in targets) else kept
        )

    bank = {
        role: jax.tree.map_with_path(functools.partial(choose, role), entry, old.bank[role])
        for role, entry in new.bank.items()
    }
    return Parts(new.core, bank)
