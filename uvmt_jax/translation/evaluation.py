"""BLEU and chrF by sacreBLEU, for each direction and by sentence length."""

import bisect
import itertools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from uvmt_jax.data.splits import HeldOut, sentence_hashes
from uvmt_jax.languages import Direction
from uvmt_jax.translation.translator import Translator

Scores = dict[str, Any]
LENGTHS = {"1-5": 5, "6-10": 10, "11-20": 20, "21+": float("inf")}  # words of the source
# sacreBLEU picks a tokeniser for the exact codes zh, ja and ko only, and the last two need extras.
UNSPACED = {
    **dict.fromkeys(("zh", "zho", "cmn", "yue"), "zh"),
    **dict.fromkeys(("ja", "jpn", "th", "tha", "km", "lo", "my"), "char"),
}


class Example(NamedTuple):
    source: str
    references: list[str]


def examples(
    sets: Sequence[HeldOut], directions: Collection[Direction]
) -> dict[Direction, list[Example]]:
    """The held-out sentences of each direction that has any."""
    found: dict[Direction, list[Example]] = {}
    for (source, target), (languages, rows) in itertools.product(directions, sets):
        if source in languages and target in languages:
            columns = [i for i, language in enumerate(languages) if language == target]
            found.setdefault(Direction(source, target), []).extend(
                Example(row[languages.index(source)], [row[i] for i in columns if row[i]])
                for row in rows
            )
    return found


def evaluate(
    translator: Translator, sets: Sequence[HeldOut], beam: int | None = None, by_length: bool = True
) -> dict[str, Scores]:
    """Translate and score every direction that both the model and `sets` have."""
    results = {}
    for direction, cases in examples(sets, translator.directions).items():
        outputs = translator.translate([case.source for case in cases], *direction, beam=beam)
        results[str(direction)] = scores = score(outputs, cases, direction.target)
        if translator.description.config.init:
            hashes = sentence_hashes(case.source for case in cases)
            unseen = np.isin(hashes, translator.description.unseen)
            scores["not_held_out_from_parent"] = int((~unseen).sum())
        if by_length:
            scores["by_length"] = _score_by_length(outputs, cases, direction)
    return results


def score(outputs: Sequence[str], cases: Sequence[Example], language: str) -> Scores:
    """Cased corpus scores of detokenised text.

    >>> case = Example("Esta es mi vida.", ["It is my life.", "This is my life."])
    >>> round(score(["This is my life."], [case], "en")["bleu"])
    100
    """
    # sacreBLEU takes one stream for each reference, with None where a sentence has fewer.
    streams: Any = list(itertools.zip_longest(*(case.references for case in cases)))
    bleu, chrf = BLEU(tokenize=UNSPACED.get(language.split("-")[0], "13a"), force=True), CHRF()
    return {
        "bleu": bleu.corpus_score(outputs, streams).score,
        "chrf": chrf.corpus_score(outputs, streams).score,
        "sentences": len(outputs),
        "bleu_signature": str(bleu.get_signature()),
        "chrf_signature": str(chrf.get_signature()),
    }


def _score_by_length(
    outputs: Sequence[str], cases: Sequence[Example], direction: Direction
) -> dict[str, Scores]:
    unspaced = direction.source.split("-")[0] in UNSPACED
    lengths = [len(case.source if unspaced else case.source.split()) for case in cases]
    bands = [bisect.bisect_left(list(LENGTHS.values()), length) for length in lengths]
    results = {}
    for band, name in enumerate(LENGTHS):
        if chosen := [i for i, found in enumerate(bands) if found == band]:
            scores = score(
                [outputs[i] for i in chosen], [cases[i] for i in chosen], direction.target
            )
            results[name] = {key: scores[key] for key in ("bleu", "chrf", "sentences")}
    return results
