"""The training loop, which neither prints nor saves."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from uvmt_jax.config import Config
from uvmt_jax.data.batches import Batch, Batches
from uvmt_jax.models.universal import ROLES
from uvmt_jax.models.weights import Parts
from uvmt_jax.process import release_memory
from uvmt_jax.runs.model import Description
from uvmt_jax.training import devices
from uvmt_jax.training.objective import Task
from uvmt_jax.training.optimizers import learning_rate
from uvmt_jax.training.state import TrainState
from uvmt_jax.training.step import Inputs, Program, Settings, StepMetrics, parallel_step


def training_steps(
    description: Description,
    state: TrainState,
    batches: Batches,
    steps: Iterable[int],
    request: Callable[[], int] = lambda: 0,
) -> Iterator[tuple[int, TrainState, StepMetrics]]:
    """Yield the steps done, the placed state, and metrics that stay on the devices.

    The step sees a batch's languages under the names in `ROLES`, so one program serves all pairs.
    """
    config, parts = description.config, description.config.train.accumulation
    update = parallel_step(Program(description.model(), config.train.optimizer, parts))
    compiled = set()
    for step, batch in _prefetched(batches, steps):
        shape = len(batch.directions), batch.tokens[batch.directions[0].source].shape
        if shape not in compiled:
            release_memory()
        languages = dict(zip(ROLES, batch.directions[0], strict=True))
        inputs = Inputs(_tasks(batch, languages, config.seed, step), np.int32(request()))
        sizes = {role: len(description.vocabularies[code]) for role, code in languages.items()}
        settings = _settings(config, step, len(inputs.tasks), sizes)
        played, metrics = update(
            state.select(languages), devices.split_rows(inputs, parts), settings
        )
        if shape not in compiled:
            compiled.add(shape)
            release_memory()
        learned = {language: played.bank[role] for role, language in languages.items()}
        state = Parts(played.core, {**state.bank, **learned})
        yield step + 1, state, metrics


def _prefetched(batches: Batches, steps: Iterable[int]) -> Iterator[tuple[int, Batch]]:
    """The next batch is made while the devices work on this one."""
    with ThreadPoolExecutor(1, "uvmt-batches") as pool:
        ready = None
        for step in steps:
            coming = step, pool.submit(batches.__getitem__, step)
            if ready:
                yield ready[0], ready[1].result()
            ready = coming
        if ready:
            yield ready[0], ready[1].result()


def _tasks(batch: Batch, languages: Mapping[str, str], seed: int, step: int) -> tuple[Task, ...]:
    role = {language: role for role, language in languages.items()}
    random = np.random.default_rng([seed, step, 1])
    return tuple(
        Task(
            role[source],
            role[target],
            batch.sources[source],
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
