"""Which rows of a training corpus are dropped, and why."""

import enum
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import DataConfig
from uvmt_jax.data.texts import CHUNK, Text
from uvmt_jax.errors import UserError

Fates = NDArray[np.uint8]  # one for each row
SLACK = 12  # bytes added to both lengths: a short sentence may well be thrice its translation


class Fate(enum.IntEnum):
    KEPT = 0
    EMPTY = enum.auto()
    DUPLICATE = enum.auto()
    RATIO = enum.auto()
    TOO_LONG = enum.auto()
    HELD_OUT = enum.auto()

    def explain(self, config: DataConfig) -> str:
        return {
            Fate.EMPTY: "a side is empty",
            Fate.DUPLICATE: "a duplicate of an earlier row (data.deduplicate)",
            Fate.RATIO: f"lengths out of proportion (data.max_ratio = {config.max_ratio:g})",
            Fate.TOO_LONG: f"longer than data.max_length = {config.max_length} tokens",
            Fate.HELD_OUT: "held out, or sharing a sentence with held-out data",
        }[self]


def clean(text: Text, config: DataConfig) -> Fates:
    """The fates that the text alone decides."""
    fates = np.zeros(len(text.lines), np.uint8)
    for column in text.columns.values():
        fates[column.lengths == 0] = Fate.EMPTY
    if config.deduplicate:
        fates[_duplicates(text, rows_kept(fates))] = Fate.DUPLICATE
    if config.max_ratio and not fates.all():
        fates[_out_of_proportion(text, rows_kept(fates), config.max_ratio)] = Fate.RATIO
    refuse_most(text, fates, config)
    return fates


def rows_kept(fates: Fates) -> NDArray[np.intp]:
    return np.flatnonzero(fates == Fate.KEPT)


def refuse_most(text: Text, fates: Fates, config: DataConfig) -> None:
    """Losing most of a file means that it was misread, or that a setting does not suit it."""
    counts = np.bincount(fates, minlength=len(Fate))
    faults = [fate for fate in Fate if counts[fate] and fate not in (Fate.KEPT, Fate.HELD_OUT)]
    if counts[faults].sum() > len(fates) / 2:
        reasons = "; ".join(
            f"{counts[fate]:,} (from line {text.lines[np.argmax(fates == fate)]}): "
            + fate.explain(config)
            for fate in faults
        )
        raise UserError(
            f"{text.corpus.name}: most of its {len(fates):,} rows would be dropped.\n{reasons}."
        )
    if not counts[Fate.KEPT]:
        raise UserError(f"{text.corpus.name}: every row shares a sentence with held-out data.")


def dropped_rows(text: Text, fates: Fates) -> Iterator[dict[str, Any]]:
    dropped = np.flatnonzero(fates)
    for start in range(0, len(dropped), CHUNK):
        rows = dropped[start : start + CHUNK]
        for row, sentences in zip(rows, text.rows(rows), strict=True):
            yield {
                "file": text.corpus.name,
                "line": int(text.lines[row]),
                "reason": Fate(fates[row]).name.lower(),
                "text": dict(zip(text.columns, sentences, strict=True)),
            }


def _duplicates(text: Text, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    _, first = np.unique(text.exact[rows], return_index=True)
    return np.delete(rows, first)


def _out_of_proportion(text: Text, rows: NDArray[np.intp], most: float) -> NDArray[np.intp]:
    """Against the corpus's own median, as one script may take three times another's bytes."""
    first, *others = text.columns.values()
    lengths, absurd = first.lengths[rows].astype(np.float32), np.zeros(len(rows), bool)
    for column in others:
        theirs = column.lengths[rows].astype(np.float32)
        usual = np.sqrt(np.median(theirs / lengths))  # both sides are scaled to meet halfway
        ratio = (theirs / usual + SLACK) / (lengths * usual + SLACK)
        absurd |= (ratio > most) | (ratio < 1 / most)
    return rows[absurd]
