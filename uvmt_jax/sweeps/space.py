"""The `[sweep]` table of a config, and the settings that it spans."""

import dataclasses
import itertools
import math
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from uvmt_jax.config import Config, Count, Fraction, Range
from uvmt_jax.config_file import check_keys, convert, from_toml, override, reading_toml, settings_of
from uvmt_jax.errors import UserError

MAX_TRIALS = 10_000
SHAPING = ("model.", "data.vocabulary", "data.subwords")  # the keys that a parent fixes
Settings = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Interval:
    low: float
    high: float
    log: bool = False
    points: Annotated[int, Range(2, MAX_TRIALS)] = 3  # in a grid

    def at(self, share: float, whole: bool) -> float:
        """The value this far from `low` to `high`.

        >>> Interval(0.001, 0.1, log=True).at(0.5, whole=False)
        0.01
        """
        if self.log:
            value = self.low * (self.high / self.low) ** share
        else:
            value = self.low + (self.high - self.low) * share
        return round(value) if whole else float(f"{value:.4g}")


@dataclasses.dataclass(frozen=True)
class SweepConfig:
    values: Any  # for each dotted key, a list of choices or an `Interval`
    method: Literal["grid", "random", "ablation"] = "grid"
    trials: Annotated[int, Range(1, MAX_TRIALS)] = 8  # of a random search, for each seed
    seeds: tuple[Count, ...] = ()
    metric: Literal["bleu", "chrf"] = "bleu"
    stop_early: bool = True
    warmup: Fraction = 0.3


@dataclasses.dataclass(frozen=True)
class Sweep:
    base: Config
    options: SweepConfig
    file: Path

    @property
    def seeds(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(self.options.seeds)) or (self.base.seed,)

    def points(self) -> list[Settings]:
        """The distinct settings to try. More `trials` keep the earlier ones."""
        options = self.options
        axes = {key: self._axis(key, values) for key, values in options.values.items()}
        if options.method == "ablation":  # the first value of every key, and each other one alone
            first = {key: values[0] for key, values in axes.items()}
            return [first, *(first | {key: v} for key, values in axes.items() for v in values[1:])]
        is_grid = options.method == "grid"
        count = math.prod(map(len, axes.values())) if is_grid else options.trials
        if count * len(self.seeds) > MAX_TRIALS:
            raise UserError(
                f"A sweep may have {MAX_TRIALS:,} trials, not {count * len(self.seeds):,}."
            )
        rows = itertools.product(*axes.values()) if is_grid else zip(*axes.values(), strict=True)
        return list({repr(row): dict(zip(axes, row, strict=True)) for row in rows}.values())

    def _axis(self, key: str, values: list[Any] | Interval) -> list[Any]:
        """All of a grid's values, or one for each trial of a random search."""
        whole = isinstance(settings_of(self.base)[key], int)
        if self.options.method != "random":
            if not isinstance(values, Interval):
                return values
            return [values.at(share, whole) for share in np.linspace(0, 1, values.points).tolist()]
        random = np.random.default_rng([self.base.seed, zlib.crc32(key.encode())])
        shares = random.random(self.options.trials).tolist()
        if isinstance(values, Interval):
            return [values.at(share, whole) for share in shares]
        return [values[int(share * len(values))] for share in shares]


def load_sweep(path: str | Path) -> Sweep:
    """Read a config file that has a `[sweep]` table."""
    path = Path(path)
    with reading_toml(path) as values:
        if "sweep" not in values:
            raise UserError("it has no [sweep] table.")
        options = convert(values.pop("sweep"), SweepConfig, "sweep")
        if not isinstance(options.values, Mapping) or not (axes := dict(_axes(options.values))):
            raise UserError("[sweep.values] needs a key to vary.")
        check_keys(axes)
        if "seed" in axes:
            raise UserError("give seeds as sweep.seeds, so that their scores are averaged.")
        options = dataclasses.replace(options, values=axes)
        base = from_toml(values, path)
        if any(key.startswith(SHAPING) and key != "model.dropout" for key in axes):
            base = override(base, {"init": base.init})  # or only some trials would get a parent
        return Sweep(base, options, path)


def _axes(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `train.steps` as a table within a table."""
    for name, value in table.items():
        key = prefix + name
        if isinstance(value, Mapping) and "." not in key:
            yield from _axes(value, f"{key}.")
        elif isinstance(value, Mapping):
            interval = convert(value, Interval, f"sweep.values.{key}")
            if not (0 if interval.log else -math.inf) < interval.low < interval.high < math.inf:
                raise UserError(f"sweep.values.{key} needs low < high, and with log, 0 < low.")
            yield key, interval
        elif isinstance(value, list) and value:
            yield key, value
        else:
            raise UserError(f"sweep.values.{key} must be a list, or {{ low = ..., high = ... }}.")
