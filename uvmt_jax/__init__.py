"""One model that translates between many languages.

Axes in signatures: B rows, S source and T target positions, K hypotheses a sentence, D the model's
width, E the embeddings', H a GRU's, N heads, d a head's width, V vocabulary, L output positions,
I and O the inputs and outputs of a kernel.
"""

import importlib
from typing import TYPE_CHECKING, Any

from uvmt_jax.config import Config
from uvmt_jax.config_file import load_config, override
from uvmt_jax.errors import Stopped, UserError
from uvmt_jax.process import tune_process

if TYPE_CHECKING:
    from uvmt_jax.runs.export import export
    from uvmt_jax.sweeps.runner import run_sweep
    from uvmt_jax.sweeps.space import load_sweep
    from uvmt_jax.text.glossary import Glossary
    from uvmt_jax.training.hosts import connect
    from uvmt_jax.training.run import open_run, train
    from uvmt_jax.translation.translator import Translation, Translator

__all__ = [
    "Config",
    "Glossary",
    "Stopped",
    "Translation",
    "Translator",
    "UserError",
    "connect",
    "export",
    "load_config",
    "load_sweep",
    "open_run",
    "override",
    "run_sweep",
    "train",
    "tune_process",
]

# Imported on first use, so that `--help` does not wait for JAX, nor translation for Orbax.
_LAZY = {
    "Glossary": "text.glossary",
    "Translation": "translation.translator",
    "Translator": "translation.translator",
    "connect": "training.hosts",
    "export": "runs.export",
    "load_sweep": "sweeps.space",
    "open_run": "training.run",
    "run_sweep": "sweeps.runner",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
