"""`uvmt train`."""

import contextlib
import io
import itertools
import sys
from collections.abc import Iterator

import jax
import numpy as np

from uvmt_jax.cli import signals
from uvmt_jax.cli.evaluate import score_table
from uvmt_jax.cli.flags import Arguments
from uvmt_jax.cli.prepare import describe
from uvmt_jax.cli.progress import show_progress
from uvmt_jax.cli.settings import run_settings
from uvmt_jax.config import Config
from uvmt_jax.errors import UserError, first_line
from uvmt_jax.runs.metrics import Record
from uvmt_jax.training import hosts
from uvmt_jax.training.run import Run, open_run
from uvmt_jax.translation.evaluation import examples

SAMPLES = 6
WARM, PROFILED = 10, 5  # steps


def main(arguments: Arguments) -> None:
    given = arguments.flags
    config, workdir = run_settings(arguments)
    address = given.coordinator, given.hosts, given.host
    if address.count(None) in (1, 2):
        raise UserError("Give --coordinator, --hosts and --host together, or just --distributed.")
    if given.distributed or given.coordinator:
        hosts.connect(*address)
    # Anew, as joining the hosts installs a handler of JAX's own.
    with signals.handled_by(signals.stop_at_once), _only_the_first_host_prints():
        try:
            _train(config, workdir, given.profile)
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            if hosts.count() == 1 or isinstance(error, UserError):
                raise
            cause = first_line(error)
            raise UserError(f"Host {hosts.index()} cannot go on with the others: {cause}") from None


def _train(config: Config, workdir: str, profile: bool) -> None:
    with open_run(config, workdir) as run:
        steps, device = run.config.train.steps, jax.local_devices()[0].platform
        _say(*describe(run.plan))
        _say(
            f"Training {run.parameters:,} parameters for {steps:,} steps "
            f"({steps / run.plan.batches.per_epoch:.1f} epochs) in {workdir}, on "
            f"{jax.device_count()} {device} with {np.dtype(run.model.dtype)} products"
        )
        show_progress(run, _profiled(run) if profile else run.steps())
        if run.stopped_early:
            _say(f"Stopped early: no gain in {run.progress.validations_since_best} validations")
        if run.progress.best_step:
            _say(f"The best weights are those of step {run.progress.best_step:,}")
        if results := run.finish():
            print(score_table(results))
            _print_samples(run)


def _profiled(run: Run) -> Iterator[list[Record]]:
    steps = run.steps()
    yield from itertools.islice(steps, min(WARM, (run.config.train.steps - run.progress.step) // 2))
    if run.recorder:
        with jax.profiler.trace(run.recorder.folder):
            yield from itertools.islice(steps, PROFILED)
    yield from steps


def _print_samples(run: Run) -> None:
    translator = run.best
    held_out = list(examples(run.plan.data.test, translator.description.lengths).items())[:SAMPLES]
    for index, (direction, cases) in enumerate(held_out):
        source = cases[index * len(cases) // len(held_out)].source
        (output,) = translator.translate([source], *direction)
        print(f"\n{direction.source}: {source}\n{direction.target}: {output}")


@contextlib.contextmanager
def _only_the_first_host_prints() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if hosts.index():
            stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
            stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        yield


def _say(*lines: str) -> None:
    print("\n".join(lines), file=sys.stderr)
