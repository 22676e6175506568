import json
import subprocess
import sys

import pytest

from uvmt_jax.data import phrasebook
from uvmt_jax.data.splits import HeldOut
from uvmt_jax.translation.evaluation import Example, compare, evaluate, examples, score


def test_scores_equal_the_sacrebleu_commands(translator, tmp_path):
    pairs = phrasebook.rows(["es", "en"])[::100]
    rows = [(es, en.replace("not", "never"), en.replace("the", "that")) for es, en in pairs]
    sources, first, second = zip(*rows, strict=True)
    files = {"first": first, "second": second, "out": translator.translate(sources, "es", "en")}
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    command = [sys.executable, "-m", "sacrebleu", "first", "second", "-i", "out", "-w", "6"]
    bleu, chrf = json.loads(subprocess.check_output([*command, "-m", "bleu", "chrf"], cwd=tmp_path))

    scores = evaluate(translator, examples([HeldOut(("es", "en", "en"), rows)], [("es", "en")]))[
        "es-en"
    ]
    assert 0 < scores["bleu"] < 100
    assert (scores["bleu"], scores["chrf"]) == pytest.approx((bleu["score"], chrf["score"]))
    assert scores["bleu_signature"] == bleu["signature"]
    assert scores["chrf_signature"] == chrf["signature"]
    short = sum(len(source.split()) <= 5 for source in sources)
    counts = {band: s["sentences"] for band, s in scores["by_length"].items()}
    assert counts == {"1-5": short, "6-10": len(rows) - short}


def test_a_missing_reference_is_not_an_empty_one():
    long = "one two three four five six seven eight nine ten"
    cases = [Example("", [long]), Example("", [long, long])]
    assert score(["one two three four", long], cases, "en")["bleu"] < 70  # the brevity penalty


def test_chinese_is_scored_by_its_characters():
    scores = score(["我们今天去学校"], [Example("", ["我们今天去学校吧"])], "zh-Hans")
    assert "tok:zh" in scores["bleu_signature"]
    assert scores["bleu"] > 80


def test_the_paired_bootstrap_tells_a_gain_from_luck():
    cases = [Example("", [f"The number {n} is in this sentence."]) for n in range(40)]
    right = [case.references[0] for case in cases]
    wrong = ["Nothing of the kind." for _ in cases]
    gain, luck, same = (
        compare(right, baseline, cases, "en")
        for baseline in (right[:20] + wrong[20:], right[:39] + wrong[39:], right)
    )
    assert gain["bleu_p_value"] < 0.01 < 0.05 < luck["bleu_p_value"] < same["chrf_p_value"] == 1
    assert gain["bleu"] == pytest.approx(score(right[:20] + wrong[20:], cases, "en")["bleu"])
