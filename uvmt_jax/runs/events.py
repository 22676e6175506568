"""The metrics again, as a TensorBoard event file."""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path

lazy from tensorboardX.event_file_writer import EventsWriter
lazy from tensorboardX.proto.event_pb2 import Event

from uvmt_jax.config_file import flatten
from uvmt_jax.runs.metrics import Record

EVENTS = "tensorboard"


class Events:
    """A new file that replaces earlier ones, as they may hold steps that were rolled back."""

    def __init__(self, folder: Path) -> None:
        shutil.rmtree(folder / EVENTS, ignore_errors=True)
        (folder / EVENTS).mkdir()
        self._writer = EventsWriter(str(folder / EVENTS / "events"))

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            event = Event(step=record["step"], wall_time=time.time())
            for key, value in flatten(record):
                if key != "step":
                    event.summary.value.add(tag=key.replace(".", "/"), simple_value=value)
            self._writer.write_event(event)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
