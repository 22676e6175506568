"""Everything that training writes to its folder, in order, on a thread of its own."""

import collections
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from uvmt_jax.errors import UserError
from uvmt_jax.models.weights import Params, Parts
from uvmt_jax.runs.checkpoints import Checkpoints
from uvmt_jax.runs.events import Events
from uvmt_jax.runs.folder import CHECKPOINTS, RESULTS
from uvmt_jax.runs.metrics import Record, append_metrics, read_metrics, roll_back_metrics
from uvmt_jax.runs.model import WEIGHTS, Description, save_description, save_weights
from uvmt_jax.storage.files import Workspace


class Recorder:
    """After a write fails, the later ones are dropped and the next call raises its error."""

    def __init__(self, workspace: Workspace, description: Description) -> None:
        self.folder, self._publish = workspace
        self._description = description
        self._checkpoints = Checkpoints(
            self.folder / CHECKPOINTS, description.config.checkpoint.keep
        )
        self._found = self._checkpoints.newest
        self._events: Events | None = None
        self._thread = ThreadPoolExecutor(1, "uvmt-recorder")
        self._jobs: collections.deque[Future[None]] = collections.deque()

    def restore[Tree](self, like: Tree) -> tuple[Tree, dict[str, Any]] | None:
        if self._found is None and (self.folder / WEIGHTS).exists():
            raise UserError(
                f"{self.folder} has weights but no checkpoint. "
                f"Start a new run from them with --init={self.folder} --workdir=NEW_FOLDER."
            )
        return self._checkpoints.restore(like)

    def begin(self, step: int, best: Parts[Params] | None, finished: bool) -> None:
        """Bring the folder back to the checkpoint of `step`, which may hold the `best` weights."""
        save_description(self.folder, self._description, "run")
        self._checkpoints.set_aside_after(step)
        roll_back_metrics(self.folder, step)
        if best and step == self._found:  # a kill may have come between it and its weights
            save_weights(self.folder, best)
        if not finished:
            (self.folder / RESULTS).unlink(missing_ok=True)
        self._later(self._publish)

    def log(self, records: Sequence[Record]) -> None:
        def write() -> None:
            if self._events is None:
                self._events = Events(self.folder)
                self._events.add(read_metrics(self.folder))
            for record in records:
                append_metrics(self.folder, record)
            self._events.add(records)

        self._later(write)

    def save(
        self, step: int, state: Any, progress: Mapping[str, Any], best: Parts[Params] | None
    ) -> None:
        def write() -> None:
            self._checkpoints.save(step, state, dict(progress))
            if best:
                save_weights(self.folder, best)
            self._publish()

        self.wait()  # so that slow storage cannot fill the memory with states
        self._later(write)

    def publish(self) -> None:
        self._later(self._publish)
        self.wait()

    def wait(self) -> None:
        while self._jobs:
            self._jobs.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        self._checkpoints.close()
        if self._events:
            self._events.close()
        self.wait()

    def _later(self, job: Callable[[], None]) -> None:
        while self._jobs and self._jobs[0].done():
            self._jobs.popleft().result()
        before = self._jobs[-1] if self._jobs else None

        def run() -> None:
            if before:
                before.result()
            job()

        self._jobs.append(self._thread.submit(run))
