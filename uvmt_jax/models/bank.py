"""The `LanguageBank`: everything that belongs to one language and to no other."""

from collections.abc import Collection, Mapping
from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from uvmt_jax.config import ModelConfig
from uvmt_jax.models.adapters import SourceAdapter, TargetAdapter
from uvmt_jax.models.attention import attention_layers
from uvmt_jax.models.head import Head

BY_TOKEN = ("table", "source_table", "target_table", "head_table", "head_bias")  # a row for each id


def is_used(names: Collection[str], reads: bool, writes: bool) -> bool:
    """Whether the parameter at this path has a part in reading its language, or in writing it."""
    if "table" in names:
        return reads or writes
    return reads if "source_table" in names or "source_adapter" in names else writes


def head_of(entry: Mapping[str, Any]) -> tuple[Any, Any]:
    """The table and the bias of the head, among an entry's weights."""
    return entry["head_table" if "head_table" in entry else "table"], entry["head_bias"]


class LanguageEntry(nn.Module):
    """A language's embeddings (Eq. 10 and 11), attention weights (Eq. 13) and head (Eq. 14)."""

    config: ModelConfig
    vocabulary: int
    dtype: DTypeLike

    def setup(self) -> None:
        c = self.config
        if c.tied:
            table = self.param(
                "table", nn.initializers.normal(c.width**-0.5), (self.vocabulary, c.width)
            )
            self.source_table = self.target_table = self.head_table = table
        else:
            glorot, shape = (
                nn.initializers.glorot_uniform(),
                (self.vocabulary, c.embedding or c.width),
            )
            self.source_table = self.param("source_table", glorot, shape)
            self.target_table = self.param("target_table", glorot, shape)
            self.head_table = self.param("head_table", glorot, (self.vocabulary, c.width))
        self.head_bias = self.param("head_bias", nn.initializers.zeros, (self.vocabulary,))
        self.attention = [] if c.shared_attention else attention_layers(c, self.dtype)
        self.source_adapter = SourceAdapter(c, self.dtype)
        self.target_adapter = TargetAdapter(self.dtype)

    def embed_source(self, tokens: Int[Array, "S B"]) -> Float[Array, "S B E"]:
        return self._embed(self.source_table, tokens)

    def embed_target(self, tokens: Int[Array, "T B"]) -> Float[Array, "T B E"]:
        return self._embed(self.target_table, tokens)

    def adapt(self, name: str, x: Array, *more: Any) -> Array:
        """`x`, through the adapter of this name if the entry's weights hold one."""
        return getattr(self, name)(x, *more) if self.has_variable("params", name) else x

    def head(self, size: Int[Array, ""]) -> Head:
        return Head(self.head_table, self.head_bias, size)

    def _embed(self, table: Array, tokens: Array) -> Array:
        return jnp.asarray(table)[tokens].astype(float) * table.shape[-1] ** 0.5


class LanguageBank(nn.Module):
    """One `LanguageEntry` for each name, all of one shape."""

    config: ModelConfig
    vocabulary: int
    dtype: DTypeLike
    languages: tuple[str, ...]

    def setup(self) -> None:
        self.entries = {
            name: LanguageEntry(self.config, self.vocabulary, self.dtype) for name in self.languages
        }

    def __getitem__(self, language: str) -> LanguageEntry:
        return self.entries[language]
