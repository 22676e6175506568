"""The stored model: a description, vocabularies and weights. Every run folder holds one."""

import dataclasses
import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
from flax import traverse_util

from uvmt_jax.config import BUILTIN_MODEL, Config, Precision
from uvmt_jax.config_file import from_dict
from uvmt_jax.data.splits import Hashes
from uvmt_jax.errors import UserError
from uvmt_jax.languages import Direction, canonical
from uvmt_jax.models.precision import product_dtype
from uvmt_jax.models.universal import UniversalVector, check_names
from uvmt_jax.models.weights import Params, Parts
from uvmt_jax.runs.compact import restored, rounded
from uvmt_jax.search.extensions import BLOCK
from uvmt_jax.storage.files import read_json, replacing, write_json, write_whole
from uvmt_jax.storage.places import Place, place_of
from uvmt_jax.text.vocabulary import Vocabulary

FORMAT_VERSION = 1
CONFIG, WEIGHTS, HELD_OUT = "config.json", "weights.safetensors", "held_out.npz"
DESCRIPTION = (CONFIG, "vocabularies", HELD_OUT)
HEADER = ("format", "format_version", "languages", "frozen", "adapted", "directions")
DAMAGE = (gzip.BadGzipFile, zlib.error, zipfile.BadZipFile, safetensors.SafetensorError)


class Lengths(NamedTuple):
    """What training showed a direction."""

    ratio: float  # target tokens for each source token
    longest: int  # source tokens, but for a few sentences that are too rare to learn from


