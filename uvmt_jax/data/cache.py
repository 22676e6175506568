"""The user's cache: prepared corpora and compiled programs. All of it can be made again."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import filelock
import platformdirs

LAYOUT = 1  # part of every key: raise it when the same input must be prepared anew


def cache_folder() -> Path:
    return Path(os.environ.get("UVMT_CACHE") or platformdirs.user_cache_dir("uvmt")).absolute()


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def cached(kind: str, key: object, build: Callable[[Path], None]) -> Path:
    """The folder that `build` filled for this key. It appears whole or not at all."""
    folder = cache_folder() / kind / digest([LAYOUT, key])
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            build(partial)
            partial.rename(folder)
    return folder
