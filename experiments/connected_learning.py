"""Connected learning (section 10 of the paper), as it is described and with two repairs.

    python experiments/connected_learning.py

A step takes three passes in a Z: x to y, y to x, and x to y again. Each pass adds the last hidden
output of the one before to its decoder's first state. `docs/experiments.md` has the findings.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import jax.numpy as jnp
from jaxtyping import Array

import uvmt_jax
from uvmt_jax.objectives import (
    Dropout,
    Objective,
    Pairs,
    Rows,
    Settings,
    Task,
    UniversalVector,
    summed_loss,
)


def connected_losses(
    model: UniversalVector, tasks: Sequence[Task], settings: Settings, cut: float
) -> list[Array]:
    """The share `cut` of the rows of each pass get nothing from the pass before."""
    losses, before = [], None
    for task in tasks:
        rows, dropout = Rows(task.target_tokens.T), Dropout(settings.dropout, task.seeds)
        source = model.encode(
            task.source, task.target, task.source_tokens.T, rows.sentence, dropout
        )
        if before is not None:
            their_rows, outputs = before
            picks = their_rows.visible_from(rows.sentence) & their_rows.is_last.T[:, None]
            carried = jnp.einsum("btu,ubd->btd", picks.astype(float), outputs)
            is_kept = (task.seeds % 100 >= 100 * cut)[:, None, None]
            source = source._replace(summary=source.summary + jnp.where(is_kept, carried, 0))
        state = model.empty_state(len(task.seeds))
        outputs = model.decode(task.target, rows.previous, state, source, dropout).outputs
        losses.append(summed_loss(model, task, outputs, settings))
        before = rows, outputs
    return losses


class Connected(Objective):
    def paired(self, batch: Sequence[Pairs], step: int) -> Sequence[Pairs]:
        there, back = batch
        return [there, back, there]

    @staticmethod
    def losses(model: UniversalVector, tasks: Sequence[Task], settings: Settings) -> list[Array]:
        return connected_losses(model, tasks, settings, cut=0)


class Alternating(Connected):
    """Each direction opens every other Z, and so is learned without a carried state too."""

    def paired(self, batch: Sequence[Pairs], step: int) -> Sequence[Pairs]:
        return super().paired(batch[::-1] if step % 2 else batch, step)


class Cut(Alternating):
    """And half of the rows lose the carried state, so that the model cannot count on it."""

    @staticmethod
    def losses(model: UniversalVector, tasks: Sequence[Task], settings: Settings) -> list[Array]:
        return connected_losses(model, tasks, settings, cut=0.5)


class Unconnected(Connected):
    """The control: the same three passes, each on its own."""

    losses = staticmethod(Objective.losses)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Compare forms of connected learning.")
    parser.add_argument("--workdir", type=Path, default="runs/connected")
    workdir = parser.parse_args().workdir
    uvmt_jax.tune_process()
    config = uvmt_jax.load_config(Path(__file__).with_name("connected.toml"))
    for objective in (Unconnected(), Connected(), Alternating(), Cut()):
        name = type(objective).__name__
        uvmt_jax.train(config, workdir / name, objective)
        lines = (workdir / name / "metrics.jsonl").read_text().splitlines()
        training, validation = map(json.loads, lines[-2:])
        scores = ", ".join(f"{d} {s['bleu']:.1f}" for d, s in validation["validation"].items())
        print(f"{name}: training loss {training['loss']:.2f}; validation BLEU {scores}", flush=True)
