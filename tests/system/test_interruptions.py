import os
import random
import signal
import subprocess
import sys
import time

import pytest

from tests.system.command import UVMT, started, training, uvmt, wait_for
from tests.tiny import assert_identical, losses, take_steps, tiny_config
from uvmt_jax.main import run
from uvmt_jax.runs.model import load_model

KILLS = int(os.environ.get("UVMT_KILLS", 1))
SETTINGS = {"train.steps": 100 * (KILLS + 3), "checkpoint.every": 30}
FLAGS = [f"{key}={value}" for key, value in SETTINGS.items()]


@pytest.fixture(scope="module")
def left_alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("left_alone")
    take_steps(tiny_config({**SETTINGS, "data.valid_size": 0, "data.test_size": 0}), folder)
    return folder


def assert_ends_the_same(folder, left_alone):
    assert "Resuming from step" in uvmt(f"--workdir={folder}").stderr
    assert_identical(load_model(folder)[1], load_model(left_alone)[1])
    assert losses(folder) == losses(left_alone)


def test_killed_and_resumed_equals_uninterrupted(left_alone, tmp_path, monkeypatch):
    folder, moments = tmp_path / "run", random.Random(0)
    cold = {**os.environ, "UVMT_CACHE": str(tmp_path / "cache")}
    with started(*training(folder, *FLAGS), env=cold) as process:  # while it prepares
        wait_for(process, lambda: any(tmp_path.glob("cache/*/*.partial")))
    with started(*training(folder, *FLAGS)) as process:  # during its first save
        wait_for(process, lambda: any(folder.glob("checkpoints/30*")))
    with started(*training(folder, *FLAGS)) as process:  # just after a later one
        wait_for(process, (folder / "checkpoints" / "60").exists)
    for _ in range(KILLS):
        with started(*training(folder, *FLAGS)) as process:
            for _ in range(moments.randrange(40)):  # a report, and then a line for each 5 steps
                process.stderr.readline()
            time.sleep(moments.random() / 20)
            assert process.poll() is None
    assert_ends_the_same(folder, left_alone)
    monkeypatch.setenv("UVMT_CACHE", cold["UVMT_CACHE"])
    assert run(["prepare", *training(tmp_path / "other")]) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_signal_saves_and_says_so(left_alone, tmp_path):
    for number, status in [(signal.SIGTERM, 75), (signal.SIGINT, 130)]:
        with started(*training(tmp_path, *FLAGS, "checkpoint.every=100000")) as process:
            next(line for line in process.stderr if line.startswith("step"))
            process.send_signal(number)
            last = process.stderr.read().splitlines()[-1]
            assert process.wait(10) == status
        newest = max(int(path.name) for path in (tmp_path / "checkpoints").iterdir())
        assert last == f"Saved step {newest}."
    assert_ends_the_same(tmp_path, left_alone)


@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
def test_a_full_disk_is_an_error_that_spares_the_last_checkpoint(tmp_path):
    uvmt(*training(tmp_path, "train.steps=5"))
    flags = training(tmp_path, "train.steps=10")
    limited = ["bash", "-c", 'ulimit -f 100 && exec "$@"', "bash", *UVMT, *flags]
    failed = subprocess.run(limited, capture_output=True, text=True)
    assert failed.returncode == 1
    assert "File too large" in failed.stderr.splitlines()[-1]
    assert "Traceback" not in failed.stderr
    assert "Resuming from step 5" in uvmt(*flags).stderr
