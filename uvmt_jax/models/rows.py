"""Rows of tokens, each holding whole sentences end to end and then padding.

    tokens     a b END c END PAD
    previous   END a b END c END
    sentence   0 0 0   1 1   2

The tokens alone say where sentences begin, so a batch needs no masks beside them.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from uvmt_jax.tokens import END, PAD


class Rows(NamedTuple):
    tokens: Int[Array, "T B"]

    @property
    def previous(self) -> Int[Array, "T B"]:
        return jnp.pad(self.tokens[:-1], ((1, 0), (0, 0)), constant_values=END)

    @property
    def is_first(self) -> Bool[Array, "T B"]:
        return self.previous == END

    @property
    def is_last(self) -> Bool[Array, "T B"]:
        return self.tokens == END

    @property
    def is_token(self) -> Bool[Array, "T B"]:
        return self.tokens != PAD

    @property
    def sentence(self) -> Int[Array, "T B"]:
        """The number, within its row, of the sentence at each position."""
        return jnp.cumsum(self.is_first, axis=0) - 1

    def visible_from(self, sentence: Int[Array, "Q B"]) -> Bool[Array, "B Q T"]:
        """The tokens that queries see, each of which asks about one `sentence` of its row."""
        return (sentence.T[:, :, None] == self.sentence.T[:, None]) & self.is_token.T[:, None]


def positions(is_first: Bool[Array, "T B"], start: Int[Array, " B"] | int = 0) -> Int[Array, "T B"]:
    """The place of each token within its sentence, in rows that go on from `start`."""
    index = jnp.arange(len(is_first))[:, None]
    return index - lax.cummax(jnp.where(is_first, index, -start), axis=0)
