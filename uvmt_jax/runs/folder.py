"""The run folder: who may write to it, and with which settings."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import filelock

from uvmt_jax.config import Config
from uvmt_jax.config_file import flatten
from uvmt_jax.data.prepare import identity
from uvmt_jax.data.splits import HeldOut
from uvmt_jax.errors import UserError
from uvmt_jax.runs.files import PARTIAL, read_json, write_json
from uvmt_jax.runs.model import CONFIG, WEIGHTS, read_header

CHECKPOINTS, SPLITS, RESULTS, LOCK = "checkpoints", "splits.json", "results.json", ".lock"
MAY_CHANGE = (
    "train.steps",
    "train.log_every",
    "validation.every",
    "validation.patience",
    "checkpoint.every",
    "checkpoint.keep",
)


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Hold a new, empty or earlier run's folder. The claim ends when the process does."""
    if (folder / CONFIG).exists():
        if read_header(folder)["format"] != "uvmt-run":
            raise UserError(f"{folder} is an exported model, not a run. Choose another --workdir.")
    elif folder.exists() and {file.name for file in folder.iterdir()} - {LOCK, CONFIG + PARTIAL}:
        raise UserError(f"{folder} is not empty and is not a run. Choose another --workdir.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"{folder} is in use by another process.") from None
    with lock:
        yield


def has_trained(folder: Path) -> bool:
    """Until it has, nothing in the folder is worth keeping, and any setting may change."""
    return (folder / WEIGHTS).exists() or any((folder / CHECKPOINTS).glob("*"))


def refuse_changes(folder: Path, stored: Config, wanted: Config) -> None:
    old, new = (dict(flatten(dataclasses.asdict(config))) for config in (stored, wanted))
    changes = []
    for key in new:
        if key in ("data.train", "data.valid", "data.test"):
            before, after = (getattr(c.data, key.removeprefix("data.")) for c in (stored, wanted))
            if list(map(identity, before)) != list(map(identity, after)):
                names = "; ".join(corpus.name for corpus in after or before)
                changes.append(f"the content or languages of {key} ({names})")
        elif key not in MAY_CHANGE and old[key] != new[key]:
            changes.append(f"{key} (from {old[key]!r} to {new[key]!r})")
    if changes:
        raise UserError(
            f"Cannot resume {folder}, as this changed: {', '.join(changes)}.\n"
            "Undo the change, or choose another --workdir."
        )


def save_splits(folder: Path, valid: list[HeldOut], test: list[HeldOut]) -> None:
    splits = {"valid": valid, "test": test}
    write_json(folder / SPLITS, {k: [held._asdict() for held in v] for k, v in splits.items()})


def load_test_split(folder: Path) -> list[HeldOut]:
    stored = read_json(folder / SPLITS)["test"] if (folder / SPLITS).exists() else []
    return [HeldOut(tuple(held["languages"]), list(map(tuple, held["rows"]))) for held in stored]
