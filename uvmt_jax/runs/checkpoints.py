"""Orbax checkpoints of the train state, without device axes or padding.

The state is whole on the host that saves it, so Orbax is told of no other host.
"""

import logging
import uuid
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from uvmt_jax.errors import UserError, first_line

logger = logging.getLogger(__name__)


class Checkpoints:
    def __init__(self, folder: Path, keep: int) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._manager = _manager(folder, max_to_keep=keep, cleanup_tmp_directories=True)

    @property
    def newest(self) -> int | None:
        return self._manager.latest_step()

    def save(self, step: int, state: Any, progress: dict[str, Any]) -> None:
        items = ocp.args.Composite(
            state=ocp.args.StandardSave(_by_name(state)), progress=ocp.args.JsonSave(progress)
        )
        try:
            self._manager.save(step, args=items, force=True)
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
            raise UserError(f"Cannot save step {step} in {self._folder}: {_gist(error)}") from error

    def restore[Tree](self, like: Tree) -> tuple[Tree, dict[str, Any]] | None:
        """The newest checkpoint that can be read, or None if there never was one."""
        for step in sorted(self._manager.all_steps(), reverse=True):
            try:
                return _read(self._manager, step, like)
            except UserError as error:
                logger.warning("%s", error)
        if self.newest is not None:
            raise UserError(f"No checkpoint in {self._folder} can be read. Nothing was changed.")
        return None

    def set_aside_after(self, step: int) -> None:
        """Those steps will be saved again. The fault may be the disk's, so none is deleted."""
        if unread := [later for later in self._manager.all_steps() if later > step]:
            for later in unread:
                (self._folder / str(later)).rename(
                    self._folder / f"{later}.{uuid.uuid4().hex[:6]}.damaged"
                )
            self._manager.reload()

    def close(self) -> None:
        self._manager.close()


def read_checkpoint[Tree](folder: Path, step: int, like: Tree) -> tuple[Tree, dict[str, Any]]:
    with _manager(folder, read_only=True) as manager:
        return _read(manager, step, like)


def _manager(folder: Path, **keys: Any) -> ocp.CheckpointManager:
    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    options = ocp.CheckpointManagerOptions(
        create=False, enable_async_checkpointing=False, multiprocessing_options=alone, **keys
    )
    return ocp.CheckpointManager(folder, options=options)


def _read[Tree](
    manager: ocp.CheckpointManager, step: int, like: Tree
) -> tuple[Tree, dict[str, Any]]:
    wanted = _by_name(like)
    items = ocp.args.Composite(
        state=ocp.args.StandardRestore(wanted), progress=ocp.args.JsonRestore()
    )
    try:
        restored = manager.restore(step, args=items)
        for name, array in wanted.items():
            if np.shape(restored["state"][name]) != array.shape:  # Orbax does not check
                raise ValueError(f"{name} has the wrong shape")
    except Exception as error:  # damage surfaces as many types, from several libraries
        raise UserError(f"The checkpoint of step {step} is damaged: {_gist(error)}") from error
    leaves = [restored["state"][name] for name in wanted]
    return jax.tree.unflatten(jax.tree.structure(like), leaves), restored["progress"]


def _by_name(tree: Any) -> dict[str, np.ndarray]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in leaves}


def _gist(error: Exception) -> str:
    return first_line(error).partition(" [")[0]
