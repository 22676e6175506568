import os
import subprocess
import sys
import time

import pytest

from tests.system.command import UVMT, training, uvmt
from tests.tiny import assert_close, assert_identical
from uvmt_jax.runs.metrics import read_metrics
from uvmt_jax.runs.model import load_model


def losses(folder):
    return [(record["step"], record["loss"]) for record in read_metrics(folder)]


def on_devices(count):
    return {**os.environ, "JAX_NUM_CPU_DEVICES": str(count)}


def test_killed_and_resumed_equals_uninterrupted(tmp_path):
    settings, folder = ("train.steps=150", "checkpoint.every=30"), tmp_path / "killed"
    uvmt(*training(tmp_path / "whole", *settings))
    # While it prepares, while it saves for the first time, and just after a later save.
    for sign in (".lock", "checkpoints/30*", "checkpoints/60"):
        with subprocess.Popen([*UVMT, *training(folder, *settings)]) as process:
            while process.poll() is None and not any(folder.glob(sign)):
                time.sleep(0.002)
            process.kill()
        assert not (folder / "results.json").exists()
    assert "Resuming from step" in uvmt(f"--workdir={folder}").stderr
    assert_identical(load_model(folder)[1], load_model(tmp_path / "whole")[1])
    assert losses(folder) == losses(tmp_path / "whole")


def test_three_devices_equal_one_and_either_resumes_the_other(tmp_path):
    settings = ("model.dropout=0.3", "train.learning_rate=0.003", "train.decay=0", "train.warmup=0")
    uvmt(*training(tmp_path / "one", "train.steps=10", *settings), env=on_devices(1))
    for steps, count in [(4, 3), (7, 1), (10, 3)]:  # 20 rows do not divide by 3
        flags = training(tmp_path / "mixed", f"train.steps={steps}", *settings)
        assert f"on {count} cpu" in uvmt(*flags, env=on_devices(count)).stderr
    assert_close(load_model(tmp_path / "mixed")[1], load_model(tmp_path / "one")[1], 1e-4)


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
