"""`metrics.jsonl`: one object a line, each with its `step`."""

import contextlib
import json
from pathlib import Path
from typing import Any

from uvmt_jax.storage.files import write_whole

METRICS = "metrics.jsonl"
Record = dict[str, Any]


def read_metrics(folder: Path) -> list[Record]:
    records = []
    for line in (folder / METRICS).read_bytes().splitlines() if (folder / METRICS).exists() else []:
        with contextlib.suppress(ValueError):  # a kill can cut the last line short
            records.append(json.loads(line))
    return records


def append_metrics(folder: Path, record: Record) -> None:
    with (folder / METRICS).open("ab") as file:
        file.write(_line(record))


def roll_back_metrics(folder: Path, step: int) -> None:
    """Forget the steps that a resumed run will take again."""
    kept = [record for record in read_metrics(folder) if record["step"] <= step]
    write_whole(folder / METRICS, b"".join(map(_line, kept)))


def _line(record: Record) -> bytes:
    return json.dumps(record, allow_nan=False).encode() + b"\n"
