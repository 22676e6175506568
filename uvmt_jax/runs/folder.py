"""The run folder: what it holds, who may write to it, and with which settings."""

import contextlib
import json
from pathlib import Path

from uvmt_jax.config import CORPORA, Config
from uvmt_jax.config_file import settings_of
from uvmt_jax.data.cleaning import dropped_rows
from uvmt_jax.data.prepare import Prepared
from uvmt_jax.data.splits import HeldOut
from uvmt_jax.data.texts import identity
from uvmt_jax.errors import UserError
from uvmt_jax.runs.events import EVENTS
from uvmt_jax.runs.metrics import METRICS
from uvmt_jax.runs.model import CONFIG, DESCRIPTION, WEIGHTS, read_header
from uvmt_jax.storage.files import LOCK, Workspace, read_json, replacing, write_json
from uvmt_jax.storage.places import Place

CHECKPOINTS, SPLITS, RESULTS, PREPARED = "checkpoints", "splits.json", "results.json", "prepared"
DROPPED = "dropped.jsonl"
CURVES, HEAT_MAP, PROFILE = "curves.png", "attention.png", "plugins"  # the profiler's own name
# In the order of publishing: a checkpoint comes after its logs, and weights after their checkpoint.
ENTRIES = (
    *DESCRIPTION,
    *(SPLITS, DROPPED, METRICS, EVENTS, CHECKPOINTS, WEIGHTS),
    *(CURVES, HEAT_MAP, PROFILE, RESULTS),
)
MAY_CHANGE = (
    "auto",
    "model.rematerialize",
    "train.steps",
    "train.accumulation",
    "train.log_every",
    "validation.every",
    "validation.patience",
    "checkpoint.every",
    "checkpoint.minutes",
    "checkpoint.keep",
)
CORPUS_KEYS = tuple(f"data.{role}" for role in CORPORA)


def claim(place: Place, wait: bool = True) -> contextlib.AbstractContextManager[Workspace]:
    """Hold a new, empty or earlier run's folder."""
    names = place.names()
    if CONFIG in names:
        with place.readable(CONFIG) as folder:
            if read_header(folder)["format"] != "uvmt-run":
                raise UserError(f"{place} is a model, not a run. Choose another --workdir.")
    elif names - {LOCK, PREPARED}:
        raise UserError(f"{place} is not empty and is not a run. Choose another --workdir.")
    return place.claimed(ENTRIES, wait)


def has_trained(folder: Path) -> bool:
    """Until it has, nothing in the folder is worth keeping, and any setting may change."""
    return (folder / WEIGHTS).exists() or any((folder / CHECKPOINTS).glob("*[0-9]"))


def fixed_settings(config: Config) -> dict[str, object]:
    """The settings that a run cannot change, with each located corpus known by its content."""
    settings = {k: v for k, v in settings_of(config).items() if k not in MAY_CHANGE}
    corpora = {key: getattr(config.data, key.removeprefix("data.")) for key in CORPUS_KEYS}
    return settings | {
        key: [[*identity(c), c.weight, c.directions] for c in corpora[key]] for key in corpora
    }


def refuse_changes(folder: Path, stored: Config, wanted: Config) -> None:
    old, new = fixed_settings(stored), fixed_settings(wanted)

    def describe(key: str) -> str:
        if key not in CORPUS_KEYS:
            return f"{key} (from {old[key]!r} to {new[key]!r})"
        before, after = (getattr(c.data, key.removeprefix("data.")) for c in (stored, wanted))
        names = "; ".join(corpus.name for corpus in after or before)
        return f"the content, languages, weights or directions of {key} ({names})"

    if changes := [describe(key) for key in new if old[key] != new[key]]:
        raise UserError(
            f"Cannot resume {folder}, as this changed: {', '.join(changes)}.\nUndo the change, "
            f"or start a new run from its weights with --init={folder} --workdir=NEW_FOLDER."
        )


def save_splits(folder: Path, data: Prepared) -> None:
    with replacing(folder / DROPPED) as file:
        for corpus in (*data.train, *data.monolingual):
            for row in dropped_rows(corpus.text, corpus.fates):
                file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
    splits = {"valid": data.valid, "test": data.test}
    write_json(folder / SPLITS, {k: [held._asdict() for held in v] for k, v in splits.items()})


def load_test_split(place: Place) -> list[HeldOut]:
    with place.readable(SPLITS) as folder:
        stored = read_json(folder / SPLITS)["test"] if (folder / SPLITS).exists() else []
    return [HeldOut(tuple(held["languages"]), list(map(tuple, held["rows"]))) for held in stored]
