"""Attention: the scores that a language can own, and the weighted sum (Eq. 6 and 7)."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from uvmt_jax.models.layers import Linear


def split_heads(x: Float[Array, "T B D"], heads: int) -> Float[Array, "B N T d"]:
    return x.reshape(*x.shape[:2], heads, -1).transpose(1, 2, 0, 3)


class GeneralScore(nn.Module):
    """`h_t . (W_a h_s)` (Luong et al. 2015), over the root of the head's size."""

    width: int
    heads: int
    dtype: DTypeLike

    def setup(self) -> None:
        self.w_a = Linear(self.width, self.dtype)

    def keys(self, memory: Float[Array, "S B D"]) -> Float[Array, "B N S d"]:
        """The part of the score that depends on the source alone, computed once a sentence."""
        return split_heads(self.w_a(memory), self.heads)

    def __call__(
        self, queries: Float[Array, "T B D"], keys: Float[Array, "B N S d"]
    ) -> Float[Array, "B N T S"]:
        queries = split_heads(queries * keys.shape[-1] ** -0.5, self.heads)
        return jnp.einsum("bntd,bnsd->bnts", queries, keys)


class PaperScore(GeneralScore):
    """Eq. 12, read as `sum_k v_a[k] * h_t[k] * (W_a h_s)[k]`. Each head sums its own `k`."""

    def setup(self) -> None:
        super().setup()
        self.v_a = self.param("v_a", nn.initializers.ones, (self.width,))

    def __call__(
        self, queries: Float[Array, "T B D"], keys: Float[Array, "B N S d"]
    ) -> Float[Array, "B N T S"]:
        return super().__call__(queries * self.v_a, keys)


SCORES: dict[str, type[GeneralScore]] = {"paper": PaperScore, "general": GeneralScore}


def attend(
    scores: Float[Array, "B N T S"], values: Float[Array, "B N S d"], visible: Bool[Array, "B T S"]
) -> tuple[Float[Array, "T B D"], Float[Array, "T B S"]]:
    """The context vectors, and the weights averaged over the heads."""
    # A finite mask: padding sees nothing at all, and must not make a NaN of it.
    weights = jax.nn.softmax(jnp.where(visible[:, None], scores, -1e9))
    context = jnp.einsum("bnts,bnsd->bntd", weights, values).transpose(2, 0, 1, 3)
    return context.reshape(*context.shape[:2], -1), weights.mean(1).swapaxes(0, 1)
