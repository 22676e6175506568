"""`uvmt sweep`."""

import dataclasses
import sys
from collections.abc import Iterable

from tabulate import tabulate

from uvmt_jax.cli.flags import Arguments
from uvmt_jax.cli.progress import show_progress
from uvmt_jax.cli.settings import apply_flags
from uvmt_jax.errors import UserError
from uvmt_jax.runs.metrics import Record
from uvmt_jax.sweeps.ranking import table
from uvmt_jax.sweeps.runner import run_sweep
from uvmt_jax.sweeps.space import load_sweep
from uvmt_jax.sweeps.trials import Trial
from uvmt_jax.training.run import Run


def main(arguments: Arguments) -> None:
    sweep = load_sweep(arguments.flags.config)
    if swept := sorted(arguments.overrides.keys() & sweep.options.values.keys()):
        raise UserError(f"--config.{swept[0]} would have no effect, as the sweep varies it.")
    if arguments.flags.init and "init" in sweep.options.values:
        raise UserError("--init would have no effect, as the sweep varies it.")
    base, workdir = apply_flags(sweep.base, arguments)
    rows = run_sweep(dataclasses.replace(sweep, base=base), workdir, _show)
    records = table(rows, sweep.options.metric)
    columns = [key for key in records[0] if any(record[key] is not None for record in records)]
    print(tabulate([[record[key] for key in columns] for record in records], columns))
    if all(row.status == "failed" for row in rows):
        raise UserError("Every trial failed.")


def _show(trial: Trial, run: Run, steps: Iterable[list[Record]]) -> None:
    settings = ", ".join(f"{key} = {value}" for key, value in trial.settings.items())
    print(f"Trial {trial.name}: {settings}, seed {trial.seed}", file=sys.stderr)
    show_progress(run, steps)
