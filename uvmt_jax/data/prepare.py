"""From corpus files to clean splits, vocabularies and tokens, streamed into the cache."""

import array
import contextlib
import dataclasses
import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import Corpus, DataConfig
from uvmt_jax.data import splits
from uvmt_jax.data.cache import Cache
from uvmt_jax.data.readers import is_complete, read_rows
from uvmt_jax.data.sources import locate
from uvmt_jax.data.splits import Hashes, HeldOut
from uvmt_jax.data.store import Ragged, RaggedWriter
from uvmt_jax.data.vocabulary import Vocabulary
from uvmt_jax.errors import UserError
from uvmt_jax.tokens import END

VOCABULARY_SAMPLE = 1_000_000  # sentences of each language
CHUNK = 10_000


class Text(NamedTuple):
    """The complete rows of a corpus."""

    corpus: Corpus
    columns: dict[str, Ragged]
    hashes: Hashes  # [rows, languages]
    incomplete: int

    def rows(self, indices: NDArray[np.intp]) -> list[tuple[str, ...]]:
        return list(zip(*(column.texts(indices) for column in self.columns.values()), strict=True))


class TrainingCorpus(NamedTuple):
    text: Text
    tokens: dict[str, Ragged]  # each sentence ends in END
    rows: NDArray[np.intp]  # those to train on
    held_out: int  # rows that are held out, or share a sentence with one that is
    too_long: int


@dataclasses.dataclass(frozen=True)
class Prepared:
    config: DataConfig  # with the full path and the checksum of every file
    vocabularies: dict[str, Vocabulary]
    train: list[TrainingCorpus]
    valid: list[HeldOut]
    test: list[HeldOut]


def locate_all(config: DataConfig) -> DataConfig:
    if not config.train:
        raise UserError("No training data. Give --data and --languages, or a --config.")
    for corpus in (*config.valid, *config.test):
        if unknown := set(corpus.languages) - set(config.languages):
            raise UserError(f"{corpus.name}: no training corpus has {', '.join(sorted(unknown))}.")
    return config.map(locate)


def prepare(
    config: DataConfig,
    cache: Cache = Cache(),  # noqa: B008
    vocabularies: Mapping[str, Vocabulary] | None = None,
    inherited: Hashes | None = None,
) -> Prepared:
    """Prepare located corpora. An earlier model brings `vocabularies`, and hashes to hold out."""
    texts = [_store_text(cache, corpus) for corpus in config.train]
    valid, test = (
        [_store_held_out(cache, c) for c in role] for role in (config.valid, config.test)
    )
    test = test or _hold_out(texts, config.test_size, splits.hashes_of(valid))
    valid = valid or _hold_out(texts, config.valid_size, splits.hashes_of(test))
    held_out = splits.hashes_of(valid + test)
    if inherited is not None:
        held_out = np.union1d(held_out, inherited)
    clean = [np.flatnonzero(~splits.shares_sentence(text.hashes, held_out)) for text in texts]
    for text, rows in zip(texts, clean, strict=True):
        if not len(rows):
            raise UserError(f"{text.corpus.name}: every row shares a sentence with held-out data.")

    def vocabulary_of(language: str) -> Vocabulary:
        return _train_vocabulary(cache, config, language, list(zip(texts, clean, strict=True)))

    with ThreadPoolExecutor(2) as pool:
        trained = {} if vocabularies else pool.map(vocabulary_of, config.languages)
        chosen = dict(vocabularies or zip(config.languages, trained, strict=True))
    train = [
        _tokenize(cache, text, rows, chosen, config.max_length)
        for text, rows in zip(texts, clean, strict=True)
    ]
    return Prepared(config, chosen, train, valid, test)


def read_held_out(corpus: Corpus) -> HeldOut:
    rows = [row for row in read_rows(corpus) if is_complete(row, corpus.languages)]
    if not rows:
        raise UserError(f"{corpus.name} holds no sentence pairs.")
    return HeldOut(corpus.languages, rows)


def identity(corpus: Corpus) -> list[object]:
    """What a located corpus holds, wherever it lies."""
    return [corpus.sha256, corpus.languages, corpus.encoding]


