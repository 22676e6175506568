"""Where runs, models and corpora live: on a disk or in a bucket.

The rest of the package reads and writes local paths. A place lends it one.
"""

import contextlib
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol, Self

import filelock

from uvmt_jax.errors import InUse, UserError
from uvmt_jax.storage.files import LOCK, PARTIAL, Workspace, replacing
lazy from uvmt_jax.storage.bucket import InBucket


class Place(Protocol):
    """A file or a folder, which need not exist yet."""

    is_local: bool

    def __truediv__(self, name: str) -> Self: ...

    def names(self) -> set[str]:
        """What is directly in this folder."""

    def download(self, path: Path) -> bool:
        """Copy this file to `path`, if it exists."""

    def upload(self, path: Path) -> None:
        """Replace this file, at one stroke, with the content of `path`."""

    def readable(self, *entries: str) -> contextlib.AbstractContextManager[Path]:
        """A local folder with these entries of this one."""

    def claimed(
        self, entries: Sequence[str], wait: bool = True
    ) -> contextlib.AbstractContextManager[Workspace]:
        """Sole use of this folder, or `InUse`. Its `entries` are published in their order.

        With `wait`, sit out a claim whose holder may have died.
        """


def is_bucket(name: str | Path) -> bool:
    return str(name).startswith("gs:/")


def place_of(name: str | Path) -> Place:
    if is_bucket(name):
        return InBucket.from_url(str(name))
    return OnDisk(local_path(name))


def local_path(name: str | Path) -> Path:
    """A URL would otherwise become a local folder, and be lost with its machine."""
    if re.match(r"\w{2,}:/", str(name)):
        kinds = "a local path" if is_bucket(name) else "a local path, or gs:// for runs and corpora"
        raise UserError(f"{name}: this needs {kinds}.")
    return Path(name).expanduser().absolute()


def write_to(place: Place, make: Callable[[Path], object]) -> None:
    """Replace a file with the one that `make` writes at a path of the same name."""
    with tempfile.TemporaryDirectory() as scratch:
        make(path := Path(scratch, Path(str(place)).name))
        place.upload(path)


class OnDisk:
    is_local = True

    def __init__(self, path: Path) -> None:
        self.path = path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    def names(self) -> set[str]:
        files = self.path.iterdir() if self.path.exists() else ()
        return {file.name for file in files if not file.name.endswith(PARTIAL)}

    def download(self, path: Path) -> bool:
        if found := self.path.exists():
            shutil.copyfile(self.path, path)
        return found

    def upload(self, path: Path) -> None:
        with path.open("rb") as source, replacing(self.path, writer=uuid.uuid4().hex) as copy:
            shutil.copyfileobj(source, copy)

    def readable(self, *entries: str) -> contextlib.AbstractContextManager[Path]:
        return contextlib.nullcontext(self.path)

    @contextlib.contextmanager
    def claimed(self, entries: Sequence[str], wait: bool = True) -> Iterator[Workspace]:
        """The system ends a lock with its process, so there is never one to wait for."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InUse(f"{self} is in use by another process.") from None
        with lock:
            yield Workspace(self.path, lambda: None)
