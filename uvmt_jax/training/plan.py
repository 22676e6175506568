"""Everything that is settled before the first step: the folder, the data and the final config."""

import contextlib
import dataclasses
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uvmt_jax.config import Config
from uvmt_jax.config_file import from_dict
from uvmt_jax.data.batches import Batches, choose_directions
from uvmt_jax.data.cache import Cache
from uvmt_jax.data.prepare import Prepared, locate_all, prepare
from uvmt_jax.data.splits import hashes_of
from uvmt_jax.errors import UserError, nearest
from uvmt_jax.languages import Direction
from uvmt_jax.models.attention import SCORES
from uvmt_jax.runs.folder import PREPARED, claim, has_trained, refuse_changes, save_splits
from uvmt_jax.runs.model import (
    DESCRIPTION,
    Description,
    Lengths,
    load_description,
    save_description,
)
from uvmt_jax.storage.places import Place, Workspace, place_of, write_to
from uvmt_jax.training import hosts
from uvmt_jax.training.parent import parent_of

EPOCHS, MIN_STEPS, MAX_STEPS = 12, 500, 200_000  # the length of a run that does not give one
TOO_RARE = 0.005  # the share of the sentences whose lengths a model does not master


class Plan(NamedTuple):
    place: Place
    workspace: Workspace | None  # only the first host writes
    description: Description
    data: Prepared
    batches: Batches


@contextlib.contextmanager
def open_plan(
    config: Config, workdir: str | Path, cache: Cache | None = None, wait: bool = True
) -> Iterator[Plan]:
    """Claim the folder and prepare the data. A folder that holds training is left as it is."""
    place, workspace = place_of(workdir), None
    alone = place.is_local and hosts.count() == 1  # or else other machines will need the data
    cache = cache or Cache(None if alone else place / PREPARED)
    with contextlib.ExitStack() as stack:
        with hosts.together():
            if hosts.index() == 0:
                config = _checked(config)
                workspace = stack.enter_context(claim(place, wait))
        if hosts.count() > 1:
            _check_all_see(place)
        with hosts.together():
            if workspace:
                plan = _lead(config, place, workspace, cache)
        settled = hosts.gather(dataclasses.asdict(plan.description.config) if workspace else None)
        with hosts.together():
            if not workspace:
                plan = _follow(from_dict(settled[0]), place, cache)
        yield plan


def _checked(config: Config) -> Config:
    if config.model.attention not in SCORES:
        hint = nearest(config.model.attention, SCORES)
        raise UserError(f"model.attention cannot be {config.model.attention!r}. {hint}")
    config = dataclasses.replace(config, data=locate_all(config.data))
    choose_directions(config.data, config.train.directions)
    return config


def _check_all_see(place: Place) -> None:
    """A host could have a folder of its own under the same name."""
    name, token = f"{PREPARED}/token", hosts.gather(uuid.uuid4().hex)[0]
    with hosts.together():
        if hosts.index() == 0:
            write_to(place / name, lambda path: path.write_text(token))
    with hosts.together(), place.readable(name) as folder:
        if not (folder / name).exists() or (folder / name).read_text() != token:
            raise UserError(f"cannot see the first host's {place}. Use a shared disk or a bucket.")


def _lead(config: Config, place: Place, workspace: Workspace, cache: Cache) -> Plan:
    folder = workspace.path
    if has_trained(folder):
        stored = load_description(folder)
        refuse_changes(folder, stored.config, config)
        return _plan(config, place, workspace, cache, stored)
    plan = _plan(config, place, workspace, cache, parent_of(config))
    save_description(folder, plan.description, "run")
    save_splits(folder, plan.data)
    workspace.publish()
    return plan


def _follow(config: Config, place: Place, cache: Cache) -> Plan:
    with place.readable(*DESCRIPTION) as folder:
        return _plan(config, place, None, cache, load_description(folder))


def _plan(
    config: Config,
    place: Place,
    workspace: Workspace | None,
    cache: Cache,
    earlier: Description | None,
) -> Plan:
    """An `earlier` model hands on its vocabularies, and what it held out."""
    inherited = (earlier.vocabularies, earlier.held_out) if earlier else ()
    data = prepare(config.data, cache, *inherited)
    directions = choose_directions(config.data, config.train.directions)
    batches = Batches(data, directions, config.train, config.seed)
    steps = config.train.steps or min(max(EPOCHS * batches.per_epoch, MIN_STEPS), MAX_STEPS)
    own = hashes_of(data.valid + data.test)
    description = Description(
        dataclasses.replace(config, train=dataclasses.replace(config.train, steps=steps)),
        data.vocabularies,
        {direction: _lengths(data, direction) for direction in directions},
        held_out=np.union1d(own, earlier.held_out) if earlier else own,
        unseen=earlier.unseen if earlier else own,
    )
    return Plan(place, workspace, description, data, batches)


def _lengths(data: Prepared, direction: Direction) -> Lengths:
    corpora = [corpus for corpus in data.train if set(direction) <= set(corpus.tokens)]
    source, target = (
        np.concatenate([c.tokens[code].lengths[c.rows] for c in corpora]) for code in direction
    )
    longest = np.quantile(source, 1 - TOO_RARE, method="higher")
    return Lengths(round(float(target.sum() / source.sum()), 3), int(longest))
