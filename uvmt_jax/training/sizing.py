"""Picking the settings that `Config.auto` lists, from the amount of training data."""

import bisect
import dataclasses
import math
from typing import Any, NamedTuple

from uvmt_jax.config import BUILTIN_MODEL, MODEL_KEYS, PHRASEBOOK, Config, DataConfig
from uvmt_jax.config_file import override, settings_of, with_values
from uvmt_jax.data.cache import Cache
from uvmt_jax.data.cleaning import clean, rows_kept
from uvmt_jax.data.texts import Text, store_text
from uvmt_jax.formats.labels import match_languages
from uvmt_jax.runs.model import open_config, open_languages


class Size(NamedTuple):
    megabytes: float  # the most text, on one side of the pairs
    vocabulary: int
    width: int
    encoder_layers: int
    decoder_layers: int
    feed_forward: int
    dropout: float
    batch_tokens: int
    learning_rate: float
    weight_decay: float


SIZES = (
    Size(0.15, 3000, 96, 2, 1, 288, 0.2, 512, 0.01, 0.15),
    Size(1.0, 4000, 128, 2, 1, 384, 0.15, 1024, 0.012, 0.15),
    Size(20, 6000, 256, 2, 2, 768, 0.1, 2048, 0.005, 0.15),
    Size(200, 16000, 512, 3, 2, 2048, 0.1, 8192, 0.003, 0.1),
    Size(math.inf, 32000, 1024, 4, 2, 4096, 0.1, 16384, 0.002, 0.1),
)
FROM_BUILTIN = 2.0  # megabytes, up to which a run starts from the bundled model
FINE_TUNING_RATE = 0.002
SPARE_PIECES = 600  # beside the characters: bytes, placeholders and the commonest words
SAMPLE = 200_000  # rows whose characters are counted


def leaving_shape_to_parent(config: Config) -> Config:
    """A size that is at its default was not asked for, and can only be that of `init`."""
    own, usual = settings_of(config), settings_of(Config())
    unset = [key for key in MODEL_KEYS if config.init and own[key] == usual[key]]
    return dataclasses.replace(config, auto=tuple(dict.fromkeys([*config.auto, *unset])))


def with_picks(config: Config, cache: Cache) -> Config:
    """`config`, whose corpora are located, with a value for each key that it leaves to `auto`."""
    if not config.auto:
        return config
    config = with_values(config, settings_of(Config()))
    texts = [store_text(cache, corpus) for corpus in config.data.train]
    megabytes = sum(_megabytes(text, config.data) for text in texts)
    size = SIZES[bisect.bisect_left([size.megabytes for size in SIZES], megabytes)]
    picks: dict[str, Any] = {key: getattr(size, key.split(".")[-1], None) for key in config.auto}
    picks |= {"init": "", "train.freeze": "auto", "train.steps": 0}
    picks["data.vocabulary"] = max(size.vocabulary, max(map(_characters, texts)) + SPARE_PIECES)
    if megabytes <= FROM_BUILTIN and _may_start_from_builtin(config):
        picks |= {"init": BUILTIN_MODEL, "train.freeze": "nothing"}
    chosen = with_values(config, picks)
    if chosen.init:
        parent = settings_of(open_config(chosen.init))
        adds = set(config.data.languages) - set(open_languages(chosen.init))
        inherited = MODEL_KEYS if adds else (*MODEL_KEYS, "data.vocabulary")
        picks |= {key: parent[key] for key in inherited}
        if not (adds and chosen.train.freeze == "auto"):
            picks["train.learning_rate"] = min(size.learning_rate, FINE_TUNING_RATE)
    return with_values(config, picks)


def _megabytes(text: Text, config: DataConfig) -> float:
    rows = rows_kept(clean(text, config))
    sides = [column.lengths[rows].sum() for column in text.columns.values()]
    return float(sum(sides)) / 2e6


def _characters(text: Text) -> int:
    rows = range(0, len(text.lines), 1 + len(text.lines) // SAMPLE)
    return max(len(set("".join(column.texts(rows)))) for column in text.columns.values())


def _may_start_from_builtin(config: Config) -> bool:
    """It must know one of the languages, and the user must not have asked for another shape."""
    usual = override(Config(), {"model.rematerialize": config.model.rematerialize})
    return (
        {"init", "data.vocabulary", "train.freeze", *MODEL_KEYS} <= set(config.auto)
        and (config.model, config.data.subwords) == (usual.model, usual.data.subwords)
        and all(corpus.path != (PHRASEBOOK,) for corpus in config.data.train)
        and set(match_languages(config.data.languages, open_languages(BUILTIN_MODEL))) != {None}
    )
