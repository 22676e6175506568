"""`uvmt train`."""

import contextlib
import sys

import jax
import numpy as np

from uvmt_jax.cli.evaluate import score_table
from uvmt_jax.cli.flags import Arguments
from uvmt_jax.cli.prepare import describe
from uvmt_jax.cli.progress import show_progress
from uvmt_jax.cli.settings import run_settings
from uvmt_jax.training.plan import open_plan
from uvmt_jax.training.run import Run
from uvmt_jax.translation.evaluation import examples

SAMPLES = 6


def main(arguments: Arguments) -> None:
    config, workdir = run_settings(arguments)
    with open_plan(config, workdir) as plan, contextlib.closing(Run(plan)) as run:
        steps, device = run.config.train.steps, jax.local_devices()[0].platform
        _say(*describe(plan.data))
        _say(
            f"Training {run.parameters:,} parameters for {steps:,} steps "
            f"({steps / plan.batches.per_epoch:.1f} epochs) in {workdir}, on "
            f"{jax.local_device_count()} {device} with {np.dtype(run.model.dtype)} products"
        )
        if run.progress.step:
            _say(f"Resuming from step {run.progress.step:,}")
        show_progress(run)
        if run.stopped_early:
            _say(f"Stopped early: no gain in {run.progress.validations_since_best} validations")
        if run.progress.best_step:
            _say(f"The best weights are those of step {run.progress.best_step:,}")
        if results := run.finish():
            print(score_table(results))
            _print_samples(run)


def _print_samples(run: Run) -> None:
    translator = run.best_translator()
    held_out = list(examples(run.plan.data.test, translator.directions).items())[:SAMPLES]
    for index, (direction, cases) in enumerate(held_out):
        source = cases[index * len(cases) // len(held_out)].source
        (output,) = translator.translate([source], *direction)
        print(f"\n{direction.source}: {source}\n{direction.target}: {output}")


def _say(*lines: str) -> None:
    print("\n".join(lines), file=sys.stderr)
