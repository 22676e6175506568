"""Several CPU devices, and several processes on loopback."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from tests.system.command import started, training, uvmt
from tests.tiny import assert_close, take_steps, tiny_config
from uvmt_jax.data import phrasebook
from uvmt_jax.runs.model import open_model
from uvmt_jax.training import hosts

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs gloo")
STEADY = {"model.dropout": 0.3, "train.learning_rate": 0.003, "train.decay": 0, "train.warmup": 0}
TOLERANCE = 1e-4  # absolute and relative, on weights that each step moves by about 1e-3


def flags(folder, steps, *more):
    return training(folder, f"train.steps={steps}", *(f"{k}={v}" for k, v in STEADY.items()), *more)


def on_devices(count):
    quick = "--xla_backend_optimization_level=0"  # these runs are all compilation
    return {**os.environ, "JAX_NUM_CPU_DEVICES": str(count), "XLA_FLAGS": quick}


@contextlib.contextmanager
def two_hosts(arguments, folders=(None, None), caches=(None, None), slurm=False):
    """Two processes of two devices each."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with contextlib.ExitStack() as stack:
        processes = []
        for host, (folder, cache) in enumerate(zip(folders, caches, strict=True)):
            env = {**on_devices(2), "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}"}
            joining = [f"--coordinator=127.0.0.1:{port}", "--hosts=2", f"--host={host}"]
            if cache:
                env["JAX_COMPILATION_CACHE_DIR"] = os.environ["UVMT_CACHE"] + "/programs"
                env["UVMT_CACHE"] = str(cache)
            if slurm:  # which JAX finds before it would ask a cloud's metadata server
                job = {"JOB_ID": 1, "STEP_NODELIST": "127.0.0.1", "NTASKS": 2, "LOCALID": 0}
                env |= {f"SLURM_{key}": str(v) for key, v in {**job, "PROCID": host}.items()}
                env["JAX_COORDINATOR_PORT"], joining = str(port), ["--distributed"]
            processes.append(
                stack.enter_context(started(*arguments, *joining, env=env, cwd=folder))
            )
        yield processes


def endings(processes, seconds=120):
    outputs = [process.communicate(timeout=seconds) for process in processes]
    return [(p.returncode, *output) for p, output in zip(processes, outputs, strict=True)]


@pytest.fixture(scope="module")
def on_one_device(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one")
    no_held_out = {"data.valid_size": 0, "data.test_size": 0}
    take_steps(tiny_config({**STEADY, **no_held_out, "train.steps": 10}), folder)
    return open_model(folder)[1]


def test_four_devices_equal_one(on_one_device, tmp_path):
    assert "on 4 cpu" in uvmt(*flags(tmp_path, 10), env=on_devices(4)).stderr
    assert_close(open_model(tmp_path)[1], on_one_device, TOLERANCE)


def test_two_hosts_on_a_bucket_equal_one_device(on_one_device, bucket, tmp_path):
    with two_hosts(flags(bucket, 10), caches=(tmp_path / "a", tmp_path / "b")) as processes:
        first, second = endings(processes)
    assert (first[0], second[0]) == (0, 0), first + second
    assert "step 10/10" in first[2]
    assert "step" not in second[2]
    assert_close(open_model(bucket)[1], on_one_device, TOLERANCE)


def test_a_run_moves_from_eight_devices_to_two_hosts_to_one_device(on_one_device, tmp_path):
    uvmt(*flags(tmp_path, 3), env=on_devices(8))  # 20 rows do not divide by 8
    with two_hosts(flags(tmp_path, 7), slurm=True) as processes:
        assert [status for status, *_ in endings(processes)] == [0, 0]
    assert "Resuming from step 7" in uvmt(*flags(tmp_path, 10)).stderr
    assert_close(open_model(tmp_path)[1], on_one_device, TOLERANCE)


def test_hosts_share_the_scoring_and_get_the_scores_of_one(trained, run_copy):
    (run_copy / "results.json").unlink()
    with two_hosts([f"--workdir={run_copy}"]) as processes:
        assert [status for status, *_ in endings(processes)] == [0, 0]
    ours, theirs = (json.loads((run / "results.json").read_text()) for run in (run_copy, trained))
    assert ours == theirs


def test_a_signal_to_one_host_saves_all_and_a_dead_host_ends_all(tmp_path):
    def interrupted(number):
        with two_hosts(flags(tmp_path, 100_000)) as processes:
            next(line for line in processes[0].stderr if line.startswith("step"))
            processes[1].send_signal(number)
            return endings(processes, hosts.SILENCE_SECONDS * 2)

    first, second = interrupted(signal.SIGTERM)
    assert (first[0], second[0]) == (75, 75)
    (saved,) = (tmp_path / "checkpoints").iterdir()
    assert f"Saved step {saved.name}." in first[2]
    assert interrupted(signal.SIGKILL)[0][0] not in (0, 75)


def test_a_host_that_cannot_see_the_folder_is_an_early_error(tmp_path):
    (tmp_path / "elsewhere" / "run").mkdir(parents=True)
    (tmp_path / "elsewhere" / "run" / ".lock").touch()  # as an earlier run there leaves it
    with two_hosts(flags("run", 10), folders=(tmp_path, tmp_path / "elsewhere")) as processes:
        for status, _, errors in endings(processes):
            assert status == 1
            assert "host 1: cannot see" in errors


def test_thirteen_sentences_on_eight_devices(trained, translator):
    sentences = [" ".join([es] * 30) for _, es in phrasebook.rows(["en", "es"])[:13]]
    command = ["translate", f"--model={trained}", "--source=es", "--target=en", "--beam=1"]
    found = uvmt(*command, *sentences, env=on_devices(8)).stdout.splitlines()
    assert found == translator.translate(sentences, "es", "en", beam=1)


def test_each_device_holds_its_share_of_the_moments():
    script = """
import numpy as np
from uvmt_jax.models.weights import Parts
from uvmt_jax.training.state import new_state, place_state
state = place_state(new_state(Parts({"kernel": np.ones((10, 5), "f")}, {}), "adam"))
print(*(shard.data.shape for shard in state.core.opt_state.nu["kernel"].addressable_shards))
"""
    shapes = subprocess.check_output([sys.executable, "-c", script], env=on_devices(4), text=True)
    assert shapes.strip() == " ".join(["(1, 3, 5)"] * 4)
