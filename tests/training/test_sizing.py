"""What a run without a config picks."""

import dataclasses
import shutil

import pytest

from tests.tiny import take_steps, tiny_config, write_table
from uvmt_jax import Config, UserError, load_config, load_sweep, override
from uvmt_jax.cli.flags import parse
from uvmt_jax.cli.settings import run_settings
from uvmt_jax.config_file import to_toml
from uvmt_jax.data import phrasebook
from uvmt_jax.main import run
from uvmt_jax.runs.model import load_config_json, open_description
from uvmt_jax.training import sizing
from uvmt_jax.training.plan import open_plan

ROWS = phrasebook.rows(["en", "es"])


@pytest.fixture
def planned(tmp_path):
    def plan(rows, *flags, languages="en,es"):
        data = f"--data={write_table(tmp_path / 'a.tsv', rows)}", f"--languages={languages}"
        settings = run_settings(parse([*data, f"--workdir={tmp_path / 'run'}", *flags]))
        with open_plan(*settings) as plan:
            return plan.description

    return plan


def test_more_data_gets_a_larger_model_and_a_longer_run(planned):
    small, large = (planned(rows, "--init=none").config for rows in (ROWS[::20], ROWS))
    assert small.data.vocabulary < large.data.vocabulary
    assert small.model.width < large.model.width
    assert small.train.steps < large.train.steps


def test_a_key_that_is_given_is_not_picked_even_if_it_has_its_default(planned):
    flags = "--init=none", f"--config.model.dropout={Config().model.dropout}"
    assert planned(ROWS[::20], flags[0]).config.model.dropout != Config().model.dropout
    assert planned(ROWS[::20], *flags).config.model.dropout == Config().model.dropout


def test_the_vocabulary_holds_a_script_of_many_characters(planned):
    signs = [chr(0x4E00 + i) for i in range(3000)]
    rows = [(en, "".join(signs[i::300])) for i, (en, _) in enumerate(ROWS[::20])]
    assert len(planned(rows, "--init=none", languages="en,zh").vocabularies["zh"].characters) > 2000


@pytest.mark.parametrize(
    ("languages", "flags", "parent"),
    [
        ("en,es", [], "builtin"),
        ("en,gl", [], "builtin"),
        ("ga,gl", [], ""),
        ("en,es", ["--config.model.width=64"], ""),
        ("en,es", ["--config.model.attention=dot"], ""),
        ("en,es", ["--config.data.vocabulary=500"], ""),
    ],
)
def test_little_data_starts_from_the_bundled_model_if_that_fits(planned, languages, flags, parent):
    found = planned(ROWS[::20], *flags, languages=languages)
    assert (found.config.init, found.frozen) == (parent, ())
    assert sorted(found.vocabularies) == languages.split(",")


def test_a_parent_that_knows_the_languages_gets_a_shorter_run(planned):
    known, new = (planned(ROWS, languages=codes).config for codes in ("en,es", "en,gl"))
    assert known.init == new.init == "builtin"
    assert known.train.steps < 0.7 * new.train.steps


def test_a_picked_parent_serves_varieties_and_takes_no_pair_away(planned):
    parent, found = open_description("builtin"), planned(ROWS[::20], languages="en-GB,es-MX")
    assert found.vocabularies["es-MX"].model == parent.vocabularies["es"].model
    assert len(found.held_out) < len(parent.held_out)
    assert not len(found.unseen)


def test_a_config_takes_the_size_of_its_parent_and_keeps_that_parent(planned, tmp_path):
    (tmp_path / "a.toml").write_text("[train]\nsteps = 7")
    found = planned(ROWS[::20], f"--config={tmp_path / 'a.toml'}", "--init=builtin").config
    assert (found.model, found.train.steps) == (open_description("builtin").config.model, 7)
    assert "init" not in Config(init="runs/a", auto=("all",)).auto


@pytest.mark.parametrize(("key", "picks"), [("model.dropout", True), ("model.heads", False)])
def test_the_trials_of_a_sweep_all_start_alike(tmp_path, key, picks):
    (tmp_path / "a.toml").write_text(f'auto = ["all"]\n[sweep.values]\n{key} = [0, 4]')
    assert ("init" in load_sweep(tmp_path / "a.toml").base.auto) == picks


def test_fine_tuning_keeps_the_pieces_and_learns_new_names(planned):
    named = [(f"{en} Zorblat!", f"{es} Zorblat!") for en, es in ROWS[::20]]
    named = [tuple(s.replace(". Z", ", Z").replace("? Z", ", Z") for s in row) for row in named]
    old, new = open_description("builtin").vocabularies["es"], planned(named).vocabularies["es"]
    assert new.model == old.model
    assert new.lexicon.counts.keys() - old.lexicon.counts.keys() >= {"Zorblat"}
    assert new.lexicon.counts.keys() >= old.lexicon.counts.keys()


def test_a_run_resumes_with_its_own_picks(tmp_path, monkeypatch):
    config = dataclasses.replace(tiny_config(), auto=("train.learning_rate",))
    take_steps(config, tmp_path)
    picked = load_config_json(tmp_path).train.learning_rate
    monkeypatch.setattr(sizing, "SIZES", [s._replace(learning_rate=1.0) for s in sizing.SIZES])
    assert take_steps(override(config, {"train.steps": 25}), tmp_path) == 20
    assert load_config_json(tmp_path).train.learning_rate == picked < 1


def test_the_same_command_resumes_after_its_parent_is_deleted(run_copy, tmp_path):
    data = f"--data={write_table(tmp_path / 'a.tsv', ROWS[::20])}", "--languages=en,es"
    command = [*data, f"--init={run_copy}", f"--workdir={tmp_path / 'child'}"]
    take_steps(*run_settings(parse([*command, "--config.train.steps=2"])))
    shutil.rmtree(run_copy)
    assert take_steps(*run_settings(parse([*command, "--config.train.steps=3"]))) == 2


def test_the_command_says_what_it_picked(tmp_path, capsys):
    data = f"--data={write_table(tmp_path / 'a.tsv', ROWS[::20])}", "--languages=en,es"
    assert run(["prepare", *data, f"--workdir={tmp_path / 'run'}"]) == 0
    said, stored = capsys.readouterr().out, load_config_json(tmp_path / "run")
    for fact in (f"model.width={stored.model.width},", f"steps={stored.train.steps},", "=none"):
        assert fact in said


def test_a_file_leaves_to_auto_only_what_it_does_not_set(tmp_path):
    (tmp_path / "a.toml").write_text('auto = ["all"]\n[model]\nwidth = 64')
    config = load_config(tmp_path / "a.toml")
    assert {"model.width", "model.dropout"} & set(config.auto) == {"model.dropout"}
    (tmp_path / "a.toml").write_text(to_toml(config))
    assert load_config(tmp_path / "a.toml") == config
    with pytest.raises(UserError, match=r"Did you mean 'model\.width'"):
        override(config, {"auto": "model.widht"})
