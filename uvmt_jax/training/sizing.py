"""Picking the settings that `Config.auto` lists, from the amount of training data."""

import bisect
import math
from typing import Any, NamedTuple

from uvmt_jax.config import MODEL_KEYS, Config, DataConfig
from uvmt_jax.config_file import settings_of, with_values
from uvmt_jax.data.cache import Cache
from uvmt_jax.data.cleaning import clean, rows_kept
from uvmt_jax.data.texts import Text, store_text
from uvmt_jax.runs.model import open_description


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
    Size(0.15, 1000, 128, 1, 1, 256, 0.3, 1024, 0.007, 0.3),
    Size(1.0, 2000, 192, 2, 1, 512, 0.3, 1024, 0.005, 0.2),
    Size(20, 4000, 256, 2, 1, 768, 0.15, 2048, 0.004, 0.1),
    Size(200, 16000, 512, 3, 2, 2048, 0.1, 8192, 0.003, 0.1),
    Size(math.inf, 32000, 1024, 4, 2, 4096, 0.1, 16384, 0.002, 0.1),
)
FINE_TUNING_RATE = 0.002
SPARE_PIECES = 600  # beside the characters: bytes, placeholders and the commonest words
SAMPLE = 200_000  # rows whose characters are counted


def with_picks(config: Config, cache: Cache) -> Config:
    """`config`, whose corpora are located, with a value for each key that it leaves to `auto`."""
    if not config.auto:
        return config
    config = with_values(config, settings_of(Config()))
    texts = [store_text(cache, corpus) for corpus in config.data.train]
    megabytes = sum(_megabytes(text, config.data) for text in texts)
    size = SIZES[bisect.bisect_left([size.megabytes for size in SIZES], megabytes)]
    picks: dict[str, Any] = {key: getattr(size, key.split(".")[-1], None) for key in config.auto}
    picks["train.steps"] = 0
    picks["data.vocabulary"] = max(size.vocabulary, max(map(_characters, texts)) + SPARE_PIECES)
    if config.init:
        parent = open_description(config.init)
        adds = set(config.data.languages) - set(parent.vocabularies)
        inherited = MODEL_KEYS if adds else (*MODEL_KEYS, "data.vocabulary")
        picks |= {key: settings_of(parent.config)[key] for key in inherited}
        if not (adds and config.train.freeze == "auto"):
            picks["train.learning_rate"] = min(size.learning_rate, FINE_TUNING_RATE)
    return with_values(config, picks)


def _megabytes(text: Text, config: DataConfig) -> float:
    rows = rows_kept(clean(text, config))
    sides = [column.lengths[rows].sum() for column in text.columns.values()]
    return float(sum(sides)) / 2e6


def _characters(text: Text) -> int:
    rows = range(0, len(text.lines), 1 + len(text.lines) // SAMPLE)
    return max(len(set("".join(column.texts(rows)))) for column in text.columns.values())
