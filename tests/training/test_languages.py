"""More languages than a corpus pairs: adding one, pivots, and back-translation."""

import dataclasses
import json

import pytest
import sacrebleu

from tests.tiny import assert_identical, corpus_of, take_steps, tiny_config, write_table
from uvmt_jax import Translator, UserError, train
from uvmt_jax.config import PHRASEBOOK, Corpus
from uvmt_jax.data import phrasebook
from uvmt_jax.main import run
from uvmt_jax.objectives import Objective
from uvmt_jax.runs.model import load_config_json, load_model
from uvmt_jax.training.plan import open_plan
from uvmt_jax.training.results import validation_cases
from uvmt_jax.training.run import open_run

ENGLISH, SPANISH, FRENCH = zip(*phrasebook.rows(["en", "es", "fr"])[::60], strict=True)


def with_data(changes, **corpora):
    config = tiny_config(changes)
    return dataclasses.replace(config, data=dataclasses.replace(config.data, **corpora))


def adding_french(parent, folder, changes):
    french = (Corpus((PHRASEBOOK,), ("en", "fr")),)
    take_steps(
        with_data({"init": str(parent), "data.valid_size": 0, **changes}, train=french), folder
    )
    return Translator.load(folder)


def bleu(outputs, references):
    return sacrebleu.corpus_bleu(outputs, [references]).score


@pytest.fixture(scope="module")
def added(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("added")
    adding_french(trained, folder, {"train.steps": 150})
    return folder


def test_an_added_language_changes_no_old_translation(translator, added):
    child = Translator.load(added)
    for sentences, way in ((SPANISH, ("es", "en")), (ENGLISH, ("en", "es"))):
        assert child.nbest(sentences, *way, 1) == translator.nbest(sentences, *way, 1)
    assert bleu(child.translate(FRENCH, "fr", "en"), ENGLISH) > 70


def test_a_direction_without_data_goes_through_a_pivot(added, capsys):
    child = Translator.load(added)
    assert bleu(child.translate(FRENCH, "fr", "es"), SPANISH) > 60
    flags = [f"--model={added}", "--source=fr", "--target=es", "--format=json"]
    assert run(["translate", *flags, "Je vois la {thing}."]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["route"], result["text"].count("{thing}")) == (["fr", "en", "es"], 1)
    assert child.route("fr", "es", pivot="none") == ("fr", "es")


def test_more_data_for_an_added_language_keeps_the_others(added, tmp_path):
    rows = [("en-US", "fr-FR"), *phrasebook.rows(["en", "fr"])[:99]]
    more = (Corpus((str(write_table(tmp_path / "a.tsv", rows)),)),)
    with open_plan(with_data({"init": str(added)}, train=more), tmp_path / "run") as plan:
        assert (plan.description.frozen, plan.description.adapted) == (("en", "es"), ("fr",))
        assert len(plan.description.directions) == 4


def test_back_translation_teaches_the_direct_route(added, trained, tmp_path):
    changes = {"train.steps": 200, "train.directions": "all", "train.back_translation_after": 0.4}
    child = adding_french(trained, tmp_path, changes)
    assert child.route("fr", "es") == ("fr", "es")
    untaught = Translator.load(added).translate(FRENCH, "fr", "es", pivot="none")
    assert bleu(child.translate(FRENCH, "fr", "es"), SPANISH) > max(bleu(untaught, SPANISH), 50)


def monolingual(parent, folder):
    rows = phrasebook.rows(["en", "es"])[:300]
    texts = [
        write_table(folder / f"a.{c}", [r[i : i + 1] for r in rows])
        for i, c in enumerate(("en", "es"))
    ]
    changes = {"init": str(parent), "train.steps": 8, "train.log_every": 2, "checkpoint.every": 4}
    changes |= {"data.valid_size": 0, "data.test_size": 0}
    return with_data(changes, monolingual=tuple(Corpus((str(text),)) for text in texts))


def test_back_translation_resumes_exactly(trained, tmp_path):
    config = monolingual(trained, tmp_path)
    take_steps(config, tmp_path / "whole")
    take_steps(config, tmp_path / "parts", until=5)
    assert take_steps(config, tmp_path / "parts") == 4
    assert_identical(load_model(tmp_path / "parts")[1], load_model(tmp_path / "whole")[1])


def test_a_run_keeps_to_its_objective(tmp_path):
    class OneWay(Objective):
        def paired(self, batch, step):
            return [
                pairs._replace(target=pairs.target * (pairs.direction[1] == "en"))
                for pairs in batch
            ]

    config = tiny_config({"data.valid_size": 0, "data.test_size": 0})
    with open_run(config, tmp_path, OneWay()) as one_way:
        list(one_way.steps())
    assert 0 < one_way.progress.tokens < config.train.steps * config.train.batch_tokens
    with pytest.raises(UserError, match="needs its objective, OneWay"):
        train(load_config_json(tmp_path), tmp_path)


def test_validation_is_a_fixed_sample_however_many_directions(tmp_path):
    rows = [(*row, *row) for row in phrasebook.rows(["en", "es", "fr"])[:2400]]
    corpus = corpus_of(write_table(tmp_path / "a", rows), languages=tuple("abcdef"))
    config = with_data({"validation.sentences": 1000, "data.valid_size": 120}, train=(corpus,))
    with open_plan(config, tmp_path / "run") as plan:
        cases = validation_cases(plan, 1)
        assert (len(plan.description.directions), [*map(len, cases.values())]) == (30, [100] * 10)
        assert validation_cases(plan, 2) == cases
