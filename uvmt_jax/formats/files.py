"""From a file, plain or compressed, to its bytes."""

import bz2
import contextlib
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from uvmt_jax.errors import UserError
from uvmt_jax.limits import FREELY_UNPACKED, MAX_EXPANSION

COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError, UnicodeError)


class File(NamedTuple):
    path: Path
    member: str | None = None  # within a zip file

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> PurePosixPath:
        """That of its content, without the compressor's suffix."""
        name = PurePosixPath(self.member or self.path.name)
        return name.with_suffix("") if name.suffix.lower() in COMPRESSORS else name


def files_in(path: Path) -> list[File]:
    """The file itself, or those of a zip file that can be data."""
    if path.suffix.lower() != ".zip":
        return [File(path)]
    with explaining_damage(path), zipfile.ZipFile(path) as archive:
        return [File(path, name) for name in archive.namelist() if _is_data(name)]


@contextlib.contextmanager
def open_bytes(file: File) -> Iterator[IO[bytes]]:
    with explaining_damage(file), contextlib.ExitStack() as stack:
        stream: IO[bytes]
        stream = raw = stack.enter_context(file.path.open("rb"))
        try:
            if file.member:
                stream = stack.enter_context(zipfile.ZipFile(raw).open(file.member))
            if decompress := COMPRESSORS.get(Path(file.member or file.path).suffix.lower()):
                stream = stack.enter_context(decompress(stream))
            if stream is not raw:  # a first pass costs little beside parsing, and refuses at once
                size = 0
                while block := stream.read(2**20):
                    check_unpacked(file, size := size + len(block))
                stream.seek(0)
        except (OSError, RuntimeError) as error:  # bad bzip2 data; a zip file's password
            raise UserError(f"Cannot unpack {file}: {error}.") from None
        yield stream


def check_unpacked(file: File, size: int) -> None:
    if size > FREELY_UNPACKED and size > MAX_EXPANSION * file.path.stat().st_size:
        raise UserError(
            f"{file} unpacks to over {FREELY_UNPACKED // 10**6} MB and over {MAX_EXPANSION} times "
            "its size, which no real corpus does."
        )


@contextlib.contextmanager
def explaining_damage(file: Path | File, *more: type[Exception]) -> Iterator[None]:
    damage: tuple[type[Exception], ...] = (*DAMAGE, *more)
    try:
        yield
    except UserError:
        raise
    except damage as error:
        raise UserError(f"{file} is damaged or not what its name says: {error}.") from None


def _is_data(name: str) -> bool:
    path = PurePosixPath(name)
    hidden = any(part.startswith(("_", ".")) for part in path.parts)
    return not (name.endswith("/") or hidden or path.stem.upper() in ("README", "LICENSE"))
