import os
import shutil
import uuid

import filelock
import hypothesis
import pytest

import uvmt_jax
from tests.emulator import BUCKET, emulator
from tests.tiny import tiny_config

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A folder that all workers see."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def storage_server():
    with emulator() as server:
        yield server


@pytest.fixture
def bucket():
    """The URL of an empty folder."""
    return f"gs://{BUCKET}/{uuid.uuid4().hex}"


@pytest.fixture(scope="session", autouse=True)
def own_cache(shared, storage_server):
    """Leave the user's cache and cloud alone, and compile each program once for all tests."""
    with pytest.MonkeyPatch.context() as patch:
        address = f"127.0.0.1:{storage_server.server_port}"
        patch.setenv("STORAGE_EMULATOR_HOST", f"http://{address}")  # which needs no credentials
        for name in ("GCE_METADATA_HOST", "GCE_METADATA_IP"):
            patch.setenv(name, address)
        patch.setenv("UVMT_CACHE", str(shared / "cache"))
        patch.setenv("JAX_PLATFORMS", "cpu")
        patch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=1")  # compiles sooner
        patch.setenv("no_proxy", "*")
        uvmt_jax.tune_process()
        yield


@pytest.fixture(scope="session")
def trained(shared, own_cache):
    """A finished run on the English-Spanish phrasebook. Tests only read it."""
    with filelock.FileLock(shared / "trained.lock"):
        if not (shared / "trained").exists():
            changes = {"train.steps": 500, "validation.every": 250}
            uvmt_jax.train(tiny_config(changes), shared / "trained")
    return shared / "trained"


@pytest.fixture
def run_copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


@pytest.fixture(scope="session")
def translator(trained):
    return uvmt_jax.Translator.load(trained, precision="float32")
