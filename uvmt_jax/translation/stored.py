"""Compiled programs in the user's cache, found without tracing them.

JAX's own cache spares the compiler, but finds a program only by tracing it again. In a short
command that would be a third of the time.
"""

import contextlib
import os
import pickle
import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax
import jax
import jaxlib
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from uvmt_jax.data.cache import digest
from uvmt_jax.models.precision import processor_features
from uvmt_jax.process import programs_folder
from uvmt_jax.storage.files import replacing

PACKAGE = Path(__file__).parent.parent
SOURCES = ("tokens.py", "models/*.py", "search/*.py", "translation/*.py")
# Read on import, so that it is the code that runs.
CODE = digest([path.read_text("utf-8") for name in SOURCES for path in sorted(PACKAGE.glob(name))])
_locks: dict[str, threading.Lock] = {}
_loaded: dict[str, Any] = {}


def call(program: Any, model: Any, *arrays: Any, **static: Any) -> Any:
    """A jitted `program` of `decoding`, for a model whose code is all in this package."""
    (device,), types = jax.tree.leaves(arrays)[0].devices(), jax.tree.map(jax.typeof, arrays)
    key = digest([CODE, repr((program.__name__, model, static, types, _setting(device)))])
    with _locks.setdefault(key, threading.Lock()):
        if key not in _loaded:
            path = programs_folder() / f"{program.__name__}-{key}"
            try:
                content, given, returned = pickle.loads(path.read_bytes())
                _loaded[key] = deserialize_and_load(
                    content, given, returned, execution_devices=[device]
                )
            except Exception:  # missing or damaged, in whatever way
                _loaded[key] = _compile(lambda *a: program(model, *a, **static), arrays, path)
    return _loaded[key](*arrays)


def _compile(function: Callable[..., Any], arrays: tuple[Any, ...], path: Path) -> Any:
    # A program that came out of JAX's cache cannot be stored again. A new name is not in it.
    function.__name__ = f"uvmt_{uuid.uuid4().hex}"
    compiled = jax.jit(function).lower(*arrays).compile()
    # The folder may be read-only, and not every backend can store a program.
    with contextlib.suppress(Exception), replacing(path, function.__name__) as file:
        pickle.dump(serialize(compiled), file)
    return compiled


def _setting(device: Any) -> list[Any]:
    """What else a program depends on. Hosts may share a home folder, and not a CPU."""
    versions = [library.__version__ for library in (jax, jaxlib, flax)]
    flags = sorted(item for item in os.environ.items() if item[0].startswith(("JAX", "XLA")))
    hardware = device, device.device_kind, device.client.platform_version, processor_features()
    return [versions, flags, jax.config.values["jax_default_matmul_precision"], hardware]
