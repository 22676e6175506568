"""Trials, what their workers report of them, and the rule that stops a weak one."""

import dataclasses
import functools
import statistics
from collections.abc import Sequence
from typing import Literal, NamedTuple

from uvmt_jax.config import Config
from uvmt_jax.config_file import anchored, override
from uvmt_jax.data.cache import digest
from uvmt_jax.data.prepare import locate_all
from uvmt_jax.errors import UserError
from uvmt_jax.runs.folder import CORPUS_KEYS, fixed_settings
from uvmt_jax.sweeps.space import Settings, Sweep
from uvmt_jax.training.parent import parent_languages

RIVALS = 2  # the fewest other trials whose median can stop one


class Trial(NamedTuple):
    name: str
    settings: Settings  # the same for all its seeds
    seed: int
    config: Config | UserError  # the error where its settings do not fit together


@dataclasses.dataclass
class Report:
    status: Literal["waiting", "running", "finished", "stopped", "failed"] = "waiting"
    # For each validation: the share of the run that was done, and the mean of each metric.
    curve: list[dict[str, float]] = dataclasses.field(default_factory=list)
    error: str = ""

    def best(self, metric: str, until: float = 1.0) -> float | None:
        return max((point[metric] for point in self.curve if point["done"] <= until), default=None)

    def reached(self, done: float) -> bool:
        return self.status == "finished" or any(point["done"] >= done for point in self.curve)


def groups_of(sweep: Sweep) -> list[list[Trial]]:
    """For each point of the sweep, a trial for each seed."""
    locate, defaults = functools.cache(locate_all), fixed_settings(Config())
    if not sweep.options.values.keys() & CORPUS_KEYS:
        locate(
            sweep.base.data, parent_languages(sweep.base)
        )  # a bad download is one error, and not one for each trial

    def trial(settings: Settings, seed: int) -> Trial:
        try:
            config = anchored(override(sweep.base, {**settings, "seed": seed}), sweep.file)
            config = dataclasses.replace(config, data=locate(config.data, parent_languages(config)))
        except UserError as error:
            return Trial(digest([repr(settings), seed])[:10], settings, seed, error)
        # Named by what it trains, so that an edited sweep reuses the trials that still apply.
        chosen = {k: v for k, v in fixed_settings(config).items() if v != defaults[k]}
        name = digest([chosen, config.train.steps, config.auto, sorted(settings.items())])[:10]
        return Trial(name, settings, seed, config)

    groups = [[trial(settings, seed) for seed in sweep.seeds] for settings in sweep.points()]
    errors = [first.config for first, *_ in groups if isinstance(first.config, UserError)]
    if len(errors) == len(groups):
        raise errors[0]
    return groups


def is_weak(report: Report, rivals: Sequence[Report], metric: str, warmup: float) -> bool:
    """The median rule: its best so far is below the median of the others' at the same stage.

    >>> trials = [Report("running", [{"done": 0.5, "bleu": bleu}]) for bleu in (10, 20, 30)]
    >>> is_weak(trials[0], trials[1:], "bleu", 0.3), is_weak(trials[0], trials[1:], "bleu", 0.6)
    (True, False)
    """
    done = report.curve[-1]["done"]
    found = [rival.best(metric, done) for rival in rivals if rival.reached(done)]
    scores = [score for score in found if score is not None]
    if not warmup <= done < 1 or len(scores) < RIVALS:
        return False
    return (report.best(metric) or 0) < statistics.median(scores)
