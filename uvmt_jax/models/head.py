"""The output head (Eq. 14) and its cross-entropy."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from uvmt_jax.models.products import operands, outer_sum, product, transposed_product
from uvmt_jax.tokens import NEVER


class Head(NamedTuple):
    """`logits = table @ h + bias`, for the first `size` ids of a padded table."""

    table: Float[Array, "V D"]
    bias: Float[Array, " V"]
    size: Int[Array, ""]

    @property
    def is_real(self) -> Array:
        return jnp.arange(len(self.bias)) < self.size


def logits(head: Head, h: Float[Array, "*N D"], dtype: DTypeLike) -> Float[Array, "*N V"]:
    bias = jnp.where(head.is_real, head.bias, NEVER)
    return transposed_product(*operands(h, head.table, dtype)) + bias


@partial(jax.custom_vjp, nondiff_argnums=(4,))
def cross_entropy(
    head: Head,
    h: Float[Array, "T B D"],
    labels: Int[Array, "T B"],
    smoothing: Float[Array, ""],
    dtype: DTypeLike,
) -> Float[Array, "T B"]:
    """`logsumexp(logits) - (1 - smoothing) * logits[label] - smoothing * mean(logits)`.

    Arrays as wide as the vocabulary are the largest in a step, so only the first term uses them.
    The other two are linear in the table: they take one row of it and its mean row.
    """
    return _forward(head, h, labels, smoothing, dtype)[0]


def _forward(
    head: Head, h: Array, labels: Array, smoothing: Array, dtype: DTypeLike
) -> tuple[Array, Any]:
    table, bias = head.table.astype(dtype), jnp.where(head.is_real, head.bias, NEVER)
    scores = transposed_product(h.astype(dtype), table)
    top = scores.max(-1, keepdims=True) + bias.max()  # a bound, which saves a pass to add the bias
    unnormalized = jnp.exp(scores + bias - top).astype(dtype)
    total = unnormalized.sum(-1, dtype=jnp.float32)

    def expected_logit(table: Array, bias: Array, h: Array) -> Array:
        uniform = smoothing * head.is_real / head.size
        row = (1 - smoothing) * table[labels] + uniform @ table
        return (row * h).sum(-1) + (1 - smoothing) * bias[labels] + uniform @ bias

    expected, pull_back = jax.vjp(expected_logit, head.table, head.bias, h)
    loss = top[..., 0] + jnp.log(total) - expected
    return loss, (table, h, unnormalized, total, pull_back)


def _backward(dtype: DTypeLike, saved: Any, d_loss: Array) -> tuple[Any, ...]:
    table, h, unnormalized, total, pull_back = saved
    d_table, d_bias, d_h = pull_back(-d_loss)
    scale = (d_loss / total)[..., None]  # softmax = unnormalized / total, applied to the small side
    d_h += scale * product(unnormalized, table)
    scaled = jnp.concatenate([scale * h, scale], axis=-1).astype(dtype)
    d_both = outer_sum(scaled, unnormalized)
    return Head(d_table + d_both[:-1].T, d_bias + d_both[-1], None), d_h, None, None  # type: ignore[arg-type]


cross_entropy.defvjp(_forward, _backward)
