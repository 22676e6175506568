"""Training curves and attention heat maps, after Figures 2 and 3 of the paper."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from uvmt_jax.errors import UserError
from uvmt_jax.runs.metrics import Record
from uvmt_jax.storage.files import replacing
from uvmt_jax.text.vocabulary import WORD_START

FORMATS = ("png", "svg", "pdf")
MOST_GROUPS = 40


def plot_curves(records: Sequence[Record], output: Path) -> None:
    training = [record for record in records if "loss" in record]
    validation = [record for record in records if "validation" in record]
    figure = Figure(figsize=(10 if validation else 5.5, 3.8), layout="constrained")
    loss, *others = figure.subplots(1, 1 + bool(validation), squeeze=False, sharex=True)[0]
    steps, values = ([record[key] for record in training] for key in ("step", "loss"))
    loss.plot(steps, values, marker="." if len(steps) < 20 else None)
    loss.set(title="Training loss", ylabel="cross-entropy per token")
    for bleu in others:
        for index, direction in enumerate(validation[0]["validation"]):
            steps = [record["step"] for record in validation]
            values = [record["validation"][direction]["bleu"] for record in validation]
            bleu.plot(steps, values, marker="os^"[index // 10 % 3], markersize=4, label=direction)
        bleu.set(title="Validation BLEU", ylabel="BLEU")
        bleu.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for axes in (loss, *others):
        axes.set_xlabel("step")
        axes.xaxis.set_major_locator(MaxNLocator(nbins=7, integer=True))
        axes.grid(alpha=0.3)
    _save(figure, output)


def plot_attention(
    source: Sequence[str], target: Sequence[str], weights: NDArray[np.float32], output: Path
) -> None:
    """Source pieces along the top, and the translation's down the side."""
    size = (min(2.4 + 0.42 * len(source), 30), min(1.4 + 0.42 * len(target), 30))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(weights, vmin=0, vmax=1), shrink=0.8, label="attention")
    axes.xaxis.tick_top()
    # Without parse_math, text between two dollar signs would be read as a formula.
    slanted: dict[str, Any] = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(source)), _labels(source), parse_math=False, **slanted)
    axes.set_yticks(range(len(target)), _labels(target), parse_math=False)
    _save(figure, output)


def plot_sweep(
    groups: Sequence[tuple[Mapping[str, Any], float, float, str]],
    curves: Sequence[Sequence[Sequence[tuple[float, float]]]],
    metric: str,
    output: Path,
) -> None:
    """The best groups' settings, mean, deviation and status, beside each of their seeds' curves."""
    groups = groups[:MOST_GROUPS]
    figure = Figure(figsize=(12, max(3.8, 1 + 0.3 * len(groups))), layout="constrained")
    ranking, progress = figure.subplots(1, 2)
    for index, ((_, mean, deviation, status), seeds) in enumerate(
        zip(groups, curves, strict=False)
    ):
        fill = f"C{index}" if status == "finished" else "white"
        ranking.errorbar(mean, index, xerr=deviation, fmt=f"C{index % 10}o", markerfacecolor=fill)
        for curve in filter(None, seeds):
            progress.plot(*zip(*curve, strict=True), f"C{index % 10}.-")
    labels = [", ".join(str(value)[:30] for value in settings.values()) for settings, *_ in groups]
    ranking.set_yticks(range(len(groups)), labels, parse_math=False)
    ranking.set_title(", ".join(groups[0][0]), wrap=True)
    ranking.set_ylim(len(groups) - 0.5, -0.5)
    ranking.set_xlabel(f"best validation {metric} (hollow: not trained to the end)")
    progress.set(xlim=(0, 1.05), xlabel="share of the run", ylabel=f"validation {metric}")
    for axes in (ranking, progress):
        axes.grid(alpha=0.3)
    _save(figure, output)


def _labels(pieces: Sequence[str]) -> list[str]:
    """A dot marks a piece that continues a word."""
    return [f"·{piece}" if piece[0].isalnum() else piece.lstrip(WORD_START) for piece in pieces]


def _save(figure: Figure, output: Path) -> None:
    kind = output.suffix.lower().lstrip(".")
    if kind not in FORMATS:
        raise UserError(f"{output}: a plot's name must end in {', '.join(FORMATS)}.")
    with replacing(output) as file:
        figure.savefig(file, format=kind, dpi=120, bbox_inches="tight")
