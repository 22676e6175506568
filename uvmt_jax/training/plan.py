"""Everything that is settled before the first step: the folder, the data and the final config."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uvmt_jax.config import Config
from uvmt_jax.data.batches import Batches, choose_directions
from uvmt_jax.data.prepare import Prepared, locate_all, prepare
from uvmt_jax.data.splits import hashes_of
from uvmt_jax.errors import UserError, nearest
from uvmt_jax.languages import Direction
from uvmt_jax.models.attention import SCORES
from uvmt_jax.runs.files import local_folder
from uvmt_jax.runs.folder import claim, has_trained, refuse_changes, save_splits
from uvmt_jax.runs.model import Description, load_description, save_description

EPOCHS, MIN_STEPS, MAX_STEPS = 12, 500, 200_000  # the length of a run that does not give one


class Plan(NamedTuple):
    folder: Path
    description: Description
    data: Prepared
    batches: Batches


@contextlib.contextmanager
def open_plan(config: Config, workdir: str | Path) -> Iterator[Plan]:
    """Claim the folder and prepare the data. A folder that holds training is left as it is."""
    folder = local_folder(workdir)
    if config.model.attention not in SCORES:
        hint = nearest(config.model.attention, SCORES)
        raise UserError(f"model.attention cannot be {config.model.attention!r}. {hint}")
    config = dataclasses.replace(config, data=locate_all(config.data))
    directions = choose_directions(config.data, config.train.directions)
    with claim(folder):
        stored = load_description(folder) if has_trained(folder) else None
        if stored:
            refuse_changes(folder, stored.config, config)
        data = prepare(config.data, stored.vocabularies if stored else None)
        batches = Batches(data, directions, config.train.batch_tokens, config.seed)
        steps = config.train.steps or min(max(EPOCHS * batches.per_epoch, MIN_STEPS), MAX_STEPS)
        description = Description(
            dataclasses.replace(config, train=dataclasses.replace(config.train, steps=steps)),
            data.vocabularies,
            {direction: _length_ratio(data, direction) for direction in directions},
            hashes_of(data.valid + data.test),
        )
        if not stored:
            save_description(folder, description, "run")
            save_splits(folder, data.valid, data.test)
        yield Plan(folder, description, data, batches)


def _length_ratio(data: Prepared, direction: Direction) -> float:
    corpora = [corpus for corpus in data.train if set(direction) <= set(corpus.tokens)]
    totals = [[c.tokens[code].lengths[c.rows].sum() for code in direction] for c in corpora]
    source, target = np.sum(totals, axis=0)
    return round(float(target / source), 3)
