"""The Universal Vector model: a shared encoder and decoder between entries of a `LanguageBank`."""

from collections.abc import Callable

import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from uvmt_jax.config import ModelConfig
from uvmt_jax.models.attention import split_heads
from uvmt_jax.models.bank import LanguageBank
from uvmt_jax.models.decoder import Decoded, Decoder, Memory, State
from uvmt_jax.models.encoder import Encoder
from uvmt_jax.models.head import Head
from uvmt_jax.models.layers import no_dropout
from uvmt_jax.models.rows import Rows
from uvmt_jax.tokens import END

Drop = Callable[[Array], Array]
ROLES = ("a", "b")  # the two entries in play, whichever languages they belong to


class UniversalVector(nn.Module):
    config: ModelConfig
    vocabulary: int  # the rows of every language's tables
    dtype: DTypeLike = jnp.float32  # of the operands of products; all else is float32
    languages: tuple[str, ...] = ROLES

    def setup(self) -> None:
        self.bank = LanguageBank(self.config, self.vocabulary, self.dtype, self.languages)
        self.encoder = Encoder(self.config, self.dtype)
        self.decoder = Decoder(self.config, self.dtype)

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
        memory = self.encode(source, target, source_tokens, rows.sentence, dropout)
        state = self.empty_state(target_tokens.shape[1])
        return self.decode(target, rows.previous, state, memory, dropout)

    def encode(
        self,
        source: str,
        target: str,
        tokens: Int[Array, "S B"],
        sentence: Int[Array, "T B"],
        dropout: Drop = no_dropout,
    ) -> Memory:
        """Read the source for queries that each ask about one `sentence` of their row."""
        rows = Rows(tokens)
        states = self.encoder(dropout(self.bank[source].embed_source(tokens)), rows, dropout)
        visible = (sentence.T[:, :, None] == rows.sentence.T[:, None]) & rows.is_token.T[:, None]
        return Memory(
            keys=[score.keys(states) for score in self.bank[target].attention],
            values=split_heads(states, self.config.heads),
            visible=visible,
            first_state=None if self.config.residual else self._final_states(states, rows, visible),
        )

    def decode(
        self,
        target: str,
        previous: Int[Array, "T B"],
        state: State,
        memory: Memory,
        dropout: Drop = no_dropout,
    ) -> Decoded:
        entry = self.bank[target]
        x = dropout(entry.embed_target(previous))
        return self.decoder(x, previous == END, state, memory, entry.attention, dropout)

    def head(self, language: str, size: Int[Array, ""]) -> Head:
        return self.bank[language].head(size)

    @nn.nowrap
    def empty_state(self, rows: int) -> State:
        return [jnp.zeros((rows, self.config.width))] * self.config.decoder_layers

    def _final_states(
        self, states: Float[Array, "S B D"], rows: Rows, visible: Bool[Array, "B T S"]
    ) -> Float[Array, "B T D"]:
        """The encoder's state once it has read the whole sentence, in each direction."""
        ends = jnp.stack([rows.is_last, rows.is_first][: 1 + self.config.bidirectional])
        picks = visible[:, None] & ends.transpose(2, 0, 1)[:, :, None]
        final = jnp.einsum("bnts,bnsd->btnd", picks.astype(float), split_heads(states, len(ends)))
        return final.reshape(*final.shape[:2], -1)
