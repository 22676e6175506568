"""From corpus files to clean splits, vocabularies and tokens, streamed into the cache."""

import dataclasses
import hashlib
import itertools
import json
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import Corpus, DataConfig
from uvmt_jax.data import splits
from uvmt_jax.data.cache import Cache
from uvmt_jax.data.cleaning import Fate, Fates, clean, refuse_most, rows_kept
from uvmt_jax.data.dictionary import Dictionary, build_dictionary
from uvmt_jax.data.readers import is_complete, locate, locate_monolingual, read_rows
from uvmt_jax.data.splits import Hashes, HeldOut
from uvmt_jax.data.store import Ragged, RaggedWriter
from uvmt_jax.data.texts import CHUNK, Text, identity, store_text
from uvmt_jax.errors import UserError
from uvmt_jax.text.vocabulary import Vocabulary
from uvmt_jax.tokens import END

VOCABULARY_SAMPLE = 1_000_000  # sentences of each language
DICTIONARY_SAMPLE = 400_000  # tokens of each language


class TrainingCorpus(NamedTuple):
    text: Text
    tokens: dict[str, Ragged]  # each sentence ends in END
    fates: Fates
    rows: NDArray[np.intp]  # those to train on
    dictionary: Dictionary


@dataclasses.dataclass(frozen=True)
class Prepared:
    config: DataConfig  # with the full path and the checksum of every file
    vocabularies: dict[str, Vocabulary]
    train: list[TrainingCorpus]
    valid: list[HeldOut]
    test: list[HeldOut]
    monolingual: list[TrainingCorpus]


def locate_all(config: DataConfig, inherited: Sequence[str] = ()) -> DataConfig:
    """Held-out data may also be in the languages `inherited` from a model."""
    if not config.train:
        raise UserError("No training data. Give --data, or a --config.")
    config = dataclasses.replace(
        config, train=tuple(locate(c, inherited, others=True) for c in config.train)
    )
    known = tuple(dict.fromkeys([*config.languages, *inherited]))
    valid, test = (tuple(locate(c, known) for c in role) for role in (config.valid, config.test))
    monolingual = tuple(
        locate_monolingual(corpus, config.languages) for corpus in config.monolingual
    )
    config = dataclasses.replace(config, valid=valid, test=test, monolingual=monolingual)
    for corpus in config.train:
        if len(set(corpus.languages)) < len(corpus.languages):
            raise UserError(f"{corpus.name}: only held-out corpora may repeat a language.")
    for corpus in (*config.valid, *config.test):
        if unknown := set(corpus.languages) - set(known):
            raise UserError(f"{corpus.name}: no training corpus has {', '.join(sorted(unknown))}.")
    return config


def prepare(
    config: DataConfig,
    cache: Cache = Cache(),  # noqa: B008
    vocabularies: Mapping[str, Vocabulary] | None = None,
    inherited: Hashes | None = None,
    learning: Collection[str] = (),
) -> Prepared:
    """Prepare located corpora. An earlier model brings `vocabularies`, and hashes to hold out.

    Of its languages, those that go on `learning` add the new words to their lists.
    """
    texts = [store_text(cache, corpus) for corpus in (*config.train, *config.monolingual)]
    corpora = [(text, clean(text, config)) for text in texts]
    parallel = corpora[: len(config.train)]
    valid, test = (
        [_store_held_out(cache, c) for c in role] for role in (config.valid, config.test)
    )
    test = test or _hold_out(parallel, config.test_size, splits.hashes_of(valid))
    valid = valid or _hold_out(parallel, config.valid_size, splits.hashes_of(test))
    held_out = splits.hashes_of(valid + test)
    if inherited is not None:
        held_out = np.union1d(held_out, inherited)
    for text, fates in corpora:
        fates[(fates == Fate.KEPT) & splits.shares_sentence(text.hashes, held_out)] = Fate.HELD_OUT
        refuse_most(text, fates, config)

    chosen = dict(vocabularies or {})
    new = [
        language for language in config.languages if language not in chosen or language in learning
    ]
    with ThreadPoolExecutor(2) as pool:
        trained = pool.map(
            lambda code: _vocabulary(cache, config, code, corpora, chosen.get(code)), new
        )
        chosen.update(zip(new, trained, strict=True))
    train = [_tokenize(cache, text, fates, chosen, config) for text, fates in corpora]
    return Prepared(config, chosen, train[: len(parallel)], valid, test, train[len(parallel) :])


def read_held_out(corpus: Corpus) -> HeldOut:
    rows = [row for _, row in read_rows(corpus) if is_complete(row, corpus.languages)]
    if not rows:
        raise UserError(f"{corpus.name} holds no sentence pairs.")
    return HeldOut(corpus.languages, rows)


