"""Orbax checkpoints of the train state, without device axes or padding."""

import logging
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
import orbax.checkpoint as ocp

from uvmt_jax.errors import UserError

Tree = TypeVar("Tree")
logger = logging.getLogger(__name__)


class Checkpoints:
    def __init__(self, folder: Path, keep: int) -> None:
        options = ocp.CheckpointManagerOptions(
            max_to_keep=keep, cleanup_tmp_directories=True, enable_async_checkpointing=False
        )
        self._folder, self._manager = folder, ocp.CheckpointManager(folder, options=options)

    @property
    def newest(self) -> int | None:
        return self._manager.latest_step()

    def save(self, step: int, state: Any, progress: dict[str, Any]) -> None:
        items = ocp.args.Composite(
            state=ocp.args.StandardSave(_by_name(state)), progress=ocp.args.JsonSave(progress)
        )
        try:
            saved = self._manager.save(step, args=items, force=True)
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
            raise UserError(f"Cannot save step {step} in {self._folder}: {_gist(error)}") from error
        if not saved:
            raise UserError(f"Cannot save step {step} in {self._folder}: a later one is there.")

    def restore(self, like: Tree) -> tuple[Tree, dict[str, Any]] | None:
        """The newest checkpoint that can be read, or None if there never was one."""
        damaged: list[int] = []
        for step in sorted(self._manager.all_steps(), reverse=True):
            try:
                restored = self._read(step, like)
            except Exception as error:  # damage surfaces as many types, from several libraries
                logger.warning("The checkpoint of step %d is damaged: %s", step, _gist(error))
                damaged.append(step)
                continue
            for later in damaged:  # these steps will be taken, and saved, again
                self._manager.delete(later)
            return restored
        if damaged:
            raise UserError(f"No checkpoint in {self._folder} can be read. Nothing was changed.")
        return None

    def close(self) -> None:
        self._manager.close()

    def _read(self, step: int, like: Tree) -> tuple[Tree, dict[str, Any]]:
        wanted = _by_name(like)
        items = ocp.args.Composite(
            state=ocp.args.StandardRestore(wanted), progress=ocp.args.JsonRestore()
        )
        restored = self._manager.restore(step, args=items)
        for name, array in wanted.items():
            if np.shape(restored["state"][name]) != array.shape:  # Orbax does not check
                raise ValueError(f"{name} has the wrong shape")
        leaves = [restored["state"][name] for name in wanted]
        return jax.tree.unflatten(jax.tree.structure(like), leaves), restored["progress"]


def _by_name(tree: Any) -> dict[str, np.ndarray]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in leaves}


def _gist(error: Exception) -> str:
    return str(error).partition("\n")[0].partition(" [")[0][:300]
