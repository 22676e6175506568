"""The optimisers and the schedule of the learning rate."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike, DTypeLike
from jaxtyping import Array, Float

from uvmt_jax.config import TrainConfig
from uvmt_jax.models.products import product, transposed_product

TABLE_RATE = 2.0  # beside Muon, tables and biases learn best at twice its rate


def learning_rate(config: TrainConfig, step: int) -> float:
    """A linear rise over the first `warmup` of the run, and a linear fall over its last `decay`.

    >>> config = TrainConfig(steps=100, learning_rate=1.0, warmup=0.1, decay=0.5)
    >>> [learning_rate(config, step) for step in (0, 9, 50, 75)]
    [0.1, 1.0, 1.0, 0.5]
    """
    rise = (step + 1) / max(config.warmup * config.steps, 1)
    fall = (config.steps - step) / max(config.decay * config.steps, 1)
    return config.learning_rate * min(rise, 1.0, fall)


def optimizer(
    name: str, rate: ArrayLike, weight_decay: ArrayLike, dtype: DTypeLike
) -> optax.GradientTransformation:
    """Built inside the step from traced numbers, on which its state does not depend."""
    direction = optax.scale_by_adam(b2=0.98, eps=1e-9)
    if name == "muon":
        direction = optax.chain(direction, optax.scale(TABLE_RATE))
        muon = optax.chain(
            optax.trace(decay=0.95, nesterov=True),
            optax.stateless_with_tree_map(lambda update, _: orthogonalize(update, dtype)),
        )
        direction = optax.partition({True: muon, False: direction}, _is_kernel)
    decay = optax.stateless_with_tree_map(lambda u, p: u + weight_decay * p if p.ndim > 1 else u)
    return optax.chain(direction, decay, optax.scale_by_learning_rate(jnp.asarray(rate)))


def orthogonalize(update: Float[Array, "I O"], dtype: DTypeLike) -> Float[Array, "I O"]:
    """Muon's step (Jordan et al. 2024): singular values near 1, at the size of an Adam step.

    Optax has this iteration too, but not with narrow products, which halve its cost.
    """
    tall = update.shape[0] > update.shape[1]
    x = update.T if tall else update

    def newton_schulz(_: int, x: Array) -> Array:
        rounded = x.astype(dtype)
        gram = transposed_product(rounded, rounded)
        square = product(gram.astype(dtype), gram.astype(dtype))
        return 3.4445 * x + product((2.0315 * square - 4.775 * gram).astype(dtype), rounded)

    x = jax.lax.fori_loop(0, 5, newton_schulz, x / (jnp.linalg.norm(x) + 1e-12))
    return (x.T if tall else x) * 0.2 * max(x.shape) ** 0.5


def _is_kernel(params: Any) -> Any:
    return jax.tree.map_with_path(lambda path, _: path[-1].key.endswith("kernel"), params)
