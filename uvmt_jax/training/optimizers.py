"""The optimisers and the schedule of the learning rate."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from uvmt_jax.config import TrainConfig
from uvmt_jax.models.products import product, transposed_product
from uvmt_jax.models.weights import is_kernel

TABLE_RATE = 2.0  # beside Muon, tables and biases learn best at twice its rate
# Of `a s + b s³ + c s⁵`, applied to the singular values. Minimax fits, which take those from
# 0.02 to 1 to within 0.16 of 1 in three rounds, where Muon's one polynomial runs five times.
POLYNOMIALS = ((7.574, -20.891, 14.758), (3.28, -2.407, 0.483), (2.398, -1.776, 0.441))


def learning_rate(config: TrainConfig, step: int) -> float:
    """A linear rise over the first `warmup` of the run, and a linear fall over its last `decay`.

    >>> config = TrainConfig(steps=100, learning_rate=1.0, warmup=0.1, decay=0.5)
    >>> [learning_rate(config, step) for step in (0, 9, 50, 75)]
    [0.1, 1.0, 1.0, 0.5]
    """
    rise = (step + 1) / max(config.warmup * config.steps, 1)
    fall = (config.steps - step) / max(config.decay * config.steps, 1)
    return config.learning_rate * min(rise, 1.0, fall)


def moments(name: str) -> optax.GradientTransformation:
    """The part of an optimiser that has a state. It is element-wise, so it works on shards."""
    adam = optax.scale_by_adam(b2=0.98, eps=1e-9)
    if name == "adam":
        return adam
    momentum = optax.trace(decay=0.95, nesterov=True)
    return optax.partition(
        {True: momentum, False: optax.chain(adam, optax.scale(TABLE_RATE))}, is_kernel
    )


def descend(
    name: str, params: Any, direction: Any, rate: Array, weight_decay: Array, dtype: DTypeLike
) -> Any:
    """The weights after a step against the `direction` that `moments` gave."""

    def step(weight: Array, update: Array, kernel: bool) -> Array:
        if name == "muon" and kernel:
            update = orthogonalize(update, dtype)
        return weight - rate * (update + weight_decay * weight if weight.ndim > 1 else update)

    return jax.tree.map(step, params, direction, is_kernel(params))


def orthogonalize(update: Float[Array, "I O"], dtype: DTypeLike) -> Float[Array, "I O"]:
    """Muon's step (Jordan et al. 2024): singular values near 1, at the size of an Adam step.

    Optax has this iteration too, but not with narrow products, which halve its cost.
    """
    tall = update.shape[0] > update.shape[1]
    x = update.T if tall else update

    def newton_schulz(x: Array, c: Array) -> tuple[Array, None]:
        rounded = x.astype(dtype)
        gram = transposed_product(rounded, rounded)
        square = product(gram.astype(dtype), gram.astype(dtype))
        return c[0] * x + product((c[1] * gram + c[2] * square).astype(dtype), rounded), None

    x, _ = jax.lax.scan(newton_schulz, x / (jnp.linalg.norm(x) + 1e-12), jnp.array(POLYNOMIALS))
    return (x.T if tall else x) * 0.2 * max(x.shape) ** 0.5
