"""A corpus's text in the cache, memory-mapped, with what is known of each row."""

import array
import contextlib
import hashlib
import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import Corpus
from uvmt_jax.data.cache import Cache
from uvmt_jax.data.readers import read_rows
from uvmt_jax.data.splits import Hashes, sentence_hashes
from uvmt_jax.data.store import Ragged, RaggedWriter
from uvmt_jax.errors import UserError

CHUNK = 10_000  # rows


class Text(NamedTuple):
    corpus: Corpus
    columns: dict[str, Ragged]
    hashes: Hashes  # [rows, languages], which ignore case and punctuation
    exact: Hashes  # of whole rows, which ignore nothing
    lines: NDArray[np.uint64]  # where each row stands in its file

    def rows(self, indices: NDArray[np.intp]) -> list[tuple[str, ...]]:
        return list(zip(*(column.texts(indices) for column in self.columns.values()), strict=True))


def identity(corpus: Corpus) -> list[object]:
    """What a located corpus holds, wherever it lies."""
    return [corpus.sha256, corpus.languages, corpus.encoding, corpus.columns, corpus.sheet]


def store_text(cache: Cache, corpus: Corpus) -> Text:
    def build(folder: Path) -> None:
        hashes, exact, lines = (array.array("Q") for _ in range(3))
        with contextlib.ExitStack() as stack:
            writers = [stack.enter_context(RaggedWriter(folder / c)) for c in corpus.languages]
            for chunk in itertools.batched(read_rows(corpus), CHUNK, strict=False):
                numbers, sentences = zip(*chunk, strict=True)
                lines.extend(numbers)
                hashes.frombytes(sentence_hashes(itertools.chain(*sentences)).tobytes())
                columns = [list(map(str.encode, side)) for side in zip(*sentences, strict=True)]
                exact.frombytes(b"".join(map(_exact_hash, zip(*columns, strict=True))))
                for writer, encoded in zip(writers, columns, strict=True):
                    writer.add(b"".join(encoded), map(len, encoded))
        if not lines:
            raise UserError(f"{corpus.name} holds no sentence pairs.")
        np.save(folder / "_hashes.npy", np.reshape(hashes, (-1, len(writers))))
        np.save(folder / "_exact.npy", exact)
        np.save(folder / "_lines.npy", lines)

    folder = cache.get("text", identity(corpus), build)
    return Text(
        corpus,
        {language: Ragged(folder / language, np.uint8) for language in corpus.languages},
        *(np.load(folder / f"_{name}.npy", mmap_mode="r") for name in Text._fields[2:]),
    )


def _exact_hash(row: tuple[bytes, ...]) -> bytes:
    return hashlib.blake2b(b"\0".join(row), digest_size=8).digest()
