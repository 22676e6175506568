"""`uvmt evaluate`."""

import json
from collections.abc import Mapping

from uvmt_jax.cli.flags import Arguments
from uvmt_jax.cli.settings import corpora, refuse_unused
from uvmt_jax.data.prepare import read_held_out
from uvmt_jax.data.readers import locate
from uvmt_jax.errors import UserError
from uvmt_jax.languages import check_known
from uvmt_jax.runs.folder import load_test_split
from uvmt_jax.storage.places import place_of
from uvmt_jax.translation.evaluation import Scores, evaluate
from uvmt_jax.translation.translator import Translator


def main(arguments: Arguments) -> None:
    given = arguments.flags
    refuse_unused(arguments, bool(given.data))
    translator = Translator.load(given.model)
    if given.data:
        named = corpora(given.data, arguments, ())
        sets = [read_held_out(locate(corpus, translator.languages)) for corpus in named]
        for held_out in sets:
            check_known(held_out.languages, translator.languages)
    elif not (sets := load_test_split(place_of(given.model))):
        raise UserError(f"{given.model} holds no test data. Give --data and --languages.")
    results = evaluate(translator, sets, given.beam)
    if not results:
        trained = ", ".join(map(str, translator.directions))
        raise UserError(f"The data has none of the model's directions: {trained}.")
    print(json.dumps(results) if given.format == "json" else score_table(results))


def score_table(results: Mapping[str, Scores]) -> str:
    lines = [f"{'direction':<16}{'source words':<14}{'sentences':>9}{'BLEU':>7}{'chrF':>7}"]
    for direction, scores in results.items():
        for words, s in {"all": scores, **scores["by_length"]}.items():
            name = direction if words == "all" else ""
            lines.append(
                f"{name:<16}{words:<14}{s['sentences']:>9,}{s['bleu']:>7.1f}{s['chrf']:>7.1f}"
            )
    lines += [
        f"{direction}: {count:,} sentences were not held out from the model that this one began as."
        for direction, scores in results.items()
        if (count := scores.get("not_held_out_from_parent"))
    ]
    for label, key in (("BLEU", "bleu_signature"), ("chrF", "chrf_signature")):
        lines += dict.fromkeys(f"{label}: {scores[key]}" for scores in results.values())
    return "\n".join(lines)
