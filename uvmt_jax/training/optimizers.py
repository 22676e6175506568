"""The optimisers and the schedule of the learning rate."""

import os
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike, DTypeLike
from jaxtyping import Array, Float

from uvmt_jax.config import TrainConfig
from uvmt_jax.models.products import narrow, product, transposed_product

H = eval("dict(" + os.environ.get("H", "") + ")")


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
    direction = optax.scale_by_adam(b1=H.get("b1", 0.9), b2=H.get("b2", 0.98), eps=1e-9)
    if name == "muon":
        direction = optax.chain(direction, optax.scale(H.get("a", 1.0)))
        muon = optax.chain(
            optax.trace(decay=H.get("m", 0.95), nesterov=True),
            optax.stateless_with_tree_map(lambda update, _: orthogonalize(update, dtype)),
        )
        direction = optax.partition({True: muon, False: direction}, _is_kernel)
    decay = optax.stateless_with_tree_map(lambda u, p: u + weight_decay * p if p.ndim > 1 else u)
    return optax.chain(direction, decay, optax.scale(-rate))


def orthogonalize(update: Float[Array, "I O"], dtype: DTypeLike) -> Float[Array, "I O"]:
    """Muon's step (Jordan et al. 2024): singular values near 1, at the size of an Adam step.

    Optax has this iteration too, but not with narrow products, which halve its cost.
    """
    tall = update.shape[0] > update.shape[1]
    x = update.T if tall else update

    def newton_schulz(x: Array, c: Array) -> tuple[Array, None]:
        rounded = narrow(x, dtype)
        gram = transposed_product(rounded, rounded)
        square = product(narrow(gram, dtype), narrow(gram, dtype))
        return c[0] * x + product(narrow(c[1] * gram + c[2] * square, dtype), rounded), None

    cs = {
        5: [(3.4445, -4.7750, 2.0315)] * 5,
        3: [(6.5, -17.0, 12.0), (3.6, -2.7, 0.56), (2.2, -1.6, 0.41)],
    }[H.get("ns", 5)]
    x, _ = jax.lax.scan(newton_schulz, x / (jnp.linalg.norm(x) + 1e-12), jnp.array(cs))
    return (x.T if tall else x) * 0.2 * max(x.shape) ** 0.5


def _is_kernel(params: Any) -> Any:
    return jax.tree.map_with_path(lambda path, _: path[-1].key.endswith("kernel"), params)
