"""Time each command and its Python counterpart, on a usual input and on ten times as much.

    python experiments/benchmarks/commands.py --model=runs/spa_eng [NAME ...]

It takes about ten minutes on two cores. Programs are compiled beforehand, and data is not cached.
The name `variants` times a training step of each attention score, cell and core.
"""

import contextlib
import dataclasses
import functools
import itertools
import os
import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from absl import app, flags, logging
from measuring import UVMT, alternate, measure, operations

from uvmt_jax import Config, Translator, export, load_config, load_sweep, override, run_sweep, train
from uvmt_jax.cli.flags import parse
from uvmt_jax.cli.settings import run_settings
from uvmt_jax.data.cache import cache_folder
from uvmt_jax.data.prepare import locate_all, prepare
from uvmt_jax.data.readers import read_rows
from uvmt_jax.data.sources import data_folder
from uvmt_jax.languages import Direction
from uvmt_jax.models.attention import SCORES
from uvmt_jax.models.weights import blank_weights
from uvmt_jax.process import tune_process
from uvmt_jax.runs.metrics import METRICS, read_metrics
from uvmt_jax.runs.plots import plot_curves
from uvmt_jax.training.run import open_run
from uvmt_jax.translation.evaluation import Example, evaluate

MODEL = flags.DEFINE_string("model", None, "A run of spa_eng.toml.", required=True)
SPA_ENG = Path(__file__).parents[1] / "spa_eng.toml"
BRIEFLY = {"train.steps": 20, "data.max_length": 32, "data.valid_size": 100, "data.test_size": 100}
BRIEFLY["train.batch_tokens"] = 1024
FIXED = ["--config.auto=[]"]  # or a larger input would get a larger model
VARIANTS = {
    **{name: {"model.attention": name} for name in SCORES},
    "lstm": {"model.cell": "lstm"},
    "feed_context": {"model.feed_context": True},
    "transformer": {"model.core": "transformer"},
}
Job = tuple[str, list[Any], Callable[[], Any]]  # its size, its command line, the same from Python


@dataclasses.dataclass
class Jobs:
    """Each method makes a job of `scale` times the usual size. It may write to `output`."""

    folder: Path
    output: Path
    scale: int

    def help(self) -> Job:
        return "", ["--help"], dict

    def prepare(self) -> Job:
        data = self._data(11_000) + FIXED
        return (
            f"{11_000 * self.scale:,} pairs",
            ["prepare", *data, f"--workdir={self.output}"],
            (lambda: prepare(locate_all(_config(data).data))),
        )

    def translate(self) -> Job:
        sources = [spanish for _, spanish in self._pairs(2000)]
        command = ["translate", f"--model={MODEL.value}", "--source=es", "--target=en"]
        command.append(f"--input={self._write('text.es', sources)}")
        return f"{len(sources):,} lines", command, lambda: _model().translate(sources, "es", "en")

    def evaluate(self) -> Job:
        pairs = self._pairs(1000)
        cases = {
            Direction("en", "es"): [Example(a, [b]) for a, b in pairs],
            Direction("es", "en"): [Example(b, [a]) for a, b in pairs],
        }
        command = ["evaluate", f"--model={MODEL.value}", *self._data(1000)]
        return f"{len(pairs):,} pairs", command, lambda: evaluate(_model(), cases)

    def score(self) -> Job:
        pairs, command = self._pairs(2000), ["score", f"--model={MODEL.value}", *self._data(2000)]
        return f"{len(pairs):,} pairs", command, lambda: _model().score(pairs, "en", "es")

    def plot(self) -> Job:
        lines = (Path(MODEL.value) / METRICS).read_text().splitlines() * self.scale
        run, figure = self._write(METRICS, lines).parent, self.folder / "figure.png"
        command = ["plot", f"--model={run}", f"--output={figure}"]
        return f"{len(lines):,} records", command, lambda: plot_curves(read_metrics(run), figure)

    def export(self) -> Job:
        model = self.folder / f"wide-{self.scale}"
        if not model.exists():
            sizes = {"model.feed_forward": 6500 * self.scale - 5988, "train.steps": 1}
            sizes |= {"train.optimizer": "adam", "data.valid_size": 0, "data.test_size": 0}
            train(override(_config(self._data(1000) + FIXED), BRIEFLY | sizes), model)
        size = (model / "weights.safetensors").stat().st_size
        command = ["export", f"--model={model}", f"--output={self.output}"]
        return f"{size / 1e6:.0f} MB", command, lambda: export(model, self.output)

    def sweep(self) -> Job:
        seeds = f"seeds = {[*range(2 * self.scale)]}"
        values = ["[sweep.values]", "train.steps = [5]", "data.valid_size = [100]"]
        values.append("validation.beam = [1]")
        path = self._write("sweep.toml", [SPA_ENG.read_text(), "[sweep]", seeds, *values])
        command = ["sweep", f"--config={path}", f"--workdir={self.output}"]
        return f"{2 * self.scale} trials", command, lambda: run_sweep(load_sweep(path), self.output)

    def init(self) -> Job:
        return self._training([f"--init={MODEL.value}", *self._data(11_000)], "pairs")

    def back_translation(self) -> Job:
        text = self._write("alone.en", [english for english, _ in self._pairs(11_000)])
        pairs = self._write("few.tsv", map("\t".join, _corpus()[-8000:]))
        flags = [f"--data={pairs}", "--languages=en,es", f"--monolingual=en:{text}"]
        return self._training([f"--init={MODEL.value}", *flags], "lines")

    def _training(self, flags: list[str], unit: str) -> Job:
        flags += [f"--config.{key}={value}" for key, value in BRIEFLY.items()]
        size, command = f"{11_000 * self.scale:,} {unit}", [*flags, f"--workdir={self.output}"]
        return size, command, lambda: train(_config(flags), self.output)

    def _pairs(self, usual: int) -> list[Any]:
        return _corpus()[: usual * self.scale]

    def _data(self, usual: int) -> list[str]:
        path = self._write("pairs.tsv", map("\t".join, self._pairs(usual)))
        return [f"--data={path}", "--languages=en,es"]

    def _write(self, name: str, lines: Any) -> Path:
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return self.folder / name


