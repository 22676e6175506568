"""All that a new training objective needs. `docs/objectives.md` shows it in use."""

from uvmt_jax.data.batches import Pairs, Unpaired
from uvmt_jax.data.prepare import Prepared
from uvmt_jax.models.layers import Dropout
from uvmt_jax.models.rows import Rows
from uvmt_jax.models.universal import UniversalVector
from uvmt_jax.tokens import END, PAD
from uvmt_jax.training.objective import Objective, Settings, Task, summed_loss
from uvmt_jax.translation.engine import Engine

__all__ = [
    "END",
    "PAD",
    "Dropout",
    "Engine",
    "Objective",
    "Pairs",
    "Prepared",
    "Rows",
    "Settings",
    "Task",
    "UniversalVector",
    "Unpaired",
    "summed_loss",
]
