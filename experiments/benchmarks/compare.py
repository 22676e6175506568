"""Measure uvmt and Eole on the same data in one run. It takes about 20 minutes on two cores.

    python experiments/benchmarks/compare.py [--valid=dev.tsv --test=test.tsv]

Needs Linux and Python 3.11. Run nothing else meanwhile.
"""

import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import eole_peer
import psutil
from absl import app, flags

from uvmt_jax.config import Corpus
from uvmt_jax.config_file import load_config
from uvmt_jax.data.prepare import Prepared, locate_all, prepare
from uvmt_jax.languages import Direction
from uvmt_jax.runs.metrics import read_metrics
from uvmt_jax.translation.evaluation import examples, score

HERE = Path(__file__).parent
FOLDER = flags.DEFINE_string("folder", "runs/benchmark", "For Eole's environment and the runs.")
VALID = flags.DEFINE_string("valid", None, "English TAB Spanish. Default: held out by hash.")
TEST = flags.DEFINE_string("test", None, "English TAB Spanish. Default: held out by hash.")
STEPS = flags.DEFINE_integer("steps", 1300, "Steps of both reference models.", lower_bound=100)
ROUNDS = flags.DEFINE_integer("rounds", 3, "Alternating timings of translation.", lower_bound=1)
QUALITY = flags.DEFINE_bool("quality", True, "Also time spa_eng.toml from launch to exit.")


class Cost(NamedTuple):
    seconds: float
    peak: float  # GB, resident
    early: float  # the most in the second fifth of the run, and in the fourth
    late: float

    def __str__(self) -> str:
        return (
            f"{self.seconds:.0f} s, peak memory {self.peak:.2f} GB "
            f"({self.early:.2f} early, {self.late:.2f} late)"
        )


def measure(command: list[str], log: Path) -> Cost:
    """Run a command with an empty cache, from launch to exit."""
    print("Running", *command, file=sys.stderr)
    environment = {**os.environ, "UVMT_CACHE": str(log.with_suffix(".cache"))}
    with log.open("wb") as output:
        started, resident = time.perf_counter(), []
        process = psutil.Popen(command, stdout=output, stderr=output, env=environment)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            resident.append(process.memory_info().rss / 1e9)
            time.sleep(0.25)
    if ended[1]:
        raise SystemExit(f"{command[0]} failed: see {log}")
    fifth = len(resident) // 5
    early, late = (max(resident[i * fifth : (i + 1) * fifth]) for i in (1, 3))
    return Cost(time.perf_counter() - started, ended[2].ru_maxrss * 1024 / 1e9, early, late)


def train_uvmt(config: Path, workdir: Path, data: Prepared, *settings: str) -> Cost:
    files = [f"--{flag.name}={flag.value}" for flag in (VALID, TEST) if flag.value]
    command = [sys.executable, "-m", "uvmt_jax.main", f"--config={config}", f"--workdir={workdir}"]
    command += [f"--data={data.config.train[0].path[0]}", *files, *settings]
    return measure(command, workdir.with_suffix(".log"))


def compare_training(data: Prepared, eole: Path, folder: Path) -> None:
    job = eole_peer.write_job(data, folder / "eole", STEPS.value)
    theirs = measure([str(eole / "eole"), "train", "-config", str(job)], folder / "eole.log")
    steps = f"--config.train.steps={STEPS.value}"
    ours = train_uvmt(HERE / "reference.toml", folder / "uvmt", data, steps)
    windows = [r["tokens_per_second"] for r in read_metrics(folder / "uvmt") if "loss" in r]
    our_speed = statistics.median(windows)
    their_speed = statistics.median(eole_peer.speeds((folder / "eole.log").read_text()))
    print(f"Training at the reference size, {STEPS.value} steps: {our_speed / their_speed:.2f}x")
    print(f"  uvmt {our_speed:7,.0f} tokens/s, {ours}")
    print(f"  Eole {their_speed:7,.0f} tokens/s, {theirs}")


def compare_translation(data: Prepared, eole: Path, folder: Path) -> None:
    (cases,) = examples(data.test, [Direction("es", "en")]).values()
    sources = folder / "sources.json"
    sources.write_text(json.dumps([case.source for case in cases]))

    def time_once(toolkit: str, python: str | Path) -> dict[str, dict]:
        command = [python, HERE / "time_translation.py", toolkit, folder / toolkit, sources]
        with (folder / f"{toolkit}-translate.log").open("wb") as log:
            return json.loads(subprocess.check_output(command, stderr=log).splitlines()[-1])

    rounds = [
        {"uvmt": time_once("uvmt", sys.executable), "Eole": time_once("eole", eole / "python")}
        for _ in range(ROUNDS.value)
    ]
    for beam in rounds[0]["uvmt"]:
        speeds = {
            side: len(cases) / statistics.median(timing[side][beam]["seconds"] for timing in rounds)
            for side in rounds[0]
        }
        ratio = speeds["uvmt"] / speeds["Eole"]
        print(f"Translating {len(cases):,} sentences with beam {beam}: {ratio:.2f}x")
        for side, speed in speeds.items():
            outputs = rounds[0][side][beam]["outputs"]
            tokens = sum(len(ids) + 1 for ids in data.vocabularies["en"].encode(outputs))
            bleu = score(outputs, cases, "en")["bleu"]
            print(f"  {side} {speed:7,.0f} sentences/s, BLEU {bleu:.1f}, {tokens:,} tokens")


def time_defaults(data: Prepared, folder: Path) -> None:
    cost = train_uvmt(HERE.parent / "spa_eng.toml", folder / "spa_eng", data)
    results = json.loads((folder / "spa_eng" / "results.json").read_text())
    print(f"spa_eng.toml from launch to exit: {cost}")
    for direction, scores in results.items():
        print(f"  {direction} BLEU {scores['bleu']:.1f}, chrF {scores['chrf']:.1f}, with beam 5")


def main(_: list[str]) -> None:
    root = Path(FOLDER.value).absolute()
    eole = eole_peer.install(root / "eole-env")
    folder = Path(tempfile.mkdtemp(prefix="run-", dir=root))
    held_out = {
        flag.name: (Corpus((str(Path(flag.value).absolute()),), ("en", "es")),)
        for flag in (VALID, TEST)
        if flag.value
    }
    config = dataclasses.replace(load_config(HERE / "reference.toml").data, **held_out)
    data = prepare(locate_all(config))
    compare_training(data, eole, folder)
    compare_translation(data, eole, folder)
    if QUALITY.value:
        time_defaults(data, folder)
    print(f"Logs and models are in {folder}", file=sys.stderr)


if __name__ == "__main__":
    app.run(main)
