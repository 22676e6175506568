import dataclasses
import json
import shutil
import threading

import pytest
from tensorboardX.proto.event_pb2 import Event

from tests.tiny import (
    assert_close,
    assert_identical,
    corpus_of,
    losses,
    take_steps,
    tiny_config,
    write_table,
)
from uvmt_jax import UserError, train
from uvmt_jax.data import phrasebook
from uvmt_jax.runs.checkpoints import Checkpoints
from uvmt_jax.runs.metrics import read_metrics
from uvmt_jax.runs.model import load_config_json, load_model
from uvmt_jax.training import run as run_module
from uvmt_jax.training.plan import open_plan
from uvmt_jax.training.results import SharedTranslator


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
    best = SharedTranslator(*load_model(tmp_path)).nbest(["Veo la casa."], "es", "en", 1, 1)
    assert best == seen[1] != seen[-1]


def test_a_damaged_checkpoint_is_passed_over_aloud(trained, run_copy, caplog):
    damage(run_copy / "checkpoints" / "500")
    assert take_steps(load_config_json(run_copy), run_copy) == 250
    assert "step 500 is damaged" in caplog.text
    assert len(list(run_copy.glob("checkpoints/500.*.damaged"))) == 1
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
    with pytest.raises(UserError, match=r"model.dropout \(from 0.02 to 0.5\).*\n.*--init="):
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


def test_a_run_goes_on_from_the_weights_of_another(trained, tmp_path):
    changes = {"init": str(trained), "train.learning_rate": 1e-4, "data.test_size": 120}
    scores = train(tiny_config(changes), tmp_path / "child")["es-en"]
    assert scores["bleu"] > 90
    assert scores["not_held_out_from_parent"] == 0  # 20 were the parent's validation data
    scores = train(tiny_config({**changes, "data.test_size": 130}), tmp_path / "other")["es-en"]
    assert scores["not_held_out_from_parent"] == 10
    with pytest.raises(UserError, match=r"model\.width = 32"):
        train(tiny_config({**changes, "model.width": 64}), tmp_path / "wider")


def test_a_kill_between_a_checkpoint_and_its_weights_loses_nothing(tmp_path):
    take_steps(tiny_config(), tmp_path)
    weights = load_model(tmp_path)[1]
    (tmp_path / "weights.safetensors").unlink()
    take_steps(tiny_config(), tmp_path)
    assert_identical(load_model(tmp_path)[1], weights)


def test_saves_by_the_clock_change_no_line_of_the_log(tmp_path):
    timed = tiny_config({"checkpoint.minutes": 1e-6})
    take_steps(timed, tmp_path / "timed", until=9)
    assert 0 < take_steps(timed, tmp_path / "timed") <= 9
    take_steps(tiny_config(), tmp_path / "plain")
    assert losses(tmp_path / "timed") == losses(tmp_path / "plain")


def test_training_goes_on_while_a_checkpoint_is_written(tmp_path, monkeypatch):
    later, save = threading.Event(), Checkpoints.save
    monkeypatch.setattr(Checkpoints, "save", lambda *x: later.wait(60) and save(*x))
    with run_module.open_run(tiny_config({"checkpoint.every": 12}), tmp_path) as run:
        for _ in run.steps():
            if run.progress.step == 19:
                assert not list((tmp_path / "checkpoints").iterdir())
                later.set()
    assert {path.name for path in (tmp_path / "checkpoints").iterdir()} == {"12", "20"}


def test_tensorboard_shows_each_step_once_after_a_resume(tmp_path):
    config = tiny_config({"checkpoint.every": 7})
    take_steps(config, tmp_path, until=12)
    take_steps(config, tmp_path)
    (file,) = (tmp_path / "tensorboard").iterdir()
    content, shown = file.read_bytes(), []
    while content:  # a record is its length, a checksum, the event and a checksum
        end = 12 + int.from_bytes(content[:8], "little")
        event, content = Event.FromString(content[12:end]), content[end + 4 :]
        shown += [(event.step, v.simple_value) for v in event.summary.value if v.tag == "loss"]
    assert_close(shown, losses(tmp_path))
