import dataclasses
import re

import pytest

from tests.tiny import EXPERIMENTS
from uvmt_jax import Config, UserError, load_config, load_sweep, override
from uvmt_jax.config import Corpus
from uvmt_jax.config_file import flatten, from_dict
from uvmt_jax.languages import canonical

CORPUS = '[[data.train]]\npath = "pairs.tsv"\nlanguages = ["en", "no"]\n'


@pytest.mark.parametrize("path", sorted(EXPERIMENTS.rglob("*.toml")), ids=lambda path: path.name)
def test_experiments_survive_a_round_trip(path):
    values = dataclasses.asdict(
        load_sweep(path).base if "[sweep]" in path.read_text() else load_config(path)
    )
    assert dataclasses.asdict(from_dict(values)) == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[train]\nstesp = 3", "Did you mean 'train.steps'"),
        ("[train]\ndropout = 0.1", "Did you mean 'model.dropout'"),
        ("[trian]\nsteps = 3", "Did you mean 'train'"),
        ("[train]\nsteps = '3'", "train.steps must be a whole number"),
        ("[train]\nsteps = true", "train.steps must be a whole number"),
        ("[train]\nlearning_rate = nan", "train.learning_rate must be between"),
        ("[model]\ndropout = 1.5", "model.dropout must be between"),
        ("[model]\nwidth = 50", "multiple of model.heads"),
        ("[train]\noptimizer = 'adma'", "Did you mean 'adam'"),
        (CORPUS + "encodng = 'x'", "Did you mean 'encoding'"),
        ("[[data.train]]\nlanguages = ['en', 'es']", "needs a path"),
        ("[train]\nsteps = = 3", "line 2"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(UserError, match=f"a.toml.*{re.escape(message)}"):
        load_config(tmp_path / "a.toml")


def test_a_corpus_beside_the_config_is_found(tmp_path):
    (tmp_path / "pairs.tsv").touch()
    (tmp_path / "a.toml").write_text(CORPUS, "utf-8-sig", newline="\r\n")
    (corpus,) = load_config(tmp_path / "a.toml").data.train
    assert corpus == Corpus((str(tmp_path / "pairs.tsv"),), ("en", "no"))


def test_overrides_are_typed_by_their_key():
    changes = {"seed": "3", "model.dropout": ".5", "model.tied": "false"}
    config = override(Config(), {**changes, "train.directions": "es-en,en-es"})
    assert (config.seed, config.model.dropout, config.model.tied) == (3, 0.5, False)
    assert config.train.directions == ("es-en", "en-es")


@pytest.mark.parametrize("code", ["../en", "en/..", "", "e n", "en.txt"])
def test_no_language_code_names_a_path(code):
    with pytest.raises(UserError, match="not a language code"):
        canonical(code)


def test_the_reference_lists_every_key_with_its_default():
    page = (EXPERIMENTS.parent / "docs" / "configuration.md").read_text("utf-8")
    listed = dict(re.findall(r"^\| `([\w.]+)` \| `([^`]*)` \|", page, re.MULTILINE))
    defaults = dict(flatten(dataclasses.asdict(Config())))
    assert listed.keys() == defaults.keys()
    assert dict(flatten(dataclasses.asdict(override(Config(), listed)))) == defaults
