"""Rows of tokens, each holding whole sentences end to end and then padding.

    tokens     a b END c END PAD
    previous   END a b END c END
    sentence   0 0 0   1 1   2

The tokens alone say where sentences begin, so a batch needs no masks beside them.
"""

from typing import NamedTuple

import jax.numpy as jnp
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
