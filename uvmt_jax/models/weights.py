"""A model's weights as a shared core and one bank entry for each language."""

import functools
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from uvmt_jax.models.bank import BY_TOKEN
from uvmt_jax.models.universal import UniversalVector

Params = dict[str, Any]


class Parts[T](NamedTuple):
    """Something of the core and of each entry: their weights, gradients or optimiser states."""

    core: T
    bank: dict[str, T]

    def map[U](self, function: Callable[..., U], *others: Parts[Any]) -> Parts[U]:
        bank = {k: function(v, *(other.bank[k] for other in others)) for k, v in self.bank.items()}
        return Parts(function(self.core, *(other.core for other in others)), bank)

    def select(self, languages: Mapping[str, str]) -> Parts[T]:
        """The core, and under each key the entry of the language that it maps to."""
        return Parts(self.core, {key: self.bank[language] for key, language in languages.items()})


def variables(weights: Parts[Params]) -> dict[str, Params]:
    """The weights as Flax's `apply` and `bind` take them."""
    bank = {f"entries_{name}": entry for name, entry in weights.bank.items()}
    return {"params": {**weights.core, "bank": bank}}


def is_kernel(params: Any) -> Any:
    """For each parameter, whether it is a matrix that multiplies; tables are looked up."""
    return jax.tree.map_with_path(lambda path, _: path[-1].key.endswith("kernel"), params)


def initial_weights(model: UniversalVector, sizes: Mapping[str, int], seed: int) -> Parts[Params]:
    """Fresh weights for vocabularies of these sizes. An entry depends on its own language alone."""

    def draw(name: str) -> Parts[Params]:
        key = np.array([seed, zlib.crc32(name.encode())], np.uint32)
        return jax.device_get(_draw(model.clone(languages=("only",)), key))  # type: ignore[no-any-return]

    return trim(Parts(draw("").core, {code: draw(code).bank["only"] for code in sizes}), sizes)


def blank_weights(model: UniversalVector, sizes: Mapping[str, int]) -> Parts[Params]:
    """Zeros in the shapes of `initial_weights`, without compiling anything."""
    shapes = _draw.eval_shape(model.clone(languages=("only",)), np.zeros(2, np.uint32))
    zeros = jax.tree.map(lambda x: np.broadcast_to(np.float32(0), x.shape), shapes)
    return trim(Parts(zeros.core, dict.fromkeys(sizes, zeros.bank["only"])), sizes)


def trim[T](parts: Parts[T], sizes: Mapping[str, int]) -> Parts[T]:
    """Cut each entry's tables, and their optimiser states, to its real vocabulary."""
    bank = {code: resize(entry, sizes[code]) for code, entry in parts.bank.items()}
    return Parts(parts.core, bank)


def pad[T](parts: Parts[T], size: int) -> Parts[T]:
    """Bring all tables to one `size`, so that one program serves every language."""
    return trim(parts, dict.fromkeys(parts.bank, size))


def resize[T](entry: T, size: int) -> T:
    def resized(path: tuple[Any, ...], x: np.ndarray) -> np.ndarray:
        if getattr(path[-1], "key", None) not in BY_TOKEN:
            return x
        if len(x) >= size:
            return x[:size]
        return np.pad(x, [(0, size - len(x))] + [(0, 0)] * (x.ndim - 1))

    return jax.tree.map_with_path(resized, entry)  # type: ignore[no-any-return]


@functools.partial(jax.jit, static_argnums=0)
def _draw(model: UniversalVector, key: jax.Array) -> Parts[Params]:
    tokens = np.zeros((1, 1), np.int32)
    key = jax.random.wrap_key_data(key, impl="threefry2x32")
    core = dict(model.init(key, "only", "only", tokens, tokens)["params"])
    return Parts(core, {"only": core.pop("bank")["entries_only"]})
