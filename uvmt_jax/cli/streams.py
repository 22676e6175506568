"""A command's input, taken in chunks as it arrives, and its output."""

import contextlib
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from uvmt_jax.errors import UserError
from uvmt_jax.runs.model import model_files
from uvmt_jax.storage.files import replacing
from uvmt_jax.storage.places import local_path

CHUNK, LINE_COST = 1_000_000, 60  # characters held at once, and what a line counts beside its own
PAUSE = 0.03  # seconds without a new line, after which the writer is not kept waiting


class Arrivals:
    """Reads lines ahead on a thread. A chunk is ready once it is full, or the input pauses."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines: list[str] = []
        self._size, self._ended = 0, False
        self._error: Exception | None = None
        self._changed = threading.Condition()
        threading.Thread(target=self._read, args=(lines,), daemon=True).start()

    def __iter__(self) -> Iterator[list[str]]:
        while chunk := self._take():
            yield chunk
        if self._error:
            raise self._error

    def _take(self) -> list[str]:
        with self._changed:
            self._changed.wait_for(lambda: self._lines or self._ended)
            size = 0
            while size < self._size < CHUNK and not self._ended:
                size = self._size
                self._changed.wait(PAUSE)
                if self._size < size + 20 * LINE_COST:  # a trickle is answered as it comes
                    break
            chunk, self._lines, self._size = self._lines, [], 0
            self._changed.notify()
            return chunk

    def _read(self, lines: Iterable[str]) -> None:
        try:
            for line in lines:
                with self._changed:
                    self._lines.append(line)
                    self._size += len(line) + LINE_COST
                    if len(self._lines) == 1 or self._size >= CHUNK:
                        self._changed.notify()
                        self._changed.wait_for(lambda: self._size < CHUNK)
        except Exception as error:
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify()


def standard_input() -> IO[bytes]:
    """Not `sys.stdin`: at exit, Python would wait for the lock that a reading thread holds."""
    return open(sys.stdin.fileno(), "rb", closefd=False)


def open_output(
    name: str | None, model: str, inputs: Iterable[str]
) -> contextlib.AbstractContextManager[IO[bytes]]:
    """Standard output, or a file that appears once it is whole."""
    if not name:
        return contextlib.nullcontext(sys.stdout.buffer)
    path = local_path(name)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        return path.open("wb")
    files = [*model_files(model), *(Path(i).expanduser() for i in inputs)]
    if path.exists() and any(file.exists() and path.samefile(file) for file in files):
        raise UserError(f"--output={name} is also an input. Choose another file.")
    return replacing(path.resolve())
