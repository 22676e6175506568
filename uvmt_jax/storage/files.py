"""Writing files without ever leaving half of one."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from uvmt_jax.errors import UserError

PARTIAL, LOCK = ".uvmt-partial", ".lock"


class Workspace(NamedTuple):
    path: Path
    publish: Callable[[], None]  # makes what is in `path` last


@contextlib.contextmanager
def replacing(path: Path, writer: str = "") -> Iterator[IO[bytes]]:
    """After an error or a kill, `path` holds either its old content or all of the new.

    Processes that may write one path at once each need their own `writer` name.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + writer + PARTIAL)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_json(path: Path, value: object) -> None:
    write_whole(path, (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}.") from None
