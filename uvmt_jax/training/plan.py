"""Everything that is settled before the first step: the folder, the data and the final config."""

import collections
import contextlib
import dataclasses
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uvmt_jax.config import Config
from uvmt_jax.config_file import from_dict, settings_of, with_values
from uvmt_jax.data.batches import Batches
from uvmt_jax.data.cache import Cache
from uvmt_jax.data.mixture import Stream
from uvmt_jax.data.prepare import Prepared, TrainingCorpus, locate_all, prepare
from uvmt_jax.data.splits import hashes_of
from uvmt_jax.data.streams import choose_directions, streams_for
from uvmt_jax.errors import UserError
from uvmt_jax.languages import Direction
from uvmt_jax.models.universal import check_names
from uvmt_jax.runs.folder import PREPARED, claim, has_trained, refuse_changes, save_splits
from uvmt_jax.runs.model import (
    WEIGHTS,
    Description,
    Lengths,
    load_description,
    open_description,
    save_description,
)
from uvmt_jax.storage.files import Workspace
from uvmt_jax.storage.places import Place, place_of, write_to
from uvmt_jax.training import hosts
from uvmt_jax.training.parent import inherit, learnable, parent_languages
from uvmt_jax.training.sizing import leaving_shape_to_parent, with_picks

TOO_RARE = 0.005  # the share of the sentences whose lengths a model does not master


class Plan(NamedTuple):
    place: Place
    workspace: Workspace | None  # only the first host writes
    description: Description
    data: Prepared
    streams: list[Stream]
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
                check_names(config.model)
                known = _known_languages(config, place)
                config = dataclasses.replace(config, data=locate_all(config.data, known))
                choose_directions(config.data, config.train.directions, known)
                workspace = stack.enter_context(claim(place, wait))
        if hosts.count() > 1:
            _check_all_see(place)
        with hosts.together():
            if workspace:
                plan = _lead(config, place, workspace, cache)
        settled = hosts.gather(dataclasses.asdict(plan.description.config) if workspace else None)
        with hosts.together():
            if not workspace:
                plan = _plan(
                    from_dict(settled[0]), place, None, cache, open_description(str(place))
                )
        yield plan


def _known_languages(config: Config, place: Place) -> Sequence[str]:
    """The parent's. A run that has trained may have outlived it, and has its own record."""
    if not config.init or WEIGHTS not in place.names():
        return parent_languages(config)
    stored = open_description(str(place))
    held_out = (*stored.config.data.valid, *stored.config.data.test)
    return [
        *dict.fromkeys([*stored.vocabularies, *(c for held in held_out for c in held.languages)])
    ]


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
    config, folder = leaving_shape_to_parent(config), workspace.path
    if has_trained(folder):
        stored = load_description(folder)
        config = with_values(config, settings_of(stored.config))
        refuse_changes(folder, stored.config, config)
        return _plan(config, place, workspace, cache, stored)
    config = with_picks(config, cache)
    parent = inherit(config) if config.init else None
    plan = _plan(config, place, workspace, cache, parent, is_parent=True)
    save_description(folder, plan.description, "run")
    save_splits(folder, plan.data)
    workspace.publish()
    return plan


def _plan(
    config: Config,
    place: Place,
    workspace: Workspace | None,
    cache: Cache,
    earlier: Description | None,
    is_parent: bool = False,
) -> Plan:
    """An `earlier` model hands on its vocabularies, what it held out, and what is frozen."""
    vocabularies, held_out = (earlier.vocabularies, earlier.held_out) if earlier else (None, None)
    frozen = earlier.frozen if earlier else ()
    learning = [code for code in config.data.languages if is_parent and code not in frozen]
    data = prepare(config.data, cache, vocabularies, held_out, learning)
    kept = {d: v for d, v in earlier.lengths.items() if set(d) <= set(frozen)} if earlier else {}
    named = choose_directions(config.data, config.train.directions, frozen)
    streams = streams_for(data, learnable(named, frozen, kept), kept)
    # A parent that knows the languages has only a subject to learn. A picked length is stored.
    brief = "train.steps" in config.auto and set(config.data.languages) <= set(vocabularies or ())
    batches = Batches(data, streams, config.train, config.seed, brief)
    config = dataclasses.replace(config, train=batches.config)
    own = hashes_of(data.valid + data.test)
    description = Description(
        config,
        data.vocabularies,
        _lengths(streams, kept),
        held_out=np.union1d(own, earlier.held_out) if earlier else own,
        unseen=earlier.unseen if earlier else own,
        frozen=frozen,
        adapted=earlier.adapted if earlier else (),
    )
    return Plan(place, workspace, description, data, streams, batches)


def _lengths(streams: list[Stream], kept: dict[Direction, Lengths]) -> dict[Direction, Lengths]:
    sides = collections.defaultdict(list)
    for corpus, _, directions, made in streams:
        for direction in () if made else directions:
            sides[direction].append(corpus)
    lengths = kept | {d: _measured(corpora, d) for d, corpora in sides.items()}
    for corpus, (pivot, *real), directions, made in streams:
        if made and real:  # a bridge: its lengths follow from those of its two halves
            ratio, longest = _measured([corpus], Direction(real[0], pivot))
            ratio *= lengths[made].ratio
            ways = (
                Lengths(round(ratio, 3), longest),
                Lengths(round(1 / ratio, 3), round(longest * ratio)),
            )
            for direction in directions:
                lengths.setdefault(direction, ways[direction.source == made.target])
    return lengths


def _measured(corpora: list[TrainingCorpus], direction: Direction) -> Lengths:
    source, target = (
        np.concatenate([c.tokens[code].lengths[c.rows] for c in corpora]) for code in direction
    )
    longest = np.quantile(source, 1 - TOO_RARE, method="higher")
    return Lengths(round(float(target.sum() / source.sum()), 3), int(longest))
