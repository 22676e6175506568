"""A training run: the loop joined to a run folder, validation and checkpoints."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from uvmt_jax.config import Config
from uvmt_jax.errors import UserError
from uvmt_jax.models.weights import Params, Parts, initial_weights, pad, trim
from uvmt_jax.process import release_memory
from uvmt_jax.runs import folder as run_folder
from uvmt_jax.runs.checkpoints import Checkpoints
from uvmt_jax.runs.files import write_json
from uvmt_jax.runs.metrics import Record, append_metrics, read_metrics, roll_back_metrics
from uvmt_jax.runs.model import WEIGHTS, load_model, save_description, save_weights
from uvmt_jax.runs.plots import plot_attention, plot_curves
from uvmt_jax.training import devices
from uvmt_jax.training.loop import training_steps
from uvmt_jax.training.optimizers import learning_rate
from uvmt_jax.training.plan import Plan, open_plan
from uvmt_jax.training.progress import Progress
from uvmt_jax.training.step import StepMetrics, TrainState, new_state
from uvmt_jax.translation.evaluation import Scores, evaluate, examples
from uvmt_jax.translation.translator import Translator

AHEAD = 2  # steps that may be queued on the device


def train(config: Config, workdir: str | Path) -> dict[str, Scores]:
    """Train or resume the run in `workdir`, and return its test scores by direction."""
    with open_plan(config, workdir) as plan, contextlib.closing(Run(plan)) as run:
        for _ in run.steps():
            pass
        return run.finish()


class Run:
    """Starts from the newest checkpoint in the plan's folder, if there is one."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.config, self.folder = plan, plan.description.config, plan.folder
        self.model, self._sizes = plan.description.model(), plan.description.sizes
        self._checkpoints = Checkpoints(
            self.folder / run_folder.CHECKPOINTS, self.config.checkpoint.keep
        )
        weights = initial_weights(self.model, self._sizes, self.config.seed)
        self.parameters = sum(x.size for x in jax.tree.leaves(weights))
        state = new_state(weights, self.config.train.optimizer)
        newest = self._checkpoints.newest
        if newest is None and (self.folder / WEIGHTS).exists():
            raise UserError(
                f"{self.folder} has weights but no checkpoint. Choose another --workdir."
            )
        state, progress = self._checkpoints.restore(state) or (state, {})
        self.progress = Progress(**progress)
        if self.progress.step > self.config.train.steps:
            raise UserError(
                f"{self.folder} is at step {self.progress.step}, "
                f"past train.steps = {self.config.train.steps}."
            )
        self._state: TrainState = devices.replicate(pad(state, self.model.vocabulary))
        save_description(self.folder, plan.description, "run")
        roll_back_metrics(self.folder, self.progress.step)
        if self.progress.step == newest:  # a kill may have come between it and its weights
            self._keep_if_best(state)

    @property
    def stopped_early(self) -> bool:
        return self.progress.out_of_patience(self.config.validation.patience)

    def steps(self) -> Iterator[list[Record]]:
        """Take the remaining steps. After each, yield what it added to `metrics.jsonl`."""
        c, progress = self.config, self.progress
        remaining = range(progress.step, 0 if self.stopped_early else c.train.steps)
        if remaining:
            (self.folder / run_folder.RESULTS).unlink(missing_ok=True)
        release_memory()
        pending: list[StepMetrics] = []
        started = time.perf_counter()
        for step, state, metrics in training_steps(
            c, self.model, self._sizes, self._state, self.plan.batches, remaining
        ):
            progress.step, self._state = step, state
            pending.append(metrics)
            jax.block_until_ready(pending[-AHEAD - 1 : -AHEAD])
            validates, saves = self._is_due(c.validation.every), self._is_due(c.checkpoint.every)
            if not (validates or saves or self._is_due(c.train.log_every)):
                yield []
                continue
            records = [self._log_steps(devices.to_host(pending), time.perf_counter() - started)]
            if validates or saves:
                release_memory()
            if validates and self.plan.data.valid:
                records += self._validate()
            for record in records:
                append_metrics(self.folder, record)
            if saves or self.stopped_early or progress.best_step == progress.step:
                self._save()
                release_memory()
            yield records
            if self.stopped_early:
                return
            pending, started = [], time.perf_counter()

    def finish(self) -> dict[str, Scores]:
        """Score the best weights on the test data, and write `results.json` and the plots."""
        translator = self.best_translator()
        results = evaluate(translator, self.plan.data.test)
        write_json(self.folder / run_folder.RESULTS, results)
        plot_curves(read_metrics(self.folder), self.folder / "curves.png")
        for direction, cases in list(examples(self.plan.data.valid, translator.directions).items())[
            :1
        ]:
            typical = sorted((case.source for case in cases), key=len)[len(cases) // 2]
            with contextlib.suppress(UserError):  # not every sentence makes a heat map
                plot_attention(
                    *translator.align(typical, *direction), self.folder / "attention.png"
                )
        return results

    def best_translator(self) -> Translator:
        return Translator(*load_model(self.folder))

    def close(self) -> None:
        self._checkpoints.close()

    def _is_due(self, every: int) -> bool:
        return self.progress.step % every == 0 or self.progress.step == self.config.train.steps

    def _log_steps(self, steps: list[StepMetrics], seconds: float) -> Record:
        record = self.progress.record_steps(steps, seconds)
        record["epoch"] = round(self.progress.step / self.plan.batches.per_epoch, 3)
        record["learning_rate"] = learning_rate(self.config.train, self.progress.step - 1)
        return record

    def _weights(self) -> Parts[Params]:
        return trim(devices.to_host(self._state.map(lambda learner: learner.params)), self._sizes)

    def _validate(self) -> list[Record]:
        translator = Translator(self.plan.description, self._weights())
        beam = self.config.validation.beam
        results = evaluate(translator, self.plan.data.valid, beam, by_length=False)
        return [self.progress.record_validation(results)] if results else []

    def _save(self) -> None:
        state = trim(devices.to_host(self._state), self._sizes)
        if not all(np.isfinite(x).all() for x in jax.tree.leaves(state)):
            raise UserError(
                f"Stopped at step {self.progress.step}: the weights are not finite, and were not "
                "saved. Lower train.learning_rate."
            )
        self._checkpoints.save(self.progress.step, state, dataclasses.asdict(self.progress))
        self._keep_if_best(state)

    def _keep_if_best(self, state: TrainState) -> None:
        if self.progress.best_step in (0, self.progress.step):
            save_weights(self.folder, state.map(lambda learner: learner.params))
