"""The training loop, which neither prints nor saves."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from uvmt_jax.config import Config
from uvmt_jax.data.batches import Batch, Batches, Pairs, Unpaired
from uvmt_jax.models.universal import ROLES
from uvmt_jax.models.weights import Parts
from uvmt_jax.process import release_memory
from uvmt_jax.runs.model import Description
from uvmt_jax.training import devices
from uvmt_jax.training.objective import Objective, Settings, Task
from uvmt_jax.training.optimizers import learning_rate
from uvmt_jax.training.state import TrainState, params_of
from uvmt_jax.training.step import CORE, Inputs, Program, StepMetrics, parallel_step
from uvmt_jax.translation.engine import Engine


def training_steps(
    description: Description,
    state: TrainState,
    batches: Batches,
    steps: Iterable[int],
    request: Callable[[], int] = lambda: 0,
    objective: Objective = Objective(),  # noqa: B008
) -> Iterator[tuple[int, TrainState, StepMetrics]]:
    """Yield the steps done, the placed state, and metrics that stay on the devices.

    The step sees a batch's languages under the names in `ROLES`, so one program serves all pairs.
    """
    config, parts = description.config, description.config.train.accumulation
    program = Program(description.model(), config.train.optimizer, parts, objective.losses)
    compiled = set()
    for step, batch in _prefetched(batches, steps):
        if isinstance(batch, Unpaired):
            needed = params_of(state.select({code: code for code in batch.made}))
            pairs = objective.unpaired(batch, Engine(description, devices.to_host(needed)), step)
        else:
            pairs = objective.paired(batch, step)
        shape = len(pairs), pairs[0].source.shape
        if shape not in compiled:
            release_memory()
        languages = dict(zip(ROLES, pairs[0].direction, strict=True))
        inputs = Inputs(_tasks(pairs, languages, config.seed, step), np.int32(request()))
        sizes = {role: len(description.vocabularies[code]) for role, code in languages.items()}
        update = parallel_step(program._replace(frozen=_frozen(description, languages)))
        played, metrics = update(
            state.select(languages),
            devices.split_rows(inputs, parts),
            _settings(config, step, sizes),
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


def _tasks(
    pairs: Sequence[Pairs], languages: Mapping[str, str], seed: int, step: int
) -> tuple[Task, ...]:
    role = {language: role for role, language in languages.items()}
    random = np.random.default_rng([seed, step, 1])
    return tuple(
        Task(
            role[direction.source],
            role[direction.target],
            source,
            target,
            random.integers(2**32, size=len(source), dtype=np.uint32),
            weights,
        )
        for direction, source, target, weights in pairs
    )


def _frozen(description: Description, languages: Mapping[str, str]) -> frozenset[str]:
    roles = [role for role, code in languages.items() if code in description.frozen]
    return frozenset([CORE, *roles] if description.frozen else [])


def _settings(config: Config, step: int, sizes: Mapping[str, int]) -> Settings:
    return Settings(
        learning_rate=learning_rate(config.train, step),
        weight_decay=config.train.weight_decay,
        clip_norm=config.train.clip_norm,
        dropout=config.model.dropout,
        label_smoothing=config.train.label_smoothing,
        vocabularies=sizes,
    )
