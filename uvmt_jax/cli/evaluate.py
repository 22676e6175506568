"""`uvmt evaluate`."""

import functools
import json
from collections.abc import Iterator, Mapping

from uvmt_jax.cli.flags import Arguments
from uvmt_jax.cli.settings import corpora, refuse_unused
from uvmt_jax.data.prepare import read_held_out
from uvmt_jax.data.readers import locate
from uvmt_jax.errors import UserError
from uvmt_jax.languages import Direction, check_known, routes_from
from uvmt_jax.runs.folder import load_test_split
from uvmt_jax.runs.model import model_place
from uvmt_jax.translation.evaluation import Scores, evaluate, examples
from uvmt_jax.translation.translator import Translator


def main(arguments: Arguments) -> None:
    given = arguments.flags
    refuse_unused(arguments, bool(given.data))
    translator = Translator.load(given.model, store_programs=True)
    if given.data:
        named = corpora(given.data, arguments, ())
        sets = [read_held_out(locate(corpus, translator.languages)) for corpus in named]
        for held_out in sets:
            check_known(held_out.languages, translator.languages)
    elif not (sets := load_test_split(model_place(given.model))):
        raise UserError(f"{given.model} holds no test data. Give --data and --languages.")
    baseline = Translator.load(given.baseline, store_programs=True) if given.baseline else None
    directions = [d for d in _reachable(translator) if not baseline or d in _reachable(baseline)]
    cases = examples(sets, directions)
    results = evaluate(translator, cases, given.beam, pivot=given.pivot, baseline=baseline)
    if not results:
        trained = ", ".join(map(str, translator.directions))
        raise UserError(f"The data has none of the directions that can be scored: {trained}.")
    print(json.dumps(results) if given.format == "json" else score_table(results))


@functools.cache
def _reachable(translator: Translator) -> dict[Direction, None]:
    """Those that it has learned, and then those that need a pivot."""
    learned = translator.directions
    others = (Direction(s, t) for s in translator.languages for t in routes_from(s, learned))
    return dict.fromkeys([*learned, *others])


def score_table(results: Mapping[str, Scores]) -> str:
    lines = [f"{'direction':<16}{'source words':<14}{'sentences':>9}{'BLEU':>7}{'chrF':>7}"]
    for direction, scores in results.items():
        for words, s in {"all": scores, **scores["by_length"]}.items():
            name = direction if words == "all" else ""
            lines.append(
                f"{name:<16}{words:<14}{s['sentences']:>9,}{s['bleu']:>7.1f}{s['chrf']:>7.1f}"
            )
    lines += [f"{name}: {note}." for name, scores in results.items() for note in _notes(scores)]
    for label, key in (("BLEU", "bleu_signature"), ("chrF", "chrf_signature")):
        lines += dict.fromkeys(f"{label}: {scores[key]}" for scores in results.values())
    return "\n".join(lines)


def _notes(scores: Scores) -> Iterator[str]:
    if pivots := scores["route"][1:-1]:
        yield f"through {', '.join(pivots)}"
    if count := scores.get("not_held_out_from_parent"):
        yield f"{count:,} sentences were not held out from the model that this one began as"
    if count := scores.get("not_held_out_from_baseline"):
        yield f"{count:,} sentences were held out from this model, and not from the baseline"
    if baseline := scores.get("baseline"):
        yield "against the baseline, " + " and ".join(
            f"{label} {scores[key] - baseline[key]:+.1f} (p = {baseline[f'{key}_p_value']:.3f})"
            for label, key in (("BLEU", "bleu"), ("chrF", "chrf"))
        )
