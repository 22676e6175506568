"""The time of a step and the number of compilations, with 2 languages and with 50.

    python experiments/benchmarks/languages.py

Each synthetic language is Spanish in a shuffled alphabet, and is paired with English.
"""

import dataclasses
import itertools
import random
import statistics
import string
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import jax

import uvmt_jax
from uvmt_jax.config import Corpus
from uvmt_jax.data.readers import locate, read_rows
from uvmt_jax.training.run import open_run
from uvmt_jax.training.step import parallel_step

COUNTS, PAIRS, ROUNDS, STEPS = (2, 50), 8000, 5, 20


def corpora(folder: Path, source: Corpus) -> Iterator[Corpus]:
    rows = random.Random(0).sample([row for _, row in read_rows(locate(source))], PAIRS)
    for number in range(1, max(COUNTS)):
        letters = "".join(random.Random(number).sample(string.ascii_lowercase, 26))
        cipher = str.maketrans(string.ascii_letters, letters + letters.upper())
        path = folder / f"{number}.tsv"
        path.write_text("".join(f"{en}\t{es.translate(cipher)}\n" for en, es in rows), "utf-8")
        yield Corpus((str(path),), ("en", f"x{number}"))


def main() -> None:
    uvmt_jax.tune_process()
    config = uvmt_jax.load_config(Path(__file__).parents[1] / "spa_eng.toml")
    config = uvmt_jax.override(config, {"data.valid_size": 0, "data.test_size": 0})
    programs: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, _, **keys: programs.extend(
            [event] * event.endswith("to_mlir_module_duration")
        )
    )
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        made, steps = tuple(corpora(Path(folder), config.data.train[0])), {}
        for count in COUNTS:
            data = dataclasses.replace(config.data, train=made[: count - 1])
            run = open_run(dataclasses.replace(config, data=data), Path(folder, str(count)))
            steps[count] = stack.enter_context(run).steps()
            parallel_step.cache_clear()
            programs.clear()
            list(itertools.islice(steps[count], 3 * STEPS + 2 * count))
            print(f"{count} languages: {len(programs)} compilations", flush=True)
        times: dict[int, list[float]] = {count: [] for count in COUNTS}
        next(steps[min(COUNTS)])
        programs.clear()
        for _, count in itertools.product(range(ROUNDS), COUNTS):
            started = time.perf_counter()
            list(itertools.islice(steps[count], STEPS))
            times[count].append((time.perf_counter() - started) / STEPS)
        for count, each in times.items():
            print(f"{count} languages: {1000 * statistics.median(each):.1f} ms a step")
        print(f"{len(programs)} more compilations meanwhile")


if __name__ == "__main__":
    main()
