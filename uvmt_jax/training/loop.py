"""The training loop, free of side effects."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from uvmt_jax.config import Config
from uvmt_jax.data.batches import Batch, Batches
from uvmt_jax.models.universal import ROLES, UniversalVector
from uvmt_jax.models.weights import Parts
from uvmt_jax.training import devices
from uvmt_jax.training.objective import Task
from uvmt_jax.training.optimizers import learning_rate
from uvmt_jax.training.step import Settings, StepMetrics, TrainState, parallel_step


def training_steps(
    config: Config,
    model: UniversalVector,
    vocabularies: Mapping[str, int],
    state: TrainState,
    batches: Batches,
    steps: Iterable[int],
) -> Iterator[tuple[int, TrainState, StepMetrics]]:
    """Yield the steps done, the replicated state, and metrics that stay on the device.

    The step sees a batch's languages under the names in `ROLES`, so one program serves all pairs.
    """
    update = parallel_step(model, config.train.optimizer)
    for step in steps:
        batch = batches[step]
        languages = dict(zip(ROLES, batch.directions[0], strict=True))
        tasks = devices.split_rows(_tasks(batch, languages, config.seed, step))
        sizes = {role: vocabularies[language] for role, language in languages.items()}
        settings = _settings(config, step, len(tasks), sizes)
        played, metrics = update(state.select(languages), tasks, settings)
        learned = {language: played.bank[role] for role, language in languages.items()}
        state = Parts(played.core, {**state.bank, **learned})
        yield step + 1, state, metrics


def _tasks(batch: Batch, languages: Mapping[str, str], seed: int, step: int) -> tuple[Task, ...]:
    role = {language: role for role, language in languages.items()}
    random = np.random.default_rng([seed, step, 1])
    return tuple(
        Task(
            role[source],
            role[target],
            batch.tokens[source],
            batch.tokens[target],
            random.integers(2**32, size=len(batch.tokens[source]), dtype=np.uint32),
        )
        for source, target in batch.directions
    )


def _settings(config: Config, step: int, tasks: int, sizes: Mapping[str, int]) -> Settings:
    return Settings(
        learning_rate=learning_rate(config.train, step),
        weight_decay=config.train.weight_decay,
        clip_norm=config.train.clip_norm,
        dropout=config.model.dropout,
        label_smoothing=config.train.label_smoothing,
        task_weights=np.ones(tasks, np.float32),
        vocabularies=sizes,
        may_learn=Parts(True, dict.fromkeys(sizes, True)),
    )
