"""Scoring a run on all its hosts, and what it leaves behind at its end."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uvmt_jax.data.splits import HeldOut
from uvmt_jax.errors import UserError
from uvmt_jax.runs.folder import CURVES, HEAT_MAP, RESULTS
from uvmt_jax.runs.metrics import read_metrics
from uvmt_jax.runs.model import load_model, open_model
from uvmt_jax.storage.files import write_json
from uvmt_jax.training import hosts
from uvmt_jax.training.plan import Plan
from uvmt_jax.translation.batching import FEWEST_SHAPES
from uvmt_jax.translation.evaluation import Cases, Scores, examples
from uvmt_jax.translation.translator import Translator
lazy from uvmt_jax.runs.plots import plot_attention, plot_curves

FEWEST = 100  # validation sentences of a direction


class SharedTranslator(Translator):
    """Each host translates a share of the sentences, and all get every translation."""

    _shapes = FEWEST_SHAPES  # a run translates too little to repay more compilations

    def translate(self, sentences: Iterable[str], *more: Any, **keys: Any) -> list[str]:
        lines, count = list(sentences), hosts.count()
        shares = hosts.gather(super().translate(lines[hosts.index() :: count], *more, **keys))
        return [shares[i % count][i // count] for i in range(len(lines))]


def validation_cases(plan: Plan, step: int) -> Cases:
    """A fixed sample of `validation.sentences`, so that its cost does not grow with the languages.

    There is none before back-translation, as earlier weights must not be the best or end the run.
    """
    if plan.batches.awaits_back_translation(step):
        return {}
    most, sets = plan.description.config.validation.sentences, plan.data.valid
    taught = dict.fromkeys(direction for stream in plan.streams for direction in stream.directions)

    def some(items: list[Any], count: int) -> list[Any]:
        chosen = np.random.default_rng(0).permutation(len(items))[:count]
        return [items[index] for index in np.sort(chosen)]

    scored = [d for d in taught if any(set(d) <= set(held.languages) for held in sets)]
    found = examples(sets, some(scored, max(most // FEWEST, 1)))
    return {direction: some(cases, most // len(found)) for direction, cases in found.items()}


def best_translator(plan: Plan) -> Translator:
    with hosts.together():
        stored = load_model(plan.workspace.path) if plan.workspace else open_model(str(plan.place))
    return SharedTranslator(*stored)


def write_results(
    folder: Path, results: Mapping[str, Scores], translator: Translator, valid: Sequence[HeldOut]
) -> None:
    plot_curves(read_metrics(folder), folder / CURVES)
    if found := examples(valid, translator.description.lengths):
        direction, cases = next(iter(found.items()))
        typical = sorted((case.source for case in cases), key=len)[len(cases) // 2]
        with contextlib.suppress(UserError):  # not every sentence makes a heat map
            plot_attention(*translator.align(typical, *direction), folder / HEAT_MAP)
    write_json(folder / RESULTS, results)
