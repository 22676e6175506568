"""Data parallelism with `pmap`, over the devices of all hosts.

An array is either replicated, or sharded: device `i` of `n` then holds the `i`th `n`th of its
rows, after zeros have made their number a multiple of `n`. A scalar is always replicated.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

AXIS = "devices"


def parallel(step: Callable[..., Any]) -> Callable[..., Any]:
    """Map `step(state, rows, settings)`: a placed state, split rows and common settings."""
    return jax.pmap(step, AXIS, in_axes=(0, 0, None), donate_argnums=0)


# Inside a parallel step. On one device, XLA would copy each array for nothing.


def total[Tree](tree: Tree) -> Tree:
    return lax.psum(tree, AXIS) if lax.axis_size(AXIS) > 1 else tree


def highest[Tree](tree: Tree) -> Tree:
    return lax.pmax(tree, AXIS) if lax.axis_size(AXIS) > 1 else tree


def sharded_total[Tree](tree: Tree) -> Tree:
    """This device's shard of the sum over devices."""
    count = lax.axis_size(AXIS)
    if count == 1:
        return tree
    shards = jax.tree.map(lambda x: _pad_rows(x, count, jnp).reshape(count, -1, *x.shape[1:]), tree)
    unravel = ravel_pytree(jax.tree.map(lambda x: x[0], shards))[1]
    flat = jax.vmap(lambda shard: ravel_pytree(shard)[0])(shards)  # one message, not one an array
    return unravel(lax.psum_scatter(flat, AXIS))  # type: ignore[no-any-return]


def whole[Tree](shards: Tree, like: Tree) -> Tree:
    """Put sharded arrays together again, in the shapes of `like`."""
    return _cut(_gather(shards), like) if lax.axis_size(AXIS) > 1 else shards


# Between the host and its devices.


def replicate[Tree](tree: Tree) -> Tree:
    return _put(jax.tree.map(_for_each_device, tree))


def shard[Tree](tree: Tree) -> Tree:
    return _put(split_rows(tree))


def split_rows[Tree](tree: Tree, multiple: int = 1) -> Tree:
    """The shards of this host's devices, each with a `multiple` of rows."""
    count, local = jax.device_count(), jax.local_device_count()
    first = jax.process_index() * local

    def split(x: np.ndarray) -> np.ndarray:
        if not np.ndim(x):
            return _for_each_device(x)
        return _pad_rows(x, count * multiple, np).reshape(count, -1, *x.shape[1:])[first:][:local]

    return jax.tree.map(split, tree)  # type: ignore[no-any-return]


def to_host[Tree](tree: Tree) -> Tree:
    """One copy of a replicated tree, in NumPy arrays that outlive its donation."""
    return jax.tree.map(lambda x: np.array(x.addressable_shards[0].data)[0, ...], tree)  # type: ignore[no-any-return]


def shards_to_host[Tree](shards: Tree, like: Tree) -> Tree:
    """The whole of a sharded tree. Every host must call this."""
    return _cut(to_host(_gathering()(shards) if jax.device_count() > 1 else shards), like)


def _put[Tree](tree: Tree) -> Tree:
    # The sharding that pmap gives its results; with any other, the step would compile twice.
    mesh = Mesh(np.array(jax.local_devices()), (AXIS,))
    return jax.device_put(tree, NamedSharding(mesh, PartitionSpec(AXIS)))  # type: ignore[no-any-return]


def _for_each_device(x: np.ndarray) -> np.ndarray:
    return np.broadcast_to(x, (jax.local_device_count(), *np.shape(x)))


def _pad_rows(x: Any, multiple: int, library: Any) -> Any:
    missing = -len(x) % multiple
    return library.pad(x, [(0, missing)] + [(0, 0)] * (x.ndim - 1)) if missing else x


def _gather(shards: Any) -> Any:
    leaves, structure = jax.tree.flatten(shards)
    flat, unravel = ravel_pytree([x for x in leaves if x.ndim])
    gathered = iter(jax.vmap(unravel)(lax.all_gather(flat, AXIS)))
    return jax.tree.unflatten(
        structure, [next(gathered).reshape(-1, *x.shape[1:]) if x.ndim else x for x in leaves]
    )


def _cut(tree: Any, like: Any) -> Any:
    return jax.tree.map(lambda x, model: x[: model.shape[0]] if x.ndim else x, tree, like)


@functools.cache
def _gathering() -> Callable[..., Any]:
    return jax.pmap(_gather, AXIS)
