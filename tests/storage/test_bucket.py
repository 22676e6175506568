import dataclasses
import time

import pytest

from tests.tiny import assert_identical, corpus_of, losses, take_steps, tiny_config, write_table
from uvmt_jax import Translator, UserError, train
from uvmt_jax.data import phrasebook, texts
from uvmt_jax.data import prepare as preparation
from uvmt_jax.data.cache import Cache
from uvmt_jax.errors import InUse
from uvmt_jax.runs.model import open_model
from uvmt_jax.storage import lease
from uvmt_jax.storage.places import place_of

CONFIG = tiny_config({"checkpoint.every": 7})


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(lease, "SECONDS", 1.5)


@pytest.fixture
def refuse(storage_server, monkeypatch):
    def writes_to(part):
        monkeypatch.setattr(storage_server, "refuses", lambda name: part and part in name and 403)

    return writes_to


@pytest.mark.parametrize("cut_off", ["checkpoints/7/state", "checkpoints/14/state", "weights"])
def test_a_run_cut_off_in_an_upload_ends_as_one_on_a_disk(bucket, tmp_path, refuse, cut_off):
    refuse(cut_off)
    with pytest.raises(UserError, match=f"{bucket}: 403"):
        take_steps(CONFIG, bucket)
    refuse(None)
    assert take_steps(CONFIG, bucket) == (0 if "/7/" in cut_off else 7)
    take_steps(CONFIG, tmp_path)
    assert_identical(open_model(bucket)[1], open_model(tmp_path)[1])
    with place_of(bucket).readable("metrics.jsonl") as folder:
        assert losses(folder) == losses(tmp_path)
    assert (place_of(bucket) / "checkpoints").names() == {"14", "20"}


def test_a_finished_run_is_whole_in_the_bucket_and_guards_its_settings(bucket):
    train(CONFIG, bucket)
    assert {"results.json", "curves.png", "tensorboard"} < place_of(bucket).names()
    assert len(Translator.load(bucket, "float32").translate(["Veo la casa."], "es", "en", 1)) == 1
    with pytest.raises(UserError, match=f"Cannot resume {bucket},"):
        train(dataclasses.replace(CONFIG, seed=1), bucket)


def test_a_folder_of_other_files_is_refused(bucket, tmp_path):
    (place_of(bucket) / "photos/a.tsv").upload(write_table(tmp_path / "a", []))
    with pytest.raises(UserError, match="not empty and is not a run"):
        train(CONFIG, bucket)


def test_a_corpus_is_prepared_once_for_all_machines(bucket, tmp_path, monkeypatch):
    rows, place = phrasebook.rows(["en", "es"])[:200], place_of(bucket)
    with pytest.raises(UserError, match=f"{bucket}/a.tsv: no such file"):
        corpus_of(f"{bucket}/a.tsv")
    (place / "a.tsv").upload(write_table(tmp_path / "a", rows))
    data = dataclasses.replace(CONFIG.data, train=(corpus_of(f"{bucket}/a.tsv"),))
    first = preparation.prepare(data, Cache(place / "prepared"))
    monkeypatch.setenv("UVMT_CACHE", str(tmp_path / "another machine"))
    monkeypatch.delattr(texts, "read_rows")
    monkeypatch.delattr(preparation.Vocabulary, "encode")
    second = preparation.prepare(data, Cache(place / "prepared"))
    assert second.train[0].text.rows(range(200)) == rows
    assert_identical(second.train[0].tokens["es"].values, first.train[0].tokens["es"].values)


def test_a_living_holder_keeps_its_lease(bucket, short_leases):
    with place_of(bucket).claimed([]):
        time.sleep(lease.SECONDS * 1.2)
        for wait in (False, True):
            with pytest.raises(InUse), place_of(bucket).claimed([], wait):
                pass
    with place_of(bucket).claimed([], wait=False):
        assert place_of(bucket).names() == {".lock"}


def test_a_silent_holder_is_replaced_and_can_write_no_more(bucket, short_leases, monkeypatch):
    with monkeypatch.context() as frozen:
        frozen.setattr(lease.Lease, "_keep", lambda self: None)
        silent = place_of(bucket).claimed(["a"])
        workspace = silent.__enter__()
    with place_of(bucket).claimed(["a"]):
        (workspace.path / "a").touch()
        with pytest.raises(InUse, match="taken"):
            workspace.publish()
        silent.__exit__(None, None, None)
        assert place_of(bucket).names() == {".lock"}