def _store_held_out(cache: Cache, corpus: Corpus) -> HeldOut:
    def build(folder: Path) -> None:
        (folder / "rows.json").write_text(json.dumps(read_held_out(corpus).rows))

    rows = json.loads((cache.get("held_out", identity(corpus), build) / "rows.json").read_text())
    return HeldOut(corpus.languages, list(map(tuple, rows)))


def _hold_out(corpora: list[tuple[Text, Fates]], size: int, taken: Hashes) -> list[HeldOut]:
    sets = []
    for text, fates in corpora:
        rows = rows_kept(fates)
        if len(chosen := rows[splits.choose(text.hashes[rows], size, taken)]):
            sets.append(HeldOut(text.corpus.languages, text.rows(chosen)))
    return sets


def _vocabulary(
    cache: Cache,
    config: DataConfig,
    language: str,
    corpora: list[tuple[Text, Fates]],
    earlier: Vocabulary | None,
) -> Vocabulary:
    sides = [(text, rows_kept(fates)) for text, fates in corpora if language in text.columns]
    stride = 1 + sum(len(rows) for _, rows in sides) // VOCABULARY_SAMPLE

    def build(folder: Path) -> None:
        sample = []
        for text, rows in sides:
            # Once each, and in the order of their hashes: the file's order must not matter.
            rows = rows[np.argsort(text.exact[rows])]
            hashes = text.hashes[rows, text.corpus.languages.index(language)]
            distinct = rows[np.unique(hashes, return_index=True)[1]]
            sample += text.columns[language].texts(distinct[::stride])
        if earlier:
            vocabulary = earlier.with_words(sample)
        else:
            vocabulary = Vocabulary.train(sample, config.vocabulary, config.subwords, language)
        (folder / "model").write_bytes(vocabulary.model)
        (folder / "words").write_bytes(vocabulary.words)

    used = [(identity(text.corpus), _digest(rows.data)) for text, rows in sides]
    basis = [_identity(earlier)] if earlier else [config.vocabulary, config.subwords]
    folder = cache.get("vocabulary", [used, language, *basis], build)
    return Vocabulary((folder / "model").read_bytes(), (folder / "words").read_bytes())


def _tokenize(
    cache: Cache,
    text: Text,
    fates: Fates,
    vocabularies: Mapping[str, Vocabulary],
    config: DataConfig,
) -> TrainingCorpus:
    with ThreadPoolExecutor(2) as pool:  # one's Python runs while the other's SentencePiece does
        stores = pool.map(
            lambda code: _store_tokens(cache, text, code, vocabularies[code]), text.columns
        )
        tokens = dict(zip(text.columns, stores, strict=True))
    for column in tokens.values():
        fates[(fates == Fate.KEPT) & (column.lengths > config.max_length)] = Fate.TOO_LONG
    refuse_most(text, fates, config)
    rows = rows_kept(fates)
    if len(tokens) == 1:
        return TrainingCorpus(text, tokens, fates, rows, {})
    stride = 1 + max(c.lengths[rows].sum() for c in tokens.values()) // DICTIONARY_SAMPLE
    sample = rows[text.exact[rows] % np.uint64(stride) == 0]
    return TrainingCorpus(text, tokens, fates, rows, _dictionary(cache, text, sample, vocabularies))


def _store_tokens(cache: Cache, text: Text, language: str, vocabulary: Vocabulary) -> Ragged:
    def build(folder: Path) -> None:
        with RaggedWriter(folder / "tokens") as writer:
            for start in range(0, len(text.lines), CHUNK):
                rows = np.arange(start, min(start + CHUNK, len(text.lines)))
                sentences = vocabulary.encode(text.columns[language].texts(rows))
                for ids in sentences:
                    ids.append(END)
                flat = np.fromiter(itertools.chain.from_iterable(sentences), np.int32)
                writer.add(flat.tobytes(), map(len, sentences))

    key = [identity(text.corpus), language, _identity(vocabulary)]
    return Ragged(cache.get("tokens", key, build) / "tokens", np.int32)


def _dictionary(
    cache: Cache, text: Text, rows: NDArray[np.intp], vocabularies: Mapping[str, Vocabulary]
) -> Dictionary:
    def build(folder: Path) -> None:
        columns = {code: column.texts(rows) for code, column in text.columns.items()}
        (folder / "words.json").write_text(json.dumps(build_dictionary(columns, vocabularies)))

    used = [_identity(vocabularies[code]) for code in text.columns]
    folder = cache.get("dictionary", [identity(text.corpus), _digest(rows.data), used], build)
    return json.loads((folder / "words.json").read_text())  # type: ignore[no-any-return]


def _identity(vocabulary: Vocabulary) -> str:
    return _digest(vocabulary.model + vocabulary.words)


def _digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()
