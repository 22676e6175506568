"""Every setting, as frozen dataclasses. `docs/configuration.md` explains them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, NamedTuple

from uvmt_jax.errors import UserError, nearest
from uvmt_jax.languages import canonical
from uvmt_jax.limits import MAX_BEAM, MAX_TOKENS

PHRASEBOOK, BUILTIN_MODEL, NO_PARENT = "builtin:phrasebook", "builtin", "none"
CORPORA = ("train", "valid", "test", "monolingual")  # the keys of `DataConfig` that list corpora
MODEL_KEYS = ("model.width", "model.feed_forward", "model.encoder_layers", "model.decoder_layers")
AUTO_KEYS = (  # those that can be picked from the training data
    *("init", "data.vocabulary", *MODEL_KEYS, "model.dropout", "train.steps", "train.batch_tokens"),
    *("train.learning_rate", "train.weight_decay", "train.freeze"),
)


class Range(NamedTuple):
    low: float
    high: float = 2**31 - 1


Count = Annotated[int, Range(0)]
Positive = Annotated[int, Range(1)]
Amount = Annotated[float, Range(0)]
Fraction = Annotated[float, Range(0, 1)]
Beam = Annotated[int, Range(1, MAX_BEAM)]
Precision = Literal["auto", "bfloat16", "float32"]


@dataclass(frozen=True)
class Corpus:
    """One file with a column for each language, or one line-aligned file for each."""

    path: tuple[str, ...]
    languages: tuple[str, ...] = ()
    url: tuple[str, ...] = ()
    sha256: tuple[str, ...] = ()
    encoding: str = "utf-8"
    columns: tuple[str, ...] = ()
    sheet: str = ""
    weight: Annotated[float, Range(0.001, 1000)] = 1.0
    directions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        given = self.languages or (("en", "es", "fr") if self.path == (PHRASEBOOK,) else ())
        object.__setattr__(self, "languages", tuple(map(canonical, given)))
        if self.languages and len(self.columns) not in (0, len(self.languages)):
            raise UserError(f"{self.name}: name one column for each of its languages.")
        if not self.path or (self.languages and len(self.path) not in (1, len(self.languages))):
            raise UserError(f"{self.name}: give one file, or one for each of its languages.")
        if any(len(values) not in (0, len(self.path)) for values in (self.url, self.sha256)):
            raise UserError(f"{self.name}: url and sha256 need one value for each path.")

    @property
    def name(self) -> str:
        return ", ".join(self.path)


@dataclass(frozen=True)
class DataConfig:
    train: tuple[Corpus, ...] = ()
    valid: tuple[Corpus, ...] = ()
    test: tuple[Corpus, ...] = ()
    monolingual: tuple[Corpus, ...] = ()
    valid_size: Count = 1000
    test_size: Count = 2000
    vocabulary: Annotated[int, Range(1, 1_000_000)] = 4000
    subwords: Literal["bpe", "unigram"] = "bpe"
    max_length: Annotated[int, Range(4, MAX_TOKENS)] = 128
    max_ratio: Amount = 3.0
    deduplicate: bool = True

    @property
    def languages(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(code for corpus in self.train for code in corpus.languages))

    def map(self, change: Callable[[Corpus], Corpus]) -> DataConfig:
        return replace(self, **{role: tuple(map(change, getattr(self, role))) for role in CORPORA})  # type: ignore[arg-type]


@dataclass(frozen=True)
class ModelConfig:
    core: str = "recurrent"
    cell: str = "gru"
    width: Positive = 192
    embedding: Count = 0
    encoder_layers: Positive = 2
    decoder_layers: Positive = 1
    bidirectional: bool = True
    residual: bool = True
    tied: bool = True
    attention: str = "paper"
    shared_attention: bool = False
    feed_context: bool = False
    heads: Positive = 4
    feed_forward: Count = 512
    rematerialize: bool = False
    # The rate is traced, so models that differ in it alone are equal and share their programs.
    dropout: Annotated[float, Range(0, 0.99)] = field(default=0.1, compare=False)

    def __post_init__(self) -> None:
        if self.width % self.heads or self.width % 2:
            raise UserError("model.width must be even, and a multiple of model.heads.")
        if self.embedding not in (0, self.width) and (self.tied or self.residual):
            raise UserError("model.embedding must equal model.width in a tied or residual model.")
        if self.core == "transformer":
            recurrent = self.cell != "gru" or self.feed_context or not self.bidirectional
            if recurrent or not (self.residual and self.feed_forward):
                raise UserError(
                    "A Transformer needs model.residual and model.feed_forward, and the defaults "
                    "of model.cell, model.feed_context and model.bidirectional."
                )


@dataclass(frozen=True)
class TrainConfig:
    steps: Count = 0
    batch_tokens: Positive = 1024
    accumulation: Annotated[int, Range(1, 1024)] = 1
    directions: tuple[str, ...] = ()
    temperature: Annotated[float, Range(0.1, 1000)] = 1.0
    back_translation: Annotated[float, Range(0.01, 1)] = 0.5
    back_translation_after: Annotated[float, Range(0, 0.9)] = 0.25
    freeze: Literal["auto", "nothing"] = "auto"
    objective: str = ""
    optimizer: Literal["muon", "adam"] = "muon"
    learning_rate: Amount = 0.007
    warmup: Fraction = 0.03
    decay: Fraction = 0.7
    weight_decay: Amount = 0.15
    clip_norm: Amount = 2.0
    label_smoothing: Fraction = 0.1
    placeholders: Fraction = 0.12
    noise: Fraction = 0.1
    log_every: Positive = 50


@dataclass(frozen=True)
class ValidationConfig:
    every: Positive = 1000
    beam: Beam = 1
    patience: Count = 10
    sentences: Positive = 4000


@dataclass(frozen=True)
class CheckpointConfig:
    every: Positive = 1000
    minutes: Amount = 10.0
    keep: Positive = 2


@dataclass(frozen=True)
class SearchConfig:
    beam: Beam = 5
    length_penalty: Annotated[float, Range(0, 5)] = 1.0
    margin: Amount = 3.0


@dataclass(frozen=True)
class Config:
    seed: Count = 0
    precision: Precision = "auto"
    init: str = ""
    auto: tuple[str, ...] = ()
    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()
    validation: ValidationConfig = ValidationConfig()
    checkpoint: CheckpointConfig = CheckpointConfig()
    search: SearchConfig = SearchConfig()

    def __post_init__(self) -> None:
        if self.auto == ("all",):
            object.__setattr__(
                self, "auto", tuple(k for k in AUTO_KEYS if k != "init" or not self.init)
            )
        if self.init == NO_PARENT:
            object.__setattr__(self, "init", "")
            object.__setattr__(self, "auto", tuple(key for key in self.auto if key != "init"))
        for key in set(self.auto).difference(AUTO_KEYS):
            raise UserError(f"auto cannot pick {key!r}. {nearest(key, AUTO_KEYS)}")

    @property
    def picked_builtin(self) -> bool:
        """Whether it starts from the bundled model without having asked to."""
        return self.init == BUILTIN_MODEL and "init" in self.auto
