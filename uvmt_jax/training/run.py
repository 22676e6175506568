"""A training run: the loop joined to a run folder, validation and checkpoints."""

import collections
import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from uvmt_jax.config import Config
from uvmt_jax.config_file import override
from uvmt_jax.errors import Stopped, UserError
from uvmt_jax.models.weights import Params, Parts, blank_weights, pad, trim
from uvmt_jax.process import release_memory
from uvmt_jax.runs.checkpoints import read_checkpoint
from uvmt_jax.runs.folder import CHECKPOINTS
from uvmt_jax.runs.metrics import Record
from uvmt_jax.runs.recorder import Recorder
from uvmt_jax.training import devices, hosts
from uvmt_jax.training.loop import training_steps
from uvmt_jax.training.objective import Objective
from uvmt_jax.training.optimizers import learning_rate
from uvmt_jax.training.parent import first_weights, with_adapters
from uvmt_jax.training.plan import Plan, open_plan
from uvmt_jax.training.progress import Progress
from uvmt_jax.training.results import (
    SharedTranslator,
    best_translator,
    validation_cases,
    write_results,
)
from uvmt_jax.training.state import TrainState, fetch_state, new_state, params_of, place_state
from uvmt_jax.training.step import StepMetrics
from uvmt_jax.translation.evaluation import Cases, Scores, evaluate, examples
from uvmt_jax.translation.translator import Translator

AHEAD = 2  # steps queued on the devices, which is also how late a request is heard
SAVE = 1  # a request; any higher one is the number of a signal, and means save and stop


def train(
    config: Config, workdir: str | Path, objective: Objective | None = None
) -> dict[str, Scores]:
    """Train or resume the run in `workdir`, and return its test scores by direction."""
    with open_run(config, workdir, objective) as run:
        for _ in run.steps():
            pass
        return run.finish()


@contextlib.contextmanager
def open_run(
    config: Config, workdir: str | Path, objective: Objective | None = None, **keys: Any
) -> Iterator[Run]:
    """The run in `workdir`, at its newest checkpoint. `keys` are those of `open_plan`."""
    if objective:  # so that no other objective resumes the run
        config = override(config, {"train.objective": type(objective).__name__})
    elif config.train.objective:
        raise UserError(f"This run needs its objective, {config.train.objective}, from Python.")
    with open_plan(config, workdir, **keys) as plan, contextlib.ExitStack() as stack:
        recorder = None
        if plan.workspace:
            recorder = Recorder(plan.workspace, plan.description)
            stack.callback(recorder.close)
        yield Run(plan, recorder, objective or Objective())


