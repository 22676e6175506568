"""The train state, on the host and on the devices."""

from typing import NamedTuple

import jax
import numpy as np
import optax

from uvmt_jax.models.weights import Params, Parts
from uvmt_jax.training import devices
from uvmt_jax.training.optimizers import moments


class Learner(NamedTuple):
    """The core or one bank entry, with the moments and the count that belong to it alone."""

    params: Params
    opt_state: optax.OptState


TrainState = Parts[Learner]


def new_state(weights: Parts[Params], optimizer_name: str) -> TrainState:
    """Adam's and Muon's states both start at zero, which takes no memory until it is placed."""

    def learner(params: Params) -> Learner:
        shapes = jax.eval_shape(moments(optimizer_name).init, params)
        zeros = jax.tree.map(lambda x: np.broadcast_to(x.dtype.type(0), x.shape), shapes)
        return Learner(params, zeros)

    return weights.map(learner)


def params_of(state: TrainState) -> Parts[Params]:
    return state.map(lambda learner: learner.params)


def place_state(state: TrainState) -> TrainState:
    """Every device gets all the weights, and its share of the optimiser's state."""
    return state.map(lambda x: Learner(devices.replicate(x.params), devices.shard(x.opt_state)))


def fetch_state(state: TrainState, optimizer_name: str) -> TrainState:
    """The inverse of `place_state`. Every host must call this."""
    return new_state(devices.to_host(params_of(state)), optimizer_name).map(
        lambda new, x: Learner(new.params, devices.shards_to_host(x.opt_state, new.opt_state)),
        state,
    )
