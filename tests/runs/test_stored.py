import json

import numpy as np
import pytest

from tests.tiny import assert_identical
from uvmt_jax import Translator, UserError, export
from uvmt_jax.data import phrasebook
from uvmt_jax.runs.model import load_model
from uvmt_jax.runs.plots import plot_attention
from uvmt_jax.storage.files import replacing


def test_an_export_holds_the_model_and_nothing_else(trained, tmp_path):
    export(trained, tmp_path / "model")
    names = {path.name for path in (tmp_path / "model").iterdir()}
    assert names == {"config.json", "held_out.npz", "vocabularies", "weights.safetensors"}
    assert_identical(load_model(tmp_path / "model")[1], load_model(trained)[1])
    with pytest.raises(UserError, match="not empty"):
        export(trained, tmp_path / "model")


def test_a_compact_export_is_small_and_translates_alike(trained, translator, tmp_path):
    export(trained, tmp_path / "model", compact=True)
    sizes = [(f / "weights.safetensors").stat().st_size for f in (trained, tmp_path / "model")]
    assert sizes[1] < sizes[0] / 2.5
    sources = [spanish for _, spanish in phrasebook.rows(["en", "es"])[::500]]
    outputs = Translator.load(tmp_path / "model").translate(sources, "es", "en")
    assert outputs == translator.translate(sources, "es", "en")


def test_a_score_that_is_not_registered_is_named(run_copy):
    path = run_copy / "config.json"
    path.write_text(path.read_text().replace('"paper"', '"distance"'))
    with pytest.raises(UserError, match=r"model\.attention cannot be 'distance'"):
        Translator.load(run_copy).translate(["Veo la mesa."], "es", "en")


def test_a_later_format_is_refused(run_copy):
    stored = json.loads((run_copy / "config.json").read_text())
    (run_copy / "config.json").write_text(json.dumps({**stored, "format_version": 99}))
    with pytest.raises(UserError, match=r"version 99.*Upgrade"):
        Translator.load(run_copy)


@pytest.mark.parametrize(
    "name", ["config.json", "weights.safetensors", "held_out.npz", "vocabularies/es.model"]
)
@pytest.mark.parametrize("size", [0, 100])
def test_a_file_cut_short_is_named(run_copy, name, size):
    (run_copy / name).write_bytes((run_copy / name).read_bytes()[:size])
    with pytest.raises(UserError, match=f"{name.split('/')[-1]} is damaged"):
        Translator.load(run_copy)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), replacing(tmp_path / "a") as file:
        file.write(b"new")
        raise OSError("full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_text_in_a_heat_map_is_not_a_formula(tmp_path):
    plot_attention([r"$\oops{$", "<b>"], ["$x$"], np.float32([[0.5, 0.5]]), tmp_path / "a.svg")
    assert r"$\oops{$" in (tmp_path / "a.svg").read_text()
