"""The user's cache: prepared corpora and compiled programs. All of it can be made again."""

import hashlib
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import filelock
import platformdirs

from uvmt_jax.storage.places import Place

LAYOUT = 6  # part of every key: raise it when the same input must be prepared anew
Build = Callable[[Path], None]


def cache_folder() -> Path:
    return Path(os.environ.get("UVMT_CACHE") or platformdirs.user_cache_dir("uvmt")).absolute()


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


class Cache(NamedTuple):
    """Through a `shared` folder, what one machine builds the others only copy."""

    shared: Place | None = None

    def get(self, kind: str, key: object, build: Build) -> Path:
        """The folder that `build` filled for this key."""
        folder = cache_folder() / kind / digest([LAYOUT, key])
        if self.shared is None:
            return _once(folder, build)
        name = f"{kind}-{folder.name}.zip"
        if name in self.shared.names():
            stored = self.shared / name
            return _once(folder, lambda empty: _unpack(stored, empty))
        _pack(_once(folder, build), self.shared / name)
        return folder


def _once(folder: Path, build: Build) -> Path:
    """The folder appears whole or not at all."""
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


def _pack(folder: Path, stored: Place) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        with zipfile.ZipFile(Path(scratch, "zip"), "w") as archive:
            for file in folder.iterdir():
                archive.write(file, file.name)
        stored.upload(Path(scratch, "zip"))


def _unpack(stored: Place, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        stored.download(Path(scratch, "zip"))
        shutil.unpack_archive(Path(scratch, "zip"), folder, "zip")
