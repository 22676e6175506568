"""Several hosts in one run. Without `connect` there is one, and nothing here opens a device."""

import contextlib
import itertools
import json
from collections.abc import Iterator
from typing import Any

import jax
lazy from orbax.checkpoint import multihost

from uvmt_jax.errors import Stopped, UserError

JOIN_SECONDS, SILENCE_SECONDS, LEAVE_SECONDS = 300, 30, 10
FOREVER = 7 * 24 * 3600 * 1000  # milliseconds; it is the heartbeat that notices a dead host
_rounds = itertools.count()


def connect(
    coordinator: str | None = None, hosts: int | None = None, host: int | None = None
) -> None:
    """Join the other hosts. Without arguments, JAX asks Slurm or the TPU VM for them."""
    if coordinator and not coordinator.rpartition(":")[2].isdecimal():
        raise UserError(f"The coordinator needs a port, as in {coordinator}:12355.")
    try:
        jax.distributed.initialize(
            coordinator,
            hosts,
            host,
            cluster_detection_method="deactivate" if coordinator else None,
            initialization_timeout=JOIN_SECONDS,
            heartbeat_timeout_seconds=SILENCE_SECONDS,
            shutdown_timeout_seconds=LEAVE_SECONDS,
        )
    except (ValueError, RuntimeError) as error:
        raise UserError(
            f"Cannot join the hosts: {error}\n"
            "Outside Slurm and TPU VMs, give --coordinator=HOST:PORT, --hosts and --host."
        ) from None


def count() -> int:
    return jax.process_count() if jax.distributed.is_initialized() else 1


def index() -> int:
    return jax.process_index() if jax.distributed.is_initialized() else 0


def gather(value: Any) -> list[Any]:
    """Every host's JSON value, in order. It goes through the coordinator, not the devices."""
    if count() == 1:
        return [value]
    client, number = multihost.get_jax_distributed_client(), next(_rounds)
    client.key_value_set(f"uvmt/{number}/{index()}", json.dumps(value))
    texts = [client.blocking_key_value_get(f"uvmt/{number}/{i}", FOREVER) for i in range(count())]
    client.key_value_delete(f"uvmt/{number - 1}/{index()}")  # all have moved on from it
    return [json.loads(text) for text in texts]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Wait for all hosts to get through the block. A mistake or a stop on one is raised on all."""
    problem, signal = "", 0
    try:
        yield
    except (UserError, OSError, Stopped) as error:
        if count() == 1:
            raise
        problem, signal = f"host {index()}: {error}", getattr(error, "signal", 0)
    problems, signals = zip(*gather([problem, signal]), strict=True)
    if any(signals):
        raise Stopped(max(signals))
    if any(problems):
        raise UserError(next(filter(None, problems)))
