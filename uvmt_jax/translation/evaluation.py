"""BLEU and chrF by sacreBLEU, for each direction and by sentence length."""

import bisect
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
lazy from sacrebleu.significance import PairedTest

from uvmt_jax.data.splits import HeldOut, sentence_hashes, shares_sentence
from uvmt_jax.languages import Direction
from uvmt_jax.translation.translator import Translator

Scores = dict[str, Any]
RESAMPLES = 1000
LENGTHS = {"1-5": 5, "6-10": 10, "11-20": 20, "21+": float("inf")}  # words of the source
# sacreBLEU picks a tokeniser for the exact codes zh, ja and ko only, and the last two need extras.
UNSPACED = {
    **dict.fromkeys(("zh", "zho", "cmn", "yue"), "zh"),
    **dict.fromkeys(("ja", "jpn", "th", "tha", "km", "lo", "my"), "char"),
}


class Example(NamedTuple):
    source: str
    references: list[str]


Cases = dict[Direction, list[Example]]


def examples(sets: Sequence[HeldOut], directions: Collection[Direction]) -> Cases:
    """The held-out sentences of each direction that has any."""
    found: Cases = {}
    for (source, target), (languages, rows) in itertools.product(directions, sets):
        if source in languages and target in languages:
            columns = [i for i, language in enumerate(languages) if language == target]
            first = languages.index(source)
            found.setdefault(Direction(source, target), []).extend(
                Example(row[first], [row[i] for i in columns if row[i]]) for row in rows
            )
    return found


def evaluate(
    translator: Translator,
    found: Cases,
    beam: int | None = None,
    by_length: bool = True,
    pivot: str | None = None,
    baseline: Translator | None = None,
) -> dict[str, Scores]:
    """Translate and score each direction, and compare the scores with a `baseline`'s."""
    results = {}
    for direction, cases in found.items():
        sources = [case.source for case in cases]
        outputs = translator.translate(sources, *direction, beam=beam, pivot=pivot)
        bands = _by_length(cases, direction.source) if by_length else None
        results[str(direction)] = scores = score(outputs, cases, direction.target, bands)
        scores["route"] = translator.route(*direction, pivot)
        hashes = sentence_hashes(s for case in cases for s in (case.source, case.references[0]))
        if translator.description.config.init:
            unseen = shares_sentence(hashes.reshape(-1, 2), translator.description.unseen)
            scores["not_held_out_from_parent"] = int((~unseen).sum())
        if baseline:
            theirs = baseline.translate(sources, *direction, beam=beam, pivot=pivot)
            scores["baseline"] = compare(outputs, theirs, cases, direction.target)
            held = [np.isin(hashes[::2], t.description.held_out) for t in (translator, baseline)]
            scores["not_held_out_from_baseline"] = int((held[0] & ~held[1]).sum())
    return results


def compare(
    outputs: Sequence[str], baseline: Sequence[str], cases: Sequence[Example], language: str
) -> Scores:
    """The baseline's scores, and each difference's p-value by paired bootstrap (Koehn 2004)."""
    metrics, systems = _metrics(language), [("baseline", baseline), ("model", outputs)]
    results: Any = PairedTest(systems, metrics, _streams(cases), "bs", RESAMPLES)()[1]  # type: ignore[arg-type]
    comparison: Scores = {}
    for name, (theirs, ours) in zip(metrics, list(results.values())[1:], strict=True):
        # sacreBLEU would call two equal scores significantly different.
        p_value = 1.0 if ours.score == theirs.score else float(ours.p_value)
        comparison |= {name: float(theirs.score), f"{name}_p_value": p_value}
    return comparison


def score(
    outputs: Sequence[str],
    cases: Sequence[Example],
    language: str,
    bands: Mapping[str, Sequence[int]] | None = None,
) -> Scores:
    """Cased corpus scores of detokenised text, and of the cases in each of the `bands`.

    >>> case = Example("Esta es mi vida.", ["It is my life.", "This is my life."])
    >>> round(score(["This is my life."], [case], "en")["bleu"])
    100
    """
    streams, metrics = _streams(cases), _metrics(language)
    # The two halves of sacreBLEU's `corpus_score`, so that each sentence is compared only once.
    counts = {name: m._extract_corpus_statistics(outputs, streams) for name, m in metrics.items()}

    def of(chosen: Sequence[int]) -> Scores:
        scores = {
            name: metric._aggregate_and_compute([counts[name][i] for i in chosen]).score
            for name, metric in metrics.items()
        }
        return {**scores, "sentences": len(chosen)}

    scores = of(range(len(cases)))
    scores |= {f"{name}_signature": str(metric.get_signature()) for name, metric in metrics.items()}
    return scores | {"by_length": {name: of(bands[name]) for name in bands}} if bands else scores


def _by_length(cases: Sequence[Example], language: str) -> dict[str, list[int]]:
    unspaced = language.split("-")[0] in UNSPACED
    lengths = [len(case.source if unspaced else case.source.split()) for case in cases]
    bands = [bisect.bisect_left(list(LENGTHS.values()), length) for length in lengths]
    found = {name: [i for i, b in enumerate(bands) if b == n] for n, name in enumerate(LENGTHS)}
    return {name: chosen for name, chosen in found.items() if chosen}


def _metrics(language: str) -> dict[str, Any]:
    tokenizer = UNSPACED.get(language.split("-")[0], "13a")
    return {"bleu": BLEU(tokenize=tokenizer, force=True), "chrf": CHRF()}


def _streams(cases: Sequence[Example]) -> Any:
    """sacreBLEU takes one stream for each reference, with None where a sentence has fewer."""
    return list(itertools.zip_longest(*(case.references for case in cases)))
