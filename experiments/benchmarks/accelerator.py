"""Measure a training step beside plain PyTorch, on one GPU, or on the CPU if there is none.

    python experiments/benchmarks/accelerator.py --torch=PYTHON_WITH_TORCH [--json=results.json]

Both get the same shapes of random tokens, without padding. Show it one GPU: CUDA_VISIBLE_DEVICES=0.
"""

import functools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np
from absl import app, flags, logging
from measuring import Row, alternate, operations, report

from uvmt_jax import Config, load_config, override, tune_process
from uvmt_jax.models.precision import product_dtype
from uvmt_jax.models.universal import ROLES, UniversalVector
from uvmt_jax.models.weights import initial_weights
from uvmt_jax.tokens import END, PLACEHOLDERS
from uvmt_jax.training import devices
from uvmt_jax.training.objective import Settings, Task
from uvmt_jax.training.state import new_state, place_state
from uvmt_jax.training.step import Inputs, Program, parallel_step

HERE = Path(__file__).parent
TORCH = flags.DEFINE_string("torch", sys.executable, "A Python that has PyTorch.")
ROUNDS = flags.DEFINE_integer("rounds", 3, "Turns of each side.", 1)
JSON = flags.DEFINE_string("json", None, "A file for the results.")
LENGTH = 32


def stepper(config: Config, vocabulary: int, sentences: int) -> tuple[Callable[[int], float], int]:
    """A function from a number of steps to their tokens a second, and a token's operations."""
    model = UniversalVector(config.model, -(-vocabulary // 64) * 64, product_dtype("auto"))
    weights = initial_weights(model, dict.fromkeys(ROLES, model.vocabulary), 0)
    state, random = (
        place_state(new_state(weights, config.train.optimizer)),
        np.random.default_rng(0),
    )
    tokens = random.integers(PLACEHOLDERS.stop, vocabulary, (2, sentences, LENGTH), np.int32)
    tokens[..., -1] = END
    task = Task(*ROLES, *tokens, np.arange(sentences, dtype=np.uint32))
    inputs = devices.split_rows(Inputs((task,), np.int32(0)))
    settings = Settings(0.002, 0.0, 2.0, 0.2, 0.1, dict.fromkeys(ROLES, vocabulary))
    update = parallel_step(Program(model, config.train.optimizer))

    def run(steps: int) -> float:
        nonlocal state
        started = time.perf_counter()
        for _ in range(steps):
            state, _ = update(state, inputs, settings)
        jax.block_until_ready(state)
        return steps * tokens[1].size / (time.perf_counter() - started)

    run(2)
    return run, 3 * sum(operations(weights, ROLES[1]))


def torch_speed(*sizes: int) -> float:
    device = "cpu" if jax.default_backend() == "cpu" else "cuda"
    arguments = map(str, (device, np.dtype(product_dtype("auto")), *sizes))
    return float(subprocess.check_output([TORCH.value, HERE / "torch_peer.py", *arguments]))


def rows() -> Iterator[Row]:
    on_cpu = jax.default_backend() == "cpu"
    for width, vocabulary in (512, 4000), (1024, 32000):
        sentences, steps = (64, 40_000 // vocabulary + 2) if on_cpu else (512, 100)
        sizes = {"model.width": width, "model.embedding": width // 2}
        run, work = stepper(
            override(load_config(HERE / "reference.toml"), sizes), vocabulary, sentences
        )
        theirs = functools.partial(torch_speed, width, vocabulary, sentences, LENGTH, steps)
        speeds = alternate(ROUNDS.value, functools.partial(run, steps), theirs)
        name = f"Training, width {width:,}, {vocabulary:,} pieces, {jax.devices()[0].device_kind}"
        yield Row(name, "tokens/s", "PyTorch", *speeds, 2, work=work)


def main(_: list[str]) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch needs the GPU's memory too
    logging.set_verbosity(logging.WARNING)
    tune_process()
    if jax.device_count() > 1:
        raise app.UsageError("PyTorch would use one device. Set CUDA_VISIBLE_DEVICES=0.")
    report(rows(), JSON.value)


if __name__ == "__main__":
    app.run(main)
