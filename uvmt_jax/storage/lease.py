"""A claim on a folder in a bucket, which lapses unless its holder renews it."""

import contextlib
import threading
import time
import uuid
from typing import Self

from google.api_core.exceptions import PreconditionFailed
from google.cloud import storage

from uvmt_jax.errors import InUse

SECONDS = 60.0


class Lease:
    """Each write names the generation that it replaces, so of two rivals only one succeeds."""

    def __init__(self, bucket: storage.Bucket, key: str, folder: str, wait: bool) -> None:
        self._bucket, self._key, self._folder, self._wait = bucket, key, folder, wait
        self._holder, self._generation, self._renewed = uuid.uuid4().hex, 0, 0.0
        self._renewing, self._ended = threading.Lock(), threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> Self:
        first = held = self._bucket.get_blob(self._key)
        while held and time.time() < held.updated.timestamp() + SECONDS:
            if not self._wait or held.generation != first.generation:
                raise InUse(f"{self._folder} is in use by another process.")
            time.sleep(SECONDS / 30)
            held = self._bucket.get_blob(self._key)
        self._generation = held.generation if held else 0
        self._renew()
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._keeper.join()
        with contextlib.suppress(Exception):  # it is another's, or it will lapse
            self._bucket.blob(self._key).delete(if_generation_match=self._generation)

    def check(self) -> None:
        """Before a write: a holder that was frozen or cut off may have been replaced."""
        if time.time() > self._renewed + SECONDS / 2:
            self._renew()

    def _renew(self) -> None:
        with self._renewing:
            started, blob = time.time(), self._bucket.blob(self._key)
            try:
                blob.upload_from_string(self._holder, if_generation_match=self._generation)
            except PreconditionFailed:  # also after our own write, if its reply was lost
                blob = self._bucket.get_blob(self._key)
                if not blob or blob.download_as_text() != self._holder:
                    self._renewed = 0.0
                    raise InUse(f"{self._folder} was taken by another process.") from None
            self._generation, self._renewed = blob.generation, started

    def _keep(self) -> None:
        while not self._ended.wait(SECONDS / 6):
            with contextlib.suppress(Exception):  # `check` will tell
                self._renew()
