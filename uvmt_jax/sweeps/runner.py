"""One worker of a sweep: it trains every trial that is neither done nor another's."""

import collections
import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from uvmt_jax.data.cache import Cache
from uvmt_jax.errors import InUse, UserError, first_line
from uvmt_jax.runs.folder import PREPARED
from uvmt_jax.runs.metrics import Record, read_metrics
from uvmt_jax.storage.places import place_of
from uvmt_jax.sweeps.folder import SweepFolder
from uvmt_jax.sweeps.ranking import Row, rank, write_ranking
from uvmt_jax.sweeps.space import Sweep
from uvmt_jax.sweeps.trials import Report, Trial, groups_of, is_weak
from uvmt_jax.training.run import Run, open_run

Drive = Callable[[Trial, Run, Iterable[list[Record]]], object]  # takes a trial's steps
logger = logging.getLogger(__name__)


def run_sweep(
    sweep: Sweep,
    workdir: str | Path,
    drive: Drive = lambda _, __, steps: collections.deque(steps, 0),
) -> list[Row]:
    """Work on the sweep in `workdir`, write its results so far, and return them, the best first."""
    groups = groups_of(sweep)
    worker = Worker(sweep, groups, SweepFolder(place_of(workdir)), drive)
    held = [trial for seed in zip(*groups, strict=True) for trial in seed]
    for wait in (False, True):  # the second time, for claims whose holders may have died
        held = [trial for trial in held if not worker.attempt(trial, wait)]
    rows = rank(groups, worker.folder.reports(), sweep.options.metric)
    write_ranking(worker.folder, rows, sweep)
    return rows


class Worker:
    def __init__(
        self, sweep: Sweep, groups: list[list[Trial]], folder: SweepFolder, drive: Drive
    ) -> None:
        self.folder, self._options, self._drive = folder, sweep.options, drive
        self._first_seed = {trial.name: group[0].name for group in groups for trial in group}

    def attempt(self, trial: Trial, wait: bool) -> bool:
        """False if another worker holds the trial."""
        if self._is_done(trial):
            return True
        try:
            self._train(trial, wait)
        except InUse:
            return False
        except Exception as error:  # a failed trial must not end the sweep
            cause = str(error) if isinstance(error, UserError) else repr(error)
            logger.warning("Trial %s failed: %s", trial.name, first_line(cause))
            if not self._is_done(trial):
                self.folder.report(trial.name, Report("failed", self._report(trial).curve, cause))
        return True

    def _report(self, trial: Trial) -> Report:
        return self.folder.reports(trial.name).get(trial.name, Report())

    def _is_done(self, trial: Trial) -> bool:
        status = self._report(trial).status
        return status == "finished" or (status == "stopped" and self._options.stop_early)

    def _train(self, trial: Trial, wait: bool) -> None:
        if isinstance(trial.config, UserError):
            raise trial.config
        workdir, cache = self.folder.workdir(trial.name), Cache(self.folder.place / PREPARED)
        with open_run(trial.config, workdir, cache=cache, wait=wait) as run:
            if not run.plan.data.valid:
                raise UserError("A sweep ranks by validation, and there is no validation data.")
            if self._is_done(trial):  # by the worker whose claim this one waited for
                return
            try:
                self._drive(trial, run, self._steps(trial, run))
            except Exception:
                run.raise_if_stopped()
                raise
            run.raise_if_stopped()

    def _steps(self, trial: Trial, run: Run) -> Iterator[list[Record]]:
        assert run.recorder
        report = Report("running")

        def note(records: Iterable[Record]) -> bool:
            points = [
                {"done": r["step"] / run.config.train.steps, "bleu": r["bleu"], "chrf": r["chrf"]}
                for r in records
                if "validation" in r
            ]
            report.curve += points
            return bool(points)

        note(read_metrics(run.recorder.folder))
        self.folder.report(trial.name, report)
        for records in run.steps():
            yield records
            if note(records):
                if self._should_stop(trial, report):
                    report.status = "stopped"
                    break
                self.folder.report(trial.name, report)
        else:
            report.status = "finished"
        run.recorder.publish()
        self.folder.report(trial.name, report)

    def _should_stop(self, trial: Trial, report: Report) -> bool:
        """First seeds compete. The others stop where theirs did, so that a mean is of like runs."""
        if not self._options.stop_early:
            return False
        reports, first = self.folder.reports(), self._first_seed[trial.name]
        if trial.name != first:
            leader, done = reports.get(first, Report()), report.curve[-1]["done"]
            return leader.status == "stopped" and leader.curve[-1]["done"] <= done < 1
        rivals = [
            reports[name] for name in set(self._first_seed.values()) - {first} if name in reports
        ]
        return is_weak(report, rivals, self._options.metric, self._options.warmup)
