"""Matrix products with narrow operands and float32 results, in both passes.

Every choice that depends on the backend is made here.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float


def product(x: Float[Array, "*N I"], kernel: Float[Array, "I O"]) -> Float[Array, "*N O"]:
    """`x @ kernel` on operands as they are given, accumulated and returned in float32."""
    flat = jnp.dot(x.reshape(-1, x.shape[-1]), kernel, preferred_element_type=jnp.float32)
    return flat.reshape(*x.shape[:-1], -1)


def transposed_product(
    x: Float[Array, "*N O"], kernel: Float[Array, "I O"]
) -> Float[Array, "*N I"]:
    """`x @ kernel.T`. Written with a transpose, XLA's CPU backend would widen it to float32."""
    rows = x.reshape(-1, x.shape[-1])
    flat = lax.dot_general(rows, kernel, (([1], [1]), ([], [])), preferred_element_type=jnp.float32)
    return flat.reshape(*x.shape[:-1], -1)


def operands(
    x: Float[Array, "*T B I"], kernel: Array, dtype: DTypeLike
) -> tuple[Float[Array, "*T B I"], Array]:
    """Both rounded to `dtype`, but a lone row takes its kernel as it is stored.

    XLA's CPU backend multiplies a vector in float32, and would widen the kernel at every call.
    """
    kernel = kernel if x.shape[-2] == 1 else kernel.astype(dtype)
    return x.astype(dtype).astype(kernel.dtype), kernel


def transposed_in_parts(
    kernel: Float[Array, "I O"], count: int
) -> Callable[[Sequence[Array]], Array]:
    """`concatenate(parts) @ kernel.T`, as a function of `count` parts."""
    blocks = jnp.split(kernel, count, axis=1)

    def summed(parts: Sequence[Array]) -> Array:  # XLA cannot vectorise a concatenation on a CPU
        return reduce(jnp.add, map(transposed_product, parts, blocks, strict=True))

    def joined(parts: Sequence[Array]) -> Array:
        return transposed_product(jnp.concatenate(parts, axis=-1), kernel)

    return partial(lax.platform_dependent, cpu=summed, default=joined)


def outer_sum(x: Float[Array, "T B I"], y: Float[Array, "T B O"]) -> Float[Array, "I O"]:
    """`einsum("tbi,tbo->io")`, the gradient of a kernel."""

    def transposed_first(x: Array, y: Array) -> Array:
        # XLA's CPU backend widens a product with a transposed left operand to float32, which is
        # three times slower. It cannot fold this transpose into the product.
        columns = lax.optimization_barrier(jnp.moveaxis(x, -1, 0))
        return product(columns.reshape(x.shape[-1], -1), y.reshape(-1, y.shape[-1]))

    direct = partial(jnp.einsum, "tbi,tbo->io", preferred_element_type=jnp.float32)
    return lax.platform_dependent(x, y, cpu=transposed_first, default=direct)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def linear(
    x: Float[Array, "T B I"], kernel: Float[Array, "I O"], dtype: DTypeLike
) -> Float[Array, "T B O"]:
    """`x @ kernel`. Autodiff alone would leave the backward products in float32."""
    return product(*operands(x, kernel, dtype))


def _linear_forward(x: Array, kernel: Array, dtype: DTypeLike) -> tuple[Array, tuple[Array, Array]]:
    x, kernel = x.astype(dtype), kernel.astype(dtype)
    return product(x, kernel), (x, kernel)


def _linear_backward(
    dtype: DTypeLike, saved: tuple[Array, Array], dy: Array
) -> tuple[Array, Array]:
    x, kernel = saved
    dy = dy.astype(dtype)
    return transposed_product(dy, kernel), outer_sum(x, dy)


linear.defvjp(_linear_forward, _linear_backward)


# Attention's two products. Each is the other's gradient; autodiff's forms are four times slower.


@jax.custom_vjp
def match(queries: Float[Array, "B N T d"], keys: Float[Array, "B N S d"]) -> Array:
    return jnp.einsum("bntd,bnsd->bnts", queries, keys)


@jax.custom_vjp
def mix(weights: Float[Array, "B N T S"], values: Float[Array, "B N S d"]) -> Array:
    return jnp.einsum("bnts,bnsd->bntd", weights, values)


def _flipped(weights: Array) -> Array:
    return lax.optimization_barrier(weights.swapaxes(-1, -2))  # type: ignore[no-any-return]


match.defvjp(
    lambda *given: (match(*given), given),
    lambda given, d: (mix(d, given[1]), mix(_flipped(d), given[0])),
)
mix.defvjp(
    lambda *given: (mix(*given), given),
    lambda given, d: (match(d, given[1]), mix(_flipped(given[0]), d)),
)
