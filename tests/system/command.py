"""The real command line, in a process of its own."""

import subprocess
import sys

from tests.tiny import TINY

UVMT = [sys.executable, "-m", "uvmt_jax.main"]


def uvmt(*arguments, check=True, **keys):
    done = subprocess.run([*UVMT, *arguments], capture_output=True, encoding="utf-8", **keys)
    assert not (check and done.returncode), done.stderr
    return done


def training(folder, *settings):
    """The flags of a short run that has no held-out data to score."""
    settings = ("data.valid_size=0", "data.test_size=0", *settings)
    return [f"--config={TINY}", f"--workdir={folder}", *(f"--config.{s}" for s in settings)]