class Run:
    """All hosts take the same steps and decisions. Only the first has a `recorder`."""

    best: Translator  # after `finish`

    def __init__(self, plan: Plan, recorder: Recorder | None, objective: Objective) -> None:
        if jax.process_count() != hosts.count():
            raise UserError(f"This machine is one of {jax.process_count()}. Add --distributed.")
        self.plan, self.recorder, self.config = plan, recorder, plan.description.config
        self.model, self._sizes = plan.description.model(), plan.description.sizes
        self._signal, self._saved_at = 0, time.monotonic()
        self._objective = objective
        state, self.progress = self._restore()
        self.parameters = sum(x.size for x in jax.tree.leaves(params_of(state)))
        self.state = place_state(pad(state, self.model.vocabulary))
        self._record(
            Recorder.begin, self.progress.step, self._if_best(state), not self._remaining()
        )

    @property
    def stopped_early(self) -> bool:
        return self.progress.out_of_patience(self.config.validation.patience)

    def stop(self, signal: int) -> None:
        """Have `steps` save and raise `Stopped`, on all hosts. Safe in a signal handler."""
        self._signal = signal

    def steps(self) -> Iterator[list[Record]]:
        """Take the remaining steps. After each, yield what it added to `metrics.jsonl`."""
        c, progress = self.config, self.progress
        queued: collections.deque[StepMetrics] = collections.deque()
        self._objective.begin(self.plan.data)
        started, plan = time.perf_counter(), self.plan
        for step, state, metrics in training_steps(
            plan.description,
            self.state,
            plan.batches,
            self._remaining(),
            self._request,
            self._objective,
        ):
            progress.step, self.state = step, state
            queued.append(metrics)
            request = self._count(queued, leave=AHEAD)
            periods = (c.train.log_every, c.validation.every, c.checkpoint.every)
            if not (request or any(map(self._is_due, periods))):
                yield []
                continue
            request = max(request, self._count(queued, leave=0))
            progress.count_time(time.perf_counter() - started)
            yield self._report(request)
            if self.stopped_early:
                break
            started = time.perf_counter()
        self._record(Recorder.publish)
        self.raise_if_stopped()

    def raise_if_stopped(self) -> None:
        """For a signal that came too late for any step to carry it."""
        if signal := max(hosts.gather(self._signal)):
            raise Stopped(signal)

    def finish(self) -> dict[str, Scores]:
        """Score the best weights on the test data, and write `results.json` and the plots."""
        self.best = best_translator(self.plan)
        release_memory()
        best, data = self.best, self.plan.data
        results = evaluate(best, examples(data.test, best.directions))
        release_memory()
        self._record(lambda recorder: write_results(recorder.folder, results, best, data.valid))
        self._record(Recorder.publish)
        return results

    def _restore(self) -> tuple[TrainState, Progress]:
        optimizer, steps = self.config.train.optimizer, self.config.train.steps
        blank = with_adapters(blank_weights(self.model, self._sizes), self.plan.description)
        like = new_state(blank, optimizer)
        restored = self._record(Recorder.restore, like)
        step = hosts.gather(restored[1]["step"] if restored else 0)[0]
        if step > steps:
            raise UserError(f"{self.plan.place} is at step {step}, past train.steps = {steps}.")
        with hosts.together():
            if step and not restored:
                with self.plan.place.readable(f"{CHECKPOINTS}/{step}") as folder:
                    restored = read_checkpoint(folder / CHECKPOINTS, step, like)
            state, progress = restored or (
                new_state(first_weights(self.plan.description, self.plan.data), optimizer),
                {},
            )
        return state, Progress(**progress)

    def _remaining(self) -> range:
        return range(self.progress.step, 0 if self.stopped_early else self.config.train.steps)

    def _request(self) -> int:
        """Clocks and signals differ among hosts, so what they call for travels with the step."""
        minutes = self.config.checkpoint.minutes
        overdue = self.recorder and 0 < minutes * 60 < time.monotonic() - self._saved_at
        return self._signal or (SAVE if overdue else 0)

    def _count(self, queued: collections.deque[StepMetrics], leave: int) -> int:
        """Take in the oldest steps' metrics, and return the highest request among them."""
        done = devices.to_host([queued.popleft() for _ in range(len(queued) - leave)])
        for metrics in done:
            self.progress.count_step(metrics)
        return max((int(metrics.request) for metrics in done), default=0)

    def _is_due(self, every: int) -> bool:
        return self.progress.step % every == 0 or self.progress.step == self.config.train.steps

    def _report(self, request: int) -> list[Record]:
        """Log, validate and save, as far as each is due."""
        c, progress, records = self.config, self.progress, []
        release_memory()  # or the heap's holes would add up
        if self._is_due(c.train.log_every):
            epoch = round(progress.step / self.plan.batches.per_epoch, 3)
            rate = learning_rate(c.train, progress.step - 1)
            records.append({**progress.record_steps(), "epoch": epoch, "learning_rate": rate})
        if self._is_due(c.validation.every) and (
            cases := validation_cases(self.plan, progress.step)
        ):
            records += self._validate(cases)
        if records:
            self._record(Recorder.log, records)
        is_best = progress.best_step == progress.step
        if request or is_best or self.stopped_early or self._is_due(c.checkpoint.every):
            self._save()
        if request > SAVE:
            self._record(Recorder.publish)
            raise Stopped(request, progress.step)
        return records

    def _validate(self, cases: Cases) -> list[Record]:
        weights = trim(devices.to_host(params_of(self.state)), self._sizes)
        translator = SharedTranslator(self.plan.description, weights)
        beam = self.config.validation.beam
        results = evaluate(translator, cases, beam, by_length=False)
        release_memory()
        return [self.progress.record_validation(results)]

    def _save(self) -> None:
        state = trim(fetch_state(self.state, self.config.train.optimizer), self._sizes)
        if not all(np.isfinite(x).all() for x in jax.tree.leaves(state)):
            raise UserError(
                f"Stopped at step {self.progress.step}: the weights are not finite, and were not "
                "saved. Lower train.learning_rate."
            )
        progress = dataclasses.asdict(self.progress)
        self._record(Recorder.save, self.progress.step, state, progress, self._if_best(state))
        self._saved_at = time.monotonic()

    def _record(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """The first host does it, and all learn of its failure."""
        with hosts.together():
            return method(self.recorder, *arguments) if self.recorder else None

    def _if_best(self, state: TrainState) -> Parts[Params] | None:
        return params_of(state) if self.progress.best_step in (0, self.progress.step) else None