@dataclasses.dataclass(frozen=True)
class Description:
    """All of a model but its weights."""

    config: Config
    vocabularies: dict[str, Vocabulary]
    lengths: dict[Direction, Lengths]
    held_out: Hashes  # of the sentences that it, or a model that it began as, was scored on
    unseen: Hashes  # of those among them that none of these models trained on
    frozen: tuple[str, ...] = ()  # languages that, with the core, are as its parent left them
    adapted: tuple[str, ...] = ()  # languages that were added to a frozen core

    @property
    def directions(self) -> tuple[Direction, ...]:
        return tuple(self.lengths)

    def lengths_of(self, direction: Direction) -> Lengths:
        """For a direction that it has not learned, a guess from those that it has."""
        if direction in self.lengths:
            return self.lengths[direction]
        return Lengths(1.25, min(lengths.longest for lengths in self.lengths.values()))

    @property
    def sizes(self) -> dict[str, int]:
        return {language: len(vocabulary) for language, vocabulary in self.vocabularies.items()}

    def model(
        self, precision: Precision | None = None, languages: Iterable[str] = ()
    ) -> UniversalVector:
        """With tables that hold the vocabularies of these `languages`, or else of all."""
        check_names(self.config.model)
        size = max(len(self.vocabularies[code]) for code in languages or self.vocabularies)
        rows = -(-size // BLOCK) * BLOCK
        dtype = product_dtype(precision or self.config.precision)
        return UniversalVector(self.config.model, rows, dtype)


def save_description(folder: Path, description: Description, kind: str) -> None:
    """`config.json` comes first, as it is what marks a folder as ours."""
    directions = [
        direction._asdict() | lengths._asdict()
        for direction, lengths in description.lengths.items()
    ]
    languages = list(description.vocabularies)
    values = (
        f"uvmt-{kind}",
        FORMAT_VERSION,
        languages,
        description.frozen,
        description.adapted,
        directions,
    )
    header = dict(zip(HEADER, values, strict=True))
    write_json(folder / CONFIG, {**header, **dataclasses.asdict(description.config)})
    for language, vocabulary in description.vocabularies.items():
        pieces, words = _vocabulary_paths(folder, language)
        write_whole(pieces, vocabulary.model)
        write_whole(words, gzip.compress(vocabulary.words, 6, mtime=0))
    with replacing(folder / HELD_OUT) as file:
        np.savez(file, held_out=description.held_out, unseen=description.unseen)


def read_header(folder: Path) -> dict[str, Any]:
    if not (folder / CONFIG).is_file():
        raise UserError(f"{folder} is not a run or an exported model: it has no {CONFIG}.")
    stored = read_json(folder / CONFIG)
    if not isinstance(stored, dict) or stored.get("format") not in ("uvmt-run", "uvmt-model"):
        raise UserError(f"{folder / CONFIG} was not written by uvmt.")
    check_version(folder, stored)
    return stored


def check_version(folder: Path, stored: dict[str, Any]) -> None:
    if stored.get("format_version") != FORMAT_VERSION:
        raise UserError(
            f"{folder} has format version {stored.get('format_version')}, and this release reads "
            f"{FORMAT_VERSION}. Upgrade uvmt-jax."
        )


def load_config_json(folder: Path) -> Config:
    return from_dict({key: v for key, v in read_header(folder).items() if key not in HEADER})


def load_description(folder: Path) -> Description:
    config, header = load_config_json(folder), read_header(folder)
    lengths = {
        Direction(d["source"], d["target"]): Lengths(d["ratio"], d["longest"])
        for d in header["directions"]
    }
    vocabularies = {code: _load_vocabulary(folder, code) for code in header["languages"]}
    hashes = _parse(folder / HELD_OUT, lambda content: dict(np.load(io.BytesIO(content))))
    frozen, adapted = (tuple(header[key]) for key in ("frozen", "adapted"))
    return Description(config, vocabularies, lengths, **hashes, frozen=frozen, adapted=adapted)


def save_weights(folder: Path, weights: Parts[Params], compact: bool = False) -> None:
    flat = traverse_util.flatten_dict(weights._asdict(), sep="/")
    write_whole(folder / WEIGHTS, safetensors.numpy.save(rounded(flat) if compact else flat))


def load_model(folder: Path) -> tuple[Description, Parts[Params]]:
    read_header(folder)
    if not (folder / WEIGHTS).exists():
        raise UserError(f"{folder} has no weights yet: training has not reached a checkpoint.")
    flat = restored(_parse(folder / WEIGHTS, safetensors.numpy.load))
    return load_description(folder), Parts(**traverse_util.unflatten_dict(flat, sep="/"))


def model_place(name: str | Path) -> Place:
    """The text "builtin" names the bundled model, and "./builtin" a folder."""
    return place_of(Path(__file__).parents[1] / "builtin" if name == BUILTIN_MODEL else name)


def open_model(name: str | Path) -> tuple[Description, Parts[Params]]:
    with model_place(name).readable(*DESCRIPTION, WEIGHTS) as folder:
        return load_model(folder)


def open_description(name: str | Path) -> Description:
    with model_place(name).readable(*DESCRIPTION) as folder:
        return load_description(folder)


def open_config(name: str | Path) -> Config:
    with model_place(name).readable(CONFIG) as folder:
        return load_config_json(folder)


def open_languages(name: str | Path) -> tuple[str, ...]:
    with model_place(name).readable(CONFIG) as folder:
        return tuple(read_header(folder)["languages"])


def model_files(name: str) -> list[Path]:
    folder = Path(str(model_place(name)))
    return [folder / CONFIG, folder / WEIGHTS, folder / HELD_OUT, *folder.glob("vocabularies/*")]


def _parse[T](path: Path, parse: Callable[[bytes], T]) -> T:
    try:
        return parse(path.read_bytes())
    except (RuntimeError, ValueError, EOFError, *DAMAGE):
        raise UserError(f"{path} is damaged.") from None


def _load_vocabulary(folder: Path, language: str) -> Vocabulary:
    pieces, words = _vocabulary_paths(folder, language)
    lexicon = _parse(words, lambda content: gzip.decompress(content or b"empty"))
    return _parse(pieces, lambda model: Vocabulary(model, lexicon))


def _vocabulary_paths(folder: Path, language: str) -> tuple[Path, Path]:
    stem = folder / "vocabularies" / canonical(language)
    return stem.with_suffix(".model"), stem.with_suffix(".words.json.gz")