def _store_text(cache: Cache, corpus: Corpus) -> Text:
    def build(folder: Path) -> None:
        hashes, incomplete = array.array("Q"), 0
        with contextlib.ExitStack() as stack:
            writers = [stack.enter_context(RaggedWriter(folder / c)) for c in corpus.languages]
            rows = read_rows(corpus)
            while chunk := list(itertools.islice(rows, CHUNK)):
                complete = list(filter(all, chunk))
                incomplete += len(chunk) - len(complete)
                hashes.frombytes(splits.sentence_hashes(itertools.chain(*complete)).tobytes())
                for writer, column in zip(writers, zip(*complete, strict=True), strict=False):
                    encoded = list(map(str.encode, column))
                    writer.add(b"".join(encoded), map(len, encoded))
        if not hashes:
            raise UserError(f"{corpus.name} holds no sentence pairs.")
        np.save(folder / "_hashes.npy", np.reshape(hashes, (-1, len(writers))))
        (folder / "_incomplete.json").write_text(json.dumps(incomplete))

    folder = cache.get("text", identity(corpus), build)
    return Text(
        corpus,
        {language: Ragged(folder / language, np.uint8) for language in corpus.languages},
        np.load(folder / "_hashes.npy", mmap_mode="r"),
        json.loads((folder / "_incomplete.json").read_text()),
    )


def _store_held_out(cache: Cache, corpus: Corpus) -> HeldOut:
    def build(folder: Path) -> None:
        (folder / "rows.json").write_text(json.dumps(read_held_out(corpus).rows))

    rows = json.loads((cache.get("held_out", identity(corpus), build) / "rows.json").read_text())
    return HeldOut(corpus.languages, list(map(tuple, rows)))


def _hold_out(texts: list[Text], size: int, taken: Hashes) -> list[HeldOut]:
    sets = [
        HeldOut(text.corpus.languages, text.rows(splits.choose(text.hashes, size, taken)))
        for text in texts
    ]
    return [held_out for held_out in sets if held_out.rows]


def _train_vocabulary(
    cache: Cache, config: DataConfig, language: str, corpora: list[tuple[Text, NDArray[np.intp]]]
) -> Vocabulary:
    corpora = [(text, rows) for text, rows in corpora if language in text.columns]
    stride = 1 + sum(len(rows) for _, rows in corpora) // VOCABULARY_SAMPLE

    def sample() -> Iterator[str]:
        for text, rows in corpora:
            # Once each, and in the order of their hashes: the file's order must not matter.
            hashes = text.hashes[rows, text.corpus.languages.index(language)]
            distinct = rows[np.unique(hashes, return_index=True)[1]]
            yield from text.columns[language].texts(distinct[::stride])

    def build(folder: Path) -> None:
        vocabulary = Vocabulary.train(sample(), config.vocabulary, config.subwords, language)
        (folder / "model").write_bytes(vocabulary.model)

    used = [
        (identity(text.corpus), hashlib.sha256(rows.data).hexdigest()) for text, rows in corpora
    ]
    folder = cache.get("vocabulary", [used, language, config.vocabulary, config.subwords], build)
    return Vocabulary((folder / "model").read_bytes())


def _tokenize(
    cache: Cache,
    text: Text,
    rows: NDArray[np.intp],
    vocabularies: Mapping[str, Vocabulary],
    max_length: int,
) -> TrainingCorpus:
    with ThreadPoolExecutor(2) as pool:  # one's Python runs while the other's SentencePiece does
        stores = pool.map(
            lambda code: _store_tokens(cache, text, code, vocabularies[code]), text.columns
        )
        tokens = dict(zip(text.columns, stores, strict=True))
    longest = np.max([column.lengths[rows] for column in tokens.values()], axis=0)
    kept = rows[longest <= max_length]
    if len(kept) < len(rows) / 2:
        raise UserError(
            f"{text.corpus.name}: most rows are longer than data.max_length = {max_length} tokens "
            f"(the median is {np.median(longest):.0f}). Raise it, or split them into sentences."
        )
    return TrainingCorpus(text, tokens, kept, len(text.hashes) - len(rows), len(rows) - len(kept))


def _store_tokens(cache: Cache, text: Text, language: str, vocabulary: Vocabulary) -> Ragged:
    def build(folder: Path) -> None:
        with RaggedWriter(folder / "tokens") as writer:
            for start in range(0, len(text.hashes), CHUNK):
                rows = np.arange(start, min(start + CHUNK, len(text.hashes)))
                sentences = vocabulary.encode(text.columns[language].texts(rows))
                for ids in sentences:
                    ids.append(END)
                flat = np.fromiter(itertools.chain.from_iterable(sentences), np.int32)
                writer.add(flat.tobytes(), map(len, sentences))

    key = [identity(text.corpus), language, hashlib.sha256(vocabulary.model).hexdigest()]
    return Ragged(cache.get("tokens", key, build) / "tokens", np.int32)
