"""One model that translates between many languages.

Axes in signatures: B rows, S source and T target positions, K hypotheses a sentence, D the model's
width, E the embeddings', H a GRU's, N heads, d a head's width, V vocabulary, L output positions,
I and O the inputs and outputs of a kernel.
"""

from uvmt_jax.config import Config
from uvmt_jax.config_file import load_config, override
from uvmt_jax.errors import Stopped, UserError
from uvmt_jax.process import tune_process
lazy from uvmt_jax.runs.export import export
lazy from uvmt_jax.sweeps.runner import run_sweep
lazy from uvmt_jax.sweeps.space import load_sweep
lazy from uvmt_jax.text.glossary import Glossary
lazy from uvmt_jax.training.hosts import connect
lazy from uvmt_jax.training.run import open_run, train
lazy from uvmt_jax.translation.translator import Translation, Translator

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
