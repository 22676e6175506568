"""`uvmt prepare`."""

import textwrap
from collections.abc import Iterator

import numpy as np

from uvmt_jax.cli.flags import Arguments
from uvmt_jax.cli.settings import run_settings
from uvmt_jax.config import PHRASEBOOK, Config
from uvmt_jax.config_file import settings_of
from uvmt_jax.data.cleaning import Fate
from uvmt_jax.data.prepare import Prepared
from uvmt_jax.runs.folder import DROPPED
from uvmt_jax.training.plan import Plan, open_plan


def main(arguments: Arguments) -> None:
    with open_plan(*run_settings(arguments)) as plan:
        print("\n".join(describe(plan)))
        print(f"The dropped rows are in {plan.place / DROPPED}, with their line numbers.")


def describe(plan: Plan) -> Iterator[str]:
    yield from _data(plan.data)
    yield from _picks(plan.description.config)


def _picks(config: Config) -> Iterator[str]:
    settings = settings_of(config)
    if picks := [f"{key}={settings[key]}" for key in config.auto if settings[key] != ""]:
        line = f"Picked for this data (to set one, add --config.KEY=VALUE): {', '.join(picks)}"
        yield textwrap.fill(line, 100, subsequent_indent="  ")
    if config.picked_builtin:
        yield "It starts from the bundled model, whose data is CC BY 2.0."
        yield "To start from nothing, give --init=none and a new --workdir."


def _data(data: Prepared) -> Iterator[str]:
    """What was read, skipped and split, with samples that show a column in the wrong language."""
    for text, _, fates, rows, _ in (*data.train, *data.monolingual):
        label = text.corpus.name + " (synthetic)" * (text.corpus.path == (PHRASEBOOK,))
        yield f"{label}: read {len(fates):,} rows"
        for fate in list(Fate)[1:]:
            yield f"  {np.count_nonzero(fates == fate):>9,} dropped: {fate.explain(data.config)}"
        yield f"  {len(rows):>9,} to train on, such as"
        for row in text.rows(rows[np.unique(np.arange(1, 4) * len(rows) // 4)]):
            yield ""
            yield from (f"    {code}: {s}" for code, s in zip(text.columns, row, strict=True))
        yield ""
    valid, test = (sum(len(held.rows) for held in sets) for sets in (data.valid, data.test))
    yield f"Held out: {valid:,} rows for validation, {test:,} for the test"
    yield "Vocabularies: " + ", ".join(f"{c} {len(v):,}" for c, v in data.vocabularies.items())
