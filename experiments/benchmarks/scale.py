"""Measure what long runs depend on. It takes about 15 minutes on two cores, and 4 GB of disk.

    python experiments/benchmarks/scale.py [memory] [saving] [corpus] [sweep]

Needs Linux. Run nothing else meanwhile.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from absl import app, flags, logging

from uvmt_jax import load_config, override, tune_process
from uvmt_jax.data.prepare import locate_all
from uvmt_jax.data.readers import read_rows
from uvmt_jax.training.run import open_run

PAIRS = flags.DEFINE_multi_integer("pairs", [1_000_000, 10_000_000], "The sizes of corpus.")
EXPERIMENTS = Path(__file__).parents[1]
SPA_ENG = EXPERIMENTS / "spa_eng.toml"
UVMT = [sys.executable, "-m", "uvmt_jax.main"]
MOMENTS = """
import sys, jax, uvmt_jax
from uvmt_jax.training.run import open_run
with open_run(uvmt_jax.load_config(sys.argv[1]), sys.argv[2]) as run:
    moments = jax.tree.leaves(run.state.map(lambda learner: learner.opt_state))
    print(sum(x.addressable_shards[0].data.nbytes for x in moments))
"""


def lines_of(*arguments: str, **environment: str) -> Iterator[tuple[float, float, str]]:
    """Each line of a command's log, after the seconds and the most private GB until then."""
    with tempfile.NamedTemporaryFile("r") as log, Path(log.name).open("w") as errors:
        started, most, env = time.perf_counter(), 0.0, {**os.environ, **environment}
        with psutil.Popen([*UVMT, *arguments], stdout=errors, stderr=errors, env=env) as process:
            while (status := process.poll()) is None:
                memory = process.memory_info()
                most = max(most, (memory.rss - memory.shared) / 1e9)
                yield from ((time.perf_counter() - started, most, line) for line in log)
                time.sleep(0.05)
        yield from ((time.perf_counter() - started, most, line) for line in [*log, "exit"])
        if status:
            raise SystemExit(Path(log.name).read_text())


def memory(folder: Path) -> None:
    for count in (1, 2, 4):
        environment = {**os.environ, "JAX_NUM_CPU_DEVICES": str(count)}
        command = [sys.executable, "-c", MOMENTS, SPA_ENG, folder]
        size = int(subprocess.check_output(command, env=environment))
        print(f"Optimiser state on each of {count} devices: {size:,} bytes")


def saving(folder: Path) -> None:
    """Time alternate stretches of steps with and without a checkpoint, and then a restart."""
    tune_process()
    stretch, default = 20, load_config(SPA_ENG).checkpoint.every
    settings = {"train.steps": 11 * stretch, "checkpoint.every": 2 * stretch}
    settings |= {"train.log_every": stretch // 2, "data.valid_size": 0, "data.test_size": 0}
    with open_run(override(load_config(SPA_ENG), settings), folder) as run:
        # A stretch is centred on its checkpoint, and so holds all the work of writing it.
        ends = [time.perf_counter() for _ in run.steps()][stretch // 2 + stretch - 1 :: stretch]
    with_one, without = (
        sorted(b - a for a, b in zip(ends[i::2], ends[i + 1 :: 2], strict=False)) for i in (0, 1)
    )
    cost, step = with_one[2] - without[2], without[2] / stretch
    print(f"A checkpoint costs {cost:.2f} s: {cost / step / default:.2%} of {default} steps")
    for more in (2, 4):  # the first warms the caches
        steps = f"--config.train.steps={settings['train.steps'] + more}"
        log = list(lines_of(f"--workdir={folder}", steps, "--config.train.log_every=1"))
    print(f"A restart ends its first step after {next(t for t, _, s in log if 'loss' in s):.1f} s")


def corpus(folder: Path) -> None:
    """Real pairs, each made distinct by a number on both sides."""
    (source,) = locate_all(load_config(SPA_ENG).data).train
    rows, choose = [row for _, row in read_rows(source)], random.Random(0).choice
    for count in PAIRS.value:
        with (folder / f"{count}.tsv").open("w", encoding="utf-8") as file:
            file.writelines("{1} {0}\t{2} {0}\n".format(i, *choose(rows)) for i in range(count))
        command = [f"--data={file.name}", "--languages=en,es", f"--workdir={folder / str(count)}"]
        cache = {"UVMT_CACHE": str(folder / "cache")}
        *_, (seconds, preparing, _) = lines_of("prepare", *command, **cache)
        *_, (_, training, _) = lines_of(
            *command, "--config.train.steps=100", "--config.search.beam=1", **cache
        )
        print(
            f"{count:,} pairs: prepared in {seconds:.0f} s ({count / seconds:,.0f} a second) and "
            f"{preparing:.2f} GB of private memory, and trained on in {training:.2f} GB"
        )


def sweep(folder: Path) -> None:
    short = ["--config.train.steps=10", "--config.data.valid_size=10"]
    verbose = {"JAX_LOG_COMPILES": "1", "JAX_ENABLE_COMPILATION_CACHE": "false"}
    config = f"--config={EXPERIMENTS / 'sweep.toml'}"
    counts: list[int] = []
    for _, _, line in lines_of("sweep", config, f"--workdir={folder}", *short, **verbose):
        if line.startswith("Trial"):
            counts.append(0)
        elif counts and "Finished XLA compilation" in line and "search" not in line:
            counts[-1] += 1
    print(f"Compilations of the training step in each trial of sweep.toml: {counts}")


def main(argv: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    parts = {part.__name__: part for part in (memory, saving, corpus, sweep)}
    for name in argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    app.run(main)
