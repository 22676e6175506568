"""SIGTERM and Ctrl-C."""

import contextlib
import signal
from collections.abc import Callable, Iterator

from uvmt_jax.errors import Stopped

STATUS: dict[int, int] = {signal.SIGTERM: 75, signal.SIGINT: 130}  # 75 is EX_TEMPFAIL: try again


def stop_at_once(number: int) -> None:
    raise Stopped(number)


@contextlib.contextmanager
def handled_by(handle: Callable[[int], None]) -> Iterator[None]:
    """A second Ctrl-C stops at once. A second SIGTERM does not, as launchers pass theirs on."""

    def handler(number: int, _: object) -> None:
        if number == signal.SIGINT:
            signal.signal(number, signal.default_int_handler)
        handle(number)

    before = {number: signal.signal(number, handler) for number in STATUS}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier or signal.SIG_DFL)
