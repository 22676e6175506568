"""Finding a corpus's files: on disk, in the data folder, or by download."""

import dataclasses
import hashlib
import os
import shutil
import tempfile
import urllib.request
from http.client import HTTPException
from itertools import zip_longest
from pathlib import Path

from uvmt_jax.config import PHRASEBOOK, Corpus
from uvmt_jax.data import phrasebook
from uvmt_jax.data.cache import Cache, cache_folder, digest
from uvmt_jax.errors import UserError
from uvmt_jax.storage.places import is_bucket
lazy from uvmt_jax.storage.bucket import InBucket


def data_folder() -> Path:
    return Path(os.environ.get("UVMT_DATA") or cache_folder() / "corpora").absolute()


def find_file(name: str) -> Path:
    """A relative path is looked up in the working folder, and then in the data folder."""
    places = [folder / Path(name).expanduser() for folder in (Path.cwd(), data_folder())]
    return next((place for place in places if place.exists()), places[0])


def locate_files(corpus: Corpus) -> Corpus:
    """The same corpus with the full path and the checksum of each file."""
    if corpus.path == (PHRASEBOOK,):
        return dataclasses.replace(corpus, sha256=(digest(phrasebook.rows(corpus.languages)),))
    files = zip_longest(corpus.path, corpus.url, corpus.sha256, fillvalue="")
    paths, checksums = zip(*(_locate_file(*file) for file in files), strict=True)
    return dataclasses.replace(corpus, path=paths, sha256=checksums)


def local_file(name: str) -> Path:
    """A located file itself, or the cache's copy of one in a bucket."""
    if not is_bucket(name):
        return Path(name)
    stored, file = InBucket.from_url(name), Path(name).name

    def copy(folder: Path) -> None:
        if not stored.download(folder / file):
            raise UserError(f"{name}: no such file.")

    return Cache().get("downloads", [name, stored.version()], copy) / file


def _locate_file(name: str, url: str, sha256: str) -> tuple[str, str]:
    if name.startswith("builtin:"):
        raise UserError(f"Unknown corpus {name!r}. The embedded one is {PHRASEBOOK}.")
    if is_bucket(name):
        return name, _checksum(local_file(name), sha256, name)
    path = find_file(name)
    if not path.exists() and url:
        path = data_folder() / Path(name).expanduser()  # an absolute name replaces the folder
        _download(url, path, sha256)
    if not path.exists():
        places = "" if Path(name).is_absolute() else f" here, beside a config or in {data_folder()}"
        raise UserError(f"{name}: no such file{places}.")
    if not path.is_file():
        raise UserError(f"{path} is not a regular file.")
    return str(path), _checksum(path, sha256, str(path))


def _checksum(path: Path, expected: str, name: str) -> str:
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if expected and found != expected.lower():
        raise UserError(f"{name} has sha256 {found}, not the expected {expected}.")
    return found


def _download(url: str, path: Path, sha256: str) -> None:
    """The file gets its name only once it is whole and its checksum is right."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            partial = Path(folder) / path.name
            with urllib.request.urlopen(url, timeout=60) as response, partial.open("wb") as file:
                shutil.copyfileobj(response, file)
                if getattr(response, "length", 0):  # the bytes promised and never sent
                    raise HTTPException("the connection closed early")
            _checksum(partial, sha256, url)
            partial.replace(path)
    except UserError:
        raise
    except (OSError, ValueError, HTTPException) as error:
        raise UserError(f"Cannot download {url} ({error}). Save it as {path}.") from None
