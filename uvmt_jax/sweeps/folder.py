"""The sweep folder, which any number of workers share. Each file has one writer at a time."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from uvmt_jax.errors import UserError
from uvmt_jax.runs.model import FORMAT_VERSION, check_version
from uvmt_jax.storage.files import read_json, write_json
from uvmt_jax.storage.places import Place, write_to
from uvmt_jax.sweeps.trials import Report

HEADER, TRIALS, REPORTS = "sweep.json", "trials", "reports"


class SweepFolder:
    def __init__(self, place: Place) -> None:
        self.place, names = place, place.names()
        if HEADER in names:
            with place.readable(HEADER) as folder:
                check_version(folder, read_json(folder / HEADER))
        elif names:
            raise UserError(f"{place} is not empty and is not a sweep. Choose another --workdir.")
        else:
            header = {"format": "uvmt-sweep", "format_version": FORMAT_VERSION}
            self.write(HEADER, lambda path: write_json(path, header))

    def workdir(self, trial: str) -> str:
        return str(self.place / TRIALS / trial)

    def reports(self, only: str = "") -> dict[str, Report]:
        """Those of all trials, or `only` that of one."""
        with self.place.readable(f"{REPORTS}/{only}.json" if only else REPORTS) as folder:
            paths = folder.glob(f"{REPORTS}/{only or '*'}.json")
            return {path.stem: Report(**read_json(path)) for path in paths}

    def report(self, trial: str, report: Report) -> None:
        self.write(f"{REPORTS}/{trial}.json", lambda p: write_json(p, dataclasses.asdict(report)))

    def write(self, name: str, make: Callable[[Path], object]) -> None:
        write_to(self.place / name, make)
