"""The real command line, in a process of its own."""

import contextlib
import subprocess
import sys
import time

from tests.tiny import TINY

UVMT = [sys.executable, "-m", "uvmt_jax.main"]


def uvmt(*arguments, check=True, **keys):
    done = subprocess.run([*UVMT, *arguments], capture_output=True, encoding="utf-8", **keys)
    assert not (check and done.returncode), done.stderr
    return done


@contextlib.contextmanager
def started(*arguments, **keys):
    """A process that is killed at the end of the block."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*UVMT, *arguments], **pipes, **keys) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)


def training(folder, *settings):
    """The flags of a short run that has no held-out data to score."""
    settings = ("data.valid_size=0", "data.test_size=0", *settings)
    return [f"--config={TINY}", f"--workdir={folder}", *(f"--config.{s}" for s in settings)]
