"""Data parallelism with `pmap`. No other module knows how many devices there are."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

AXIS = "devices"
Tree = TypeVar("Tree")


def parallel(step: Callable[..., Any]) -> Callable[..., Any]:
    """Map `step(state, rows, settings)`: a replicated state, split rows and common settings."""
    return jax.pmap(step, AXIS, in_axes=(0, 0, None), donate_argnums=0)


def total(tree: Tree) -> Tree:
    """Inside a parallel step, the sum over devices."""
    return jax.lax.psum(tree, AXIS) if jax.lax.axis_size(AXIS) > 1 else tree


def replicate(tree: Tree) -> Tree:
    # The sharding that pmap gives its results; with any other, the step would compile twice.
    devices = jax.local_devices()
    sharding = NamedSharding(Mesh(np.array(devices), (AXIS,)), PartitionSpec(AXIS))
    copies = jax.tree.map(lambda x: np.broadcast_to(x, (len(devices), *np.shape(x))), tree)
    return jax.device_put(copies, sharding)  # type: ignore[no-any-return]


def to_host(tree: Tree) -> Tree:
    """One copy of a replicated tree, in NumPy arrays that outlive its donation."""
    return jax.tree.map(lambda x: np.array(x.addressable_shards[0].data)[0, ...], tree)  # type: ignore[no-any-return]


def split_rows(tree: Tree) -> Tree:
    """Deal each array's rows out to the devices. Rows of zeros, which are padding, even them up."""
    count = jax.local_device_count()

    def split(x: np.ndarray) -> np.ndarray:
        filler = np.zeros((-len(x) % count, *x.shape[1:]), x.dtype)
        return np.concatenate([x, filler]).reshape(count, -1, *x.shape[1:])

    return jax.tree.map(split, tree)  # type: ignore[no-any-return]