@functools.cache
def _corpus() -> list[Any]:
    rows = [row for _, row in read_rows(locate_all(load_config(SPA_ENG).data).train[0])]
    return random.Random(0).sample(rows, len(rows))


@functools.cache
def _model() -> Translator:
    return Translator.load(MODEL.value)


def _config(command: list[str]) -> Config:
    return run_settings(parse(command))[0]


def time_command(name: str, folder: Path) -> Iterator[str]:
    def clear() -> None:
        for path in (folder / "output", *cache_folder().glob("*")):
            if path.name != "programs":
                shutil.rmtree(path, ignore_errors=True)

    for scale in (1, 10):
        size, command, function = getattr(Jobs(folder, folder / "output", scale), name)()
        # The first use compiles. Where Python translates, it has programs of its own.
        uses = 1 + (scale == 1 or name in ("translate", "evaluate", "score"))
        for _ in range(uses):
            clear()
            cost = measure([*UVMT, *command], folder / "log")
            clear()
            started = time.perf_counter()
            function()
        python = time.perf_counter() - started
        yield f"{name} {size}: {cost.seconds:.2f} s and {cost.peak:.2f} GB; Python {python:.2f} s"


def time_variants(folder: Path) -> Iterator[str]:
    def seconds(steps: Iterator[Any]) -> float:
        started = time.perf_counter()
        taken = list(itertools.islice(steps, 5))
        return (time.perf_counter() - started) / len(taken)

    with contextlib.ExitStack() as stack:
        base = override(load_config(SPA_ENG), {"train.log_every": 1000})
        runs = [
            stack.enter_context(open_run(override(base, settings), folder / name))
            for name, settings in VARIANTS.items()
        ]
        times = alternate(6, *(functools.partial(seconds, run.steps()) for run in runs))
        for name, run, each in zip(VARIANTS, runs, times, strict=True):
            work = sum(operations(blank_weights(run.model, run.plan.description.sizes), "en"))
            step = 1000 * statistics.median(each[1:])
            yield f"{name}: {step:.0f} ms a step, {3 * work / 1e6:.1f} MFLOP a token"


def main(argv: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    names = [name for name in vars(Jobs) if not name.startswith("_")]
    with tempfile.TemporaryDirectory() as place:
        os.environ |= {"UVMT_DATA": str(data_folder()), "UVMT_CACHE": f"{place}/cache"}
        tune_process()
        for name in argv[1:] or [*names, "variants"]:
            timed = time_variants if name == "variants" else functools.partial(time_command, name)
            for line in timed(Path(place)):
                print(line, flush=True)


if __name__ == "__main__":
    app.run(main)
