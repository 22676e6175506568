"""The Universal Vector model: a shared encoder and decoder between entries of a `LanguageBank`."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from uvmt_jax.config import ModelConfig
from uvmt_jax.errors import UserError, nearest
from uvmt_jax.models.attention import (
    SCORES,
    DotScore,
    States,
    Visible,
    attention_layers,
    split_heads,
)
from uvmt_jax.models.bank import LanguageBank
from uvmt_jax.models.cells import CELLS
from uvmt_jax.models.decoder import Decoded, Decoder, Encoded
from uvmt_jax.models.encoder import Encoder
from uvmt_jax.models.head import Head
from uvmt_jax.models.layers import Drop, no_dropout
from uvmt_jax.models.products import mix
from uvmt_jax.models.rows import Rows
from uvmt_jax.models.transformer import TransformerDecoder, TransformerEncoder
from uvmt_jax.tokens import END

ROLES = ("a", "b")  # the two entries in play, whichever languages they belong to
CORES: dict[str, tuple[Any, Any]] = {
    "recurrent": (Encoder, Decoder),
    "transformer": (TransformerEncoder, TransformerDecoder),
}


def check_names(config: ModelConfig) -> None:
    """The tables may hold a user's own entries, so a config alone cannot check these."""
    for key, known in {"core": [*CORES], "cell": [*CELLS], "attention": [*SCORES]}.items():
        if (name := getattr(config, key)) not in known:
            raise UserError(f"model.{key} cannot be {name!r}. {nearest(name, known)}")


class UniversalVector(nn.Module):
    config: ModelConfig
    vocabulary: int  # the rows of every language's tables
    dtype: DTypeLike = jnp.float32  # of the operands of products; all else is float32
    languages: tuple[str, ...] = ROLES

    def setup(self) -> None:
        c = self.config
        self.bank = LanguageBank(c, self.vocabulary, self.dtype, self.languages)
        self.encoder, self.decoder = (module(c, self.dtype) for module in CORES[c.core])
        self.attention = attention_layers(c, self.dtype) if c.shared_attention else []

    def __call__(
        self,
        source: str,
        target: str,
        source_tokens: Int[Array, "S B"],
        target_tokens: Int[Array, "T B"],
        dropout: Drop = no_dropout,
    ) -> Decoded:
        """Teacher forcing: the decoder's output for each target token, given those before it."""
        rows = Rows(target_tokens)
        encoded = self.encode(source, target, source_tokens, rows.sentence, dropout)
        state = self.empty_state(target_tokens.shape[1])
        return self.decode(target, rows.previous, state, encoded, dropout)

    def encode(
        self,
        source: str,
        target: str,
        tokens: Int[Array, "S B"],
        sentence: Int[Array, "T B"],
        dropout: Drop = no_dropout,
    ) -> Encoded:
        """Read the source for queries that each ask about one `sentence` of their row."""
        c, rows = self.config, Rows(tokens)
        x = dropout(self.bank[source].embed_source(tokens))
        states = self.encoder(self.bank[source].adapt("source_adapter", x, rows), rows, dropout)
        visible = rows.visible_from(sentence)
        needs_summary = not c.residual or c.feed_context or c.attention == "none"
        return Encoded(
            keys=[attention.keys(states) for attention in self._attention(target)],
            values=self.decoder.values(states),
            visible=visible,
            summary=self._final_states(states, rows, visible) if needs_summary else None,
        )

    def decode(
        self,
        target: str,
        previous: Int[Array, "T B"],
        state: Any,
        source: Encoded,
        dropout: Drop = no_dropout,
    ) -> Decoded:
        x = dropout(self.bank[target].embed_target(previous))
        outputs, *rest = self.decoder(
            x, previous == END, state, source, self._attention(target), dropout
        )
        return Decoded(self.bank[target].adapt("target_adapter", outputs), *rest)

    def head(self, language: str, size: Int[Array, ""]) -> Head:
        return self.bank[language].head(size)

    @nn.nowrap
    def empty_state(self, rows: int, length: int = 0) -> Any:
        """For `length` further calls of `decode`."""
        return CORES[self.config.core][1].empty_state(self.config, rows, length)

    def _attention(self, target: str) -> Sequence[DotScore]:
        return self.attention or self.bank[target].attention

    def _final_states(self, states: States, rows: Rows, visible: Visible) -> Float[Array, "B T D"]:
        """The encoder's state once it has read the whole sentence, in each direction."""
        ends = jnp.stack([rows.is_last, rows.is_first][: 1 + self.config.bidirectional])
        picks = visible[:, None] & ends.transpose(2, 0, 1)[:, :, None]
        final = mix(picks.astype(float), split_heads(states, len(ends))).swapaxes(1, 2)
        return final.reshape(*final.shape[:2], -1)
