"""A local copy of some entries of a folder in a bucket, whose changes can be pushed back.

A folder within an entry, such as `checkpoints/500`, appears and disappears whole: it holds a
marker while it is being changed, and a marked folder is not pulled.
"""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

from google.cloud import storage

from uvmt_jax.storage.files import PARTIAL

MARKER = ".incomplete"
Stamp = tuple[int, int]


class Mirror:
    def __init__(
        self, bucket: storage.Bucket, prefix: str, entries: Sequence[str], path: Path
    ) -> None:
        self.path, self._bucket, self._prefix, self._entries = path, bucket, prefix, entries
        self._pushed: dict[str, Stamp | None] = {}  # what the bucket holds
        for entry in entries:
            self._pull(entry)

    def push(self, check: Callable[[], None]) -> None:
        """Upload what is new or changed, entry by entry, and then delete what is gone."""
        present = {name: stamp for e in self._entries for name, stamp in self._files(e).items()}
        changed = [name for name in present if present[name] != self._pushed.get(name)]
        gone = sorted(self._pushed.keys() - present.keys())
        for unit, names in itertools.chain(*(itertools.groupby(n, _unit) for n in (changed, gone))):
            marker = f"{unit}/{MARKER}"
            if unit:
                check()
                self._blob(marker).upload_from_string(b"")
            for name in names:
                check()
                if name in present:
                    self._blob(name).upload_from_filename(self.path / name)
                    self._pushed[name] = present[name]
                else:
                    self._blob(name).delete()
                    del self._pushed[name]
            if unit:
                self._blob(marker).delete()

    def _pull(self, entry: str) -> None:
        blobs = self._bucket.list_blobs(prefix=self._prefix + entry)
        found = {blob.name.removeprefix(self._prefix) for blob in blobs}
        for name in found:
            inside = name == entry or name.startswith(f"{entry}/")
            if not inside or name.endswith(("/", MARKER)) or ".." in name.split("/"):
                continue
            self._pushed[name] = None
            if f"{_unit(name)}/{MARKER}" not in found:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                self._blob(name).download_to_filename(self.path / name)
        self._pushed.update(self._files(entry))

    def _files(self, entry: str) -> dict[str, Stamp]:
        paths = sorted([self.path / entry, *(self.path / entry).rglob("*")])
        files = [path for path in paths if path.is_file() and not path.name.endswith(PARTIAL)]
        return {
            file.relative_to(self.path).as_posix(): (file.stat().st_mtime_ns, file.stat().st_size)
            for file in files
        }

    def _blob(self, name: str) -> storage.Blob:
        return self._bucket.blob(self._prefix + name)


def _unit(name: str) -> str:
    parts = name.split("/")
    return "/".join(parts[:2]) if len(parts) > 2 else ""
