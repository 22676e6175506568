"""What the benchmarks share: timing processes, the machine's ceiling, and rows of results."""

import dataclasses
import functools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from uvmt_jax.data.sources import data_folder
from uvmt_jax.models.bank import head_of
from uvmt_jax.models.precision import product_dtype
from uvmt_jax.models.products import product
from uvmt_jax.models.weights import Params, Parts

UVMT = [sys.executable, "-m", "uvmt_jax.main"]
# A child's peak memory counts what it was forked with, so a small process does the forking.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
open(sys.argv[1], "w").write(f"[{time.perf_counter() - started}, {usage.ru_maxrss * 1024e-9}]")
sys.exit(bool(status))
"""


class Cost(NamedTuple):
    seconds: float
    peak: float  # GB, resident


def measure(command: Sequence[Any], log: Path, **environment: Any) -> Cost:
    """Run a command from launch to exit."""
    log.parent.mkdir(parents=True, exist_ok=True)
    environment["UVMT_DATA"] = data_folder()  # which would follow a new cache
    cost, env = log.with_suffix(".cost"), os.environ | {k: str(v) for k, v in environment.items()}
    with log.open("wb") as output:
        launch = [sys.executable, "-c", LAUNCHER, cost, *command]
        if subprocess.call(launch, stdout=output, stderr=output, env=env):
            raise SystemExit(f"{command[0]} failed: see {log}")
    return Cost(*json.loads(cost.read_text()))


def alternate[T](rounds: int, *sides: Callable[[], T]) -> list[list[T]]:
    """The results of each side. They take turns, as a machine's speed drifts."""
    results = [[side() for side in sides] for _ in range(rounds)]
    return [list(column) for column in zip(*results, strict=True)]


def ceiling(size: int = 2048) -> float:
    """Operations a second in one large product, with the operands that uvmt would use."""
    x, multiply, seconds = jnp.ones((size, size), product_dtype("auto")), jax.jit(product), []
    for _ in range(20):
        started = time.perf_counter()
        multiply(x, x).block_until_ready()
        seconds.append(time.perf_counter() - started)
    return 2 * size**3 / min(seconds)  # a busy moment would put it below what the rows reach


def operations(weights: Parts[Params], target: str) -> tuple[int, int]:
    """In the forward pass's products with weights: for a source token, and for a target token."""
    entry, counts = weights.bank[target], [0, 0]
    for path, x in jax.tree.leaves_with_path([weights.core, entry]):
        if (name := jax.tree_util.keystr(path)).endswith("kernel']"):
            counts[not any(part in name for part in ("encoder", "w_a", "value_"))] += x.size
    return 2 * counts[0], 2 * (counts[1] + head_of(entry)[0].size)


@dataclasses.dataclass
class Row:
    measure: str
    unit: str  # a rate if it ends in "/s"; of any other, less is better
    peer: str
    ours: list[float]
    theirs: list[float]
    target: float
    notes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    work: float = 0  # the operations of products, for each thing that the rate counts

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        ours, theirs = statistics.median(self.ours), statistics.median(self.theirs)
        ratio = ours / theirs if self.unit.endswith("/s") else theirs / ours
        summary = {**vars(self), "our_median": ours, "their_median": theirs, "ratio": ratio}
        if self.work:
            most = ceiling(8192 if jax.default_backend() != "cpu" else 2048)
            summary |= {"ceiling": most, "share_of_ceiling": ours * self.work / most}
        return summary

    def __str__(self) -> str:
        s = self.summary
        ours, theirs = (
            f"{s[key]:,.{2 * (s[key] < 100)}f}" for key in ("our_median", "their_median")
        )
        line = f"{self.measure}: {s['ratio']:.2f}x (target {self.target:g}x). "
        line += f"uvmt {ours}, {self.peer} {theirs} {self.unit}"
        if self.work:
            line += f"; {s['share_of_ceiling']:.0%} of {s['ceiling'] / 1e9:,.0f} GFLOP/s"
        return line + "".join(f"\n    {key}: {value}" for key, value in self.notes.items())


def report(rows: Any, path: str | None) -> None:
    """Print each row as it comes, and keep the JSON file up to date."""
    done = []
    for row in rows:
        print(row, flush=True)
        done.append(row.summary)
        if path:
            Path(path).write_text(json.dumps(done, indent=2) + "\n")
