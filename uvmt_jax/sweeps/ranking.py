"""A sweep's results: the ranked table, its plot and the best config."""

import csv
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from uvmt_jax.config_file import to_toml
from uvmt_jax.errors import first_line
from uvmt_jax.runs.plots import plot_sweep
from uvmt_jax.sweeps.folder import SweepFolder
from uvmt_jax.sweeps.space import Settings, Sweep
from uvmt_jax.sweeps.trials import Report, Trial

TABLE, PLOT, BEST = "results.csv", "results.png", "best.toml"
STATUSES = ("finished", "stopped", "running", "waiting", "failed")  # a group has its trials' last


class Row(NamedTuple):
    """The trials that differ in their seed alone."""

    trials: list[Trial]
    reports: list[Report]
    status: str
    mean: float | None  # of each trial's best validation score
    deviation: float | None

    @property
    def settings(self) -> Settings:
        return self.trials[0].settings


def rank(groups: Sequence[list[Trial]], reports: Mapping[str, Report], metric: str) -> list[Row]:
    """By the mean, but with a group that lacks some of its seeds below those that are done."""

    def row(trials: list[Trial]) -> Row:
        found = [reports.get(trial.name, Report()) for trial in trials]
        # A seed on another worker may have run on past the point where the first was stopped.
        until = found[0].curve[-1]["done"] if found[0].status == "stopped" else 1.0
        scores = [score for report in found if (score := report.best(metric, until)) is not None]
        status = max((report.status for report in found), key=STATUSES.index)
        deviation = statistics.stdev(scores) if len(scores) > 1 else None
        return Row(trials, found, status, statistics.fmean(scores) if scores else None, deviation)

    return sorted(map(row, groups), key=lambda r: (r.status not in STATUSES[:2], -(r.mean or 0)))


def table(rows: Sequence[Row], metric: str) -> list[dict[str, Any]]:
    return [
        {
            "rank": number,
            metric: row.mean and round(row.mean, 2),
            "deviation": row.deviation and round(row.deviation, 2),
            **row.settings,
            "status": row.status,
            "trials": " ".join(f"trials/{trial.name}" for trial in row.trials),
            "error": next((first_line(r.error) for r in row.reports if r.error), None),
        }
        for number, row in enumerate(rows, start=1)
    ]


def write_ranking(folder: SweepFolder, rows: Sequence[Row], sweep: Sweep) -> None:
    metric = sweep.options.metric
    folder.write(TABLE, lambda path: _write_csv(path, table(rows, metric)))
    if not (scored := [row for row in rows if row.mean is not None]):
        return
    curves = [[[(p["done"], p[metric]) for p in r.curve] for r in row.reports] for row in scored]
    points = [(row.settings, row.mean or 0, row.deviation or 0, row.status) for row in scored]
    folder.write(PLOT, lambda path: plot_sweep(points, curves, metric, path))
    best = to_toml(scored[0].trials[0].config)  # type: ignore[arg-type]
    folder.write(BEST, lambda path: path.write_text(best, "utf-8"))


def _write_csv(path: Path, records: list[dict[str, Any]]) -> None:
    def cell(value: Any) -> Any:  # a spreadsheet would run such text as a formula
        is_formula = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@"))
        return f"'{value}" if is_formula else value

    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([records[0], *(map(cell, r.values()) for r in records)])
