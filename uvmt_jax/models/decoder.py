"""The recurrent decoder that all languages share. It borrows the target language's attention.

Teacher forcing calls it on whole rows. Search calls it on one position, with a row for each
living hypothesis.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from uvmt_jax.config import ModelConfig
from uvmt_jax.models.attention import DotScore, Keys, Memory, States, Visible, look, split_heads
from uvmt_jax.models.cells import CELLS, Cell
from uvmt_jax.models.gru import Restart
from uvmt_jax.models.layers import Drop, FeedForward, Linear, normalize, recomputed


class Encoded(NamedTuple):
    """The source, for all layers of the decoder."""

    keys: list[Keys]
    values: list[Keys]  # one may serve all layers
    visible: Visible
    summary: Float[Array, "B T D"] | None
    seating: Any = None

    def layer(self, index: int) -> Memory:
        values = self.values[index % len(self.values)]
        return Memory(self.keys[index], values, self.visible, self.summary, self.seating)


class Decoded(NamedTuple):
    outputs: Float[Array, "T B D"]
    state: Any  # a pytree with a row for each of `B`
    attention: Float[Array, "T B S"]  # of the last layer


class Decoder(nn.Module):
    config: ModelConfig
    dtype: DTypeLike

    @staticmethod
    def empty_state(config: ModelConfig, rows: int, length: int) -> Any:
        return [jnp.zeros((rows, CELLS[config.cell].parts * config.width))] * config.decoder_layers

    def values(self, states: States) -> list[Keys]:
        return [split_heads(states, self.config.heads)]

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "T B E"],
        is_first: Bool[Array, "T B"],
        state: Any,
        source: Encoded,
        attention: Sequence[DotScore],
        dropout: Drop,
    ) -> Decoded:
        c, restart, new_state = self.config, Restart(is_first), []
        if source.summary is not None:
            first = source.summary[source.seating.slot] if source.seating else source.summary
            restart = Restart(is_first, first.swapaxes(0, 1))
        for layer, attend in enumerate(attention):
            cell = recomputed(CELLS[c.cell], c.rematerialize)
            recur = cell(c.width, self.dtype, name=f"{c.cell}_{layer}")
            combine = Linear(c.width, self.dtype, name=f"combine_{layer}")
            inputs = (normalize(x) if c.residual else x, restart, state[layer])
            if c.feed_context:
                h, last, context, weights = _fed(recur, attend, source.layer(layer), *inputs)
            else:
                h, last = recur(*inputs)
            if c.residual:
                x += dropout(Linear(c.width, self.dtype, name=f"project_{layer}")(h))
            if not c.feed_context:
                queries = normalize(x) if c.residual else h
                context, weights = look(attend, queries, source.layer(layer))
            if c.residual:
                x += dropout(combine(context))
            else:
                x = dropout(jnp.tanh(combine(jnp.concatenate([context, h], axis=-1))))
            new_state.append(last)
        if c.feed_forward:
            block = recomputed(FeedForward, c.rematerialize)
            x += dropout(block(c.feed_forward, self.dtype, name="feed_forward")(normalize(x)))
        return Decoded(normalize(x) if c.residual else x, new_state, weights)


def _fed(
    cell: Cell, attention: DotScore, memory: Memory, x: Array, restart: Restart, state: Array
) -> tuple[Array, Array, Array, Array]:
    """`s_j = f(s_{j-1}, y_{j-1}, c_j)`, where `s_{j-1}` asks for `c_j` (Eq. 5 and 8)."""

    def step(modules: Any, state: Array, inputs: Any) -> tuple[Array, Any]:
        (cell, attention), (x, restart, seen) = modules, inputs
        queries = restart.apply(state[:, : cell.features])[None]
        context, weights = look(attention, queries, memory._replace(**seen))
        one = jax.tree.map(lambda a: a[None], restart)
        h, state = cell(jnp.concatenate([x[None], context], axis=-1), one, state)
        return state, (h[0], context[0], weights)

    by_position = {"visible": memory.visible, "summary": memory.summary}
    inputs = x, restart, jax.tree.map(lambda a: a.swapaxes(0, 1)[:, :, None], by_position)
    if len(x) == 1:  # as in search, and when the weights are made
        first = jax.tree.map(lambda a: a[0], inputs)
        state, (h, context, weights) = step((cell, attention), state, first)
        return h[None], state, context[None], weights
    parts = [module.unbind() for module in (cell, attention)]  # bound ones cannot enter a scan
    state, (h, context, weights) = jax.lax.scan(
        lambda state, inputs: step([m.bind(v) for m, v in parts], state, inputs), state, inputs
    )
    return h, state, context, weights[:, 0]
