"""The recurrent cells. A state is `parts` vectors side by side, the output first."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from uvmt_jax.models.gru import Restart, Weights, gru
from uvmt_jax.models.products import linear

State = Float[Array, "B _"]
Inputs = Float[Array, "T B I"]
Outputs = Float[Array, "T B H"]


class Cell(nn.Module):
    features: int
    dtype: DTypeLike
    reverse: bool = False
    gates, parts = 0, 0

    @nn.compact
    def __call__(
        self, x: Inputs, restart: Restart, state: State | None = None
    ) -> tuple[Outputs, State]:
        """The output at each position and the last state, going on from `state`."""
        glorot, size = nn.initializers.glorot_uniform(), self.gates * self.features
        weights = Weights(
            self.param("kernel", glorot, (x.shape[-1], size)),
            self.param("recurrent_kernel", glorot, (self.features, size)),
            self.param("bias", nn.initializers.zeros, (size,)),
        )
        if state is None:
            state = jnp.zeros((x.shape[1], self.parts * self.features))
        return self.scan(weights, x, restart, state)

    def scan(self, w: Weights, x: Inputs, restart: Restart, state: State) -> tuple[Outputs, State]:
        raise NotImplementedError


class GRU(Cell):
    gates, parts = 3, 1

    def scan(self, w: Weights, x: Inputs, restart: Restart, state: State) -> tuple[Outputs, State]:
        outputs = gru(w, x, restart, state, self.reverse, self.dtype)
        return outputs, outputs[0 if self.reverse else -1]


class LSTM(Cell):
    """Hochreiter and Schmidhuber 1997, with a forget gate that starts open."""

    gates, parts = 4, 2

    def scan(self, w: Weights, x: Inputs, restart: Restart, state: State) -> tuple[Outputs, State]:
        dtype = self.dtype

        def step(state: State, inputs: tuple[Array, Restart]) -> tuple[State, Array]:
            wx, restart = inputs
            h, c = jnp.split(state, 2, axis=-1)
            h, c = restart.apply(h), jnp.where(restart.where[:, None], 0, c)
            gates = wx + linear(h[None], w.recurrent_kernel, dtype)[0]
            i, f, o, g = jnp.split(gates, 4, axis=-1)
            c = jax.nn.sigmoid(f + 1) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return jnp.concatenate([h, c], axis=-1), h

        inputs = linear(x, w.kernel, dtype) + w.bias, restart
        state, outputs = jax.lax.scan(step, state, inputs, reverse=self.reverse)
        return outputs, state


CELLS: dict[str, type[Cell]] = {"gru": GRU, "lstm": LSTM}
