"""A place in Google Cloud Storage, where nothing can be appended to, locked or memory-mapped."""

import contextlib
import functools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from google.api_core.exceptions import GoogleAPIError, NotFound
from google.auth.exceptions import GoogleAuthError
from google.cloud import storage

from uvmt_jax.errors import UserError, first_line
from uvmt_jax.storage.files import LOCK, Workspace
from uvmt_jax.storage.lease import Lease
from uvmt_jax.storage.mirror import Mirror


@functools.cache
def _client() -> storage.Client:
    return storage.Client(project=None)


class InBucket:
    is_local = False

    def __init__(self, bucket: str, key: str) -> None:
        self._bucket_name, self._key = bucket, key
        self._prefix = f"{key}/" if key else ""

    @classmethod
    def from_url(cls, url: str) -> Self:
        parts = [part for part in url.removeprefix("gs:").split("/") if part]
        if not parts:
            raise UserError(f"{url} names no bucket.")
        return cls(parts[0], "/".join(parts[1:]))

    def __str__(self) -> str:
        return f"gs://{self._bucket_name}/{self._key}"

    def __truediv__(self, name: str) -> Self:
        return type(self)(self._bucket_name, self._prefix + name)

    def names(self) -> set[str]:
        with self._bucket() as bucket:
            listing = bucket.list_blobs(prefix=self._prefix, delimiter="/")
            keys = [blob.name for blob in listing] + list(listing.prefixes)
        return {key.removeprefix(self._prefix).rstrip("/") for key in keys} - {""}

    def version(self) -> int | None:
        """A number that changes with this file, if it exists."""
        with self._bucket() as bucket:
            blob = bucket.get_blob(self._key)
        return blob.generation if blob else None

    def download(self, path: Path) -> bool:
        with self._bucket() as bucket, contextlib.suppress(NotFound):
            bucket.blob(self._key).download_to_filename(path, raw_download=True)
            return True
        return False

    def upload(self, path: Path) -> None:
        with self._bucket() as bucket:
            bucket.blob(self._key).upload_from_filename(path)

    @contextlib.contextmanager
    def readable(self, *entries: str) -> Iterator[Path]:
        with self._mirror(entries) as mirror:
            yield mirror.path

    @contextlib.contextmanager
    def claimed(self, entries: Sequence[str], wait: bool = True) -> Iterator[Workspace]:
        with (
            self._bucket() as bucket,
            Lease(bucket, self._prefix + LOCK, str(self), wait) as lease,
            self._mirror(entries) as mirror,
        ):

            def publish() -> None:
                with self._bucket():
                    mirror.push(lease.check)

            yield Workspace(mirror.path, publish)

    @contextlib.contextmanager
    def _mirror(self, entries: Sequence[str]) -> Iterator[Mirror]:
        with self._bucket() as bucket, tempfile.TemporaryDirectory(prefix="uvmt-") as folder:
            try:
                yield Mirror(bucket, self._prefix, entries, Path(folder))
            except UserError as error:
                raise type(error)(str(error).replace(folder, str(self))) from error

    @contextlib.contextmanager
    def _bucket(self) -> Iterator[storage.Bucket]:
        try:
            yield _client().bucket(self._bucket_name)
        except (GoogleAPIError, GoogleAuthError) as error:
            raise UserError(f"{self}: {first_line(error)}") from error
