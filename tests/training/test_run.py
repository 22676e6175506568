import contextlib
import dataclasses
import json
import shutil

import pytest

from tests.tiny import assert_identical, corpus_of, tiny_config, write_table
from uvmt_jax import UserError, train
from uvmt_jax.data import phrasebook
from uvmt_jax.runs.metrics import read_metrics
from uvmt_jax.runs.model import load_config_json, load_model
from uvmt_jax.training import run as run_module
from uvmt_jax.training.plan import open_plan


def take_steps(config, folder, until=None):
    """Train without the final scores and plots, and return the step that it began from."""
    with open_plan(config, folder) as plan, contextlib.closing(run_module.Run(plan)) as run:
        first = run.progress.step
        for _ in run.steps():
            if run.progress.step == until:
                break
    return first


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def damage(checkpoint):
    for path in contents(checkpoint / "state"):
        path.write_bytes(b"")


def test_the_phrasebook_is_learned_both_ways(trained):
    results = json.loads((trained / "results.json").read_text())
    assert results.keys() == {"en-es", "es-en"}
    assert min(scores["bleu"] for scores in results.values()) > 90
    for plot in ("curves.png", "attention.png"):
        assert (trained / plot).read_bytes().startswith(b"\x89PNG")


def test_early_stopping_keeps_the_best_weights_across_a_resume(tmp_path, monkeypatch):
    bleus, seen = iter([1, 9, 3, 3, 2, 99]), []

    def scripted(translator, *_, **__):
        seen.append(translator.nbest(["Veo la casa."], "es", "en", 1, 1))
        return {"es-en": {"bleu": next(bleus), "chrf": 0}}

    monkeypatch.setattr(run_module, "evaluate", scripted)
    config = tiny_config({"validation.every": 2, "validation.patience": 3, "checkpoint.every": 3})
    take_steps(config, tmp_path, until=7)
    assert take_steps(config, tmp_path) == 6
    assert [r["step"] for r in read_metrics(tmp_path) if "bleu" in r] == [2, 4, 6, 8, 10]
    best = run_module.Translator(*load_model(tmp_path)).nbest(["Veo la casa."], "es", "en", 1, 1)
    assert best == seen[1] != seen[-1]


def test_a_damaged_checkpoint_is_passed_over_aloud(trained, run_copy, caplog):
    damage(run_copy / "checkpoints" / "500")
    assert take_steps(load_config_json(run_copy), run_copy) == 250
    assert "step 500 is damaged" in caplog.text
    assert_identical(load_model(run_copy)[1], load_model(trained)[1])


def test_a_run_never_starts_again_in_silence(run_copy):
    for checkpoint in (run_copy / "checkpoints").iterdir():
        damage(checkpoint)
    before = contents(run_copy)
    with pytest.raises(UserError, match="No checkpoint"):
        train(load_config_json(run_copy), run_copy)
    assert contents(run_copy) == before


def test_a_run_without_its_checkpoints_keeps_its_weights(run_copy):
    shutil.rmtree(run_copy / "checkpoints")
    before = contents(run_copy)
    with pytest.raises(UserError, match="no checkpoint"):
        train(load_config_json(run_copy), run_copy)
    assert contents(run_copy) == before


def test_changed_settings_are_refused_and_more_steps_are_not(run_copy):
    before = contents(run_copy)
    with pytest.raises(UserError, match=r"model.dropout \(from 0.02 to 0.5\)"):
        train(tiny_config({"model.dropout": 0.5}), run_copy)
    with pytest.raises(UserError, match="at step 500"):
        train(tiny_config(), run_copy)
    assert contents(run_copy) == before
    assert take_steps(tiny_config({"train.steps": 503}), run_copy) == 500
    assert read_metrics(run_copy)[-1]["step"] == 503


def test_a_changed_corpus_is_refused(run_copy, tmp_path):
    config = load_config_json(run_copy)
    other = corpus_of(write_table(tmp_path / "new.tsv", phrasebook.rows(["en", "es"])[1:]))
    data = dataclasses.replace(config.data, train=(other,))
    with pytest.raises(UserError, match=r"data.train \(.*new.tsv\)"):
        train(dataclasses.replace(config, data=data), run_copy)


def test_a_folder_in_use_or_of_other_files_is_refused(tmp_path):
    with open_plan(tiny_config(), tmp_path / "run"), pytest.raises(UserError, match="in use"):
        train(tiny_config(), tmp_path / "run")
    with pytest.raises(UserError, match="not empty and is not a run"):
        train(tiny_config(), tmp_path)


def test_a_diverging_run_stops_and_saves_nothing(tmp_path):
    config = tiny_config({"train.learning_rate": 1e9, "train.weight_decay": 1e9, "train.steps": 40})
    with pytest.raises(UserError, match="not finite"):
        train(config, tmp_path)
    assert not (tmp_path / "weights.safetensors").exists()
