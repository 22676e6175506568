"""The models of the comparison, on one corpus. Each is trained once, and kept."""

import contextlib
import dataclasses
import functools
import itertools
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import eole_peer
from eole_peer import BRIEF, FULLNESS
from measuring import UVMT, Cost, measure

from uvmt_jax.cli.flags import parse
from uvmt_jax.cli.settings import run_settings
from uvmt_jax.config import Config
from uvmt_jax.data.prepare import Prepared, locate_all, prepare

HERE = Path(__file__).parent
CONFIGS = {
    "gru": HERE / "reference.toml",
    "transformer": HERE / "reference_transformer.toml",
    "spa_eng": HERE.parent / "spa_eng.toml",
    "fast": HERE.parent / "es_en_fast.toml",
}
WINDOW, WINDOWS = 20, 4  # steps in a report of speed, and reports; the first is not counted


class Trained(NamedTuple):
    toolkit: str
    path: Path
    cost: Cost


class Timing(NamedTuple):
    settings: str
    seconds: float
    outputs: list[str]


@dataclasses.dataclass(frozen=True)
class Contest:
    name: str
    folder: Path
    eole: Path  # its environment's programs
    flags: tuple[str, ...]  # that name the data
    share: float = 1.0  # of the configs' steps

    def config(self, kind: str) -> Config:
        return run_settings(parse([f"--config={CONFIGS[kind]}", *self.flags]))[0]

    @functools.cached_property
    def data(self) -> Prepared:
        return prepare(locate_all(self.config("gru").data))

    @functools.cached_property
    def pieces(self) -> Path:
        if not (self.folder / "pieces" / "done").exists():
            eole_peer.write_corpus(self.data, self.folder / "pieces")
            (self.folder / "pieces" / "done").touch()
        return self.folder / "pieces"

    def uvmt(self, kind: str, run: int = 0) -> Trained:
        """From launch to exit, with an empty cache."""
        place = self.folder / f"uvmt-{kind}-{run}"
        command = self._uvmt_command(kind, place / "model", self._steps(kind))
        return Trained("uvmt", place / "model", _once(command, place, UVMT_CACHE=place / "cache"))

    def eole_gru(self, run: int = 0) -> Trained:
        return self._eole("gru", self._steps("gru"), run)

    def ctranslate2(self) -> Trained:
        """Eole's Transformer, with the steps that fit in the time of `spa_eng.toml`."""
        model = self.folder / "ctranslate2"
        note = self.folder / "transformer-steps.json"
        if not note.exists():
            tokens = self.uvmt("spa_eng").cost.seconds * self.eole_speed("transformer", **BRIEF)
            note.write_text(json.dumps(round(tokens / (FULLNESS * BRIEF["batch_size"]))))
        _, source, cost = self._eole("transformer", json.loads(note.read_text()), **BRIEF)
        if not (model / "model.bin").exists():
            convert = [self.eole / "ct2-eole-converter", "--model_path", source, "--force"]
            measure([*convert, "--output_dir", model], self.folder / "conversion.log")
        return Trained("ctranslate2", model, cost)

    def uvmt_speed(self, kind: str) -> float:
        """Target tokens a second, without padding."""
        with tempfile.TemporaryDirectory(dir=self.folder) as place:
            command = self._uvmt_command(kind, Path(place), 100_000)
            return _speed([*command, f"--config.train.log_every={WINDOW}"], r"([\d,]+) tokens/s")

    def eole_speed(self, kind: str, **changes: Any) -> float:
        folder = self.folder / "speed"
        job = eole_peer.write_job(kind, self.pieces, folder, 100_000, WINDOW, **changes)
        return _speed([self.eole / "eole", "train", "-config", job], r"/\s*(\d+) tok/s")

    @contextlib.contextmanager
    def translator(self, model: Trained) -> Iterator[Callable[..., Timing]]:
        """A process that holds the model, as a function of `sentences, beam, alone`."""
        python = sys.executable if model.toolkit == "uvmt" else self.eole / "python"
        command = [python, HERE / "time_translation.py", model.toolkit, model.path, self.pieces]
        command.append(eole_peer.compute_dtype())
        log = self.folder / f"{model.toolkit}-translate.log"
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with log.open("w") as errors, subprocess.Popen(command, stderr=errors, **pipes) as process:

            def ask(*request: Any) -> Timing:
                print(json.dumps(request), file=process.stdin, flush=True)
                if not (answer := process.stdout.readline()):
                    raise SystemExit(f"{model.toolkit} failed: see {log}")
                return Timing(*json.loads(answer))

            yield ask

    def _steps(self, kind: str) -> int:
        return round(self.share * self.config(kind).train.steps)

    def _uvmt_command(self, kind: str, workdir: Path, steps: int) -> list[Any]:
        own = [f"--config={CONFIGS[kind]}", f"--workdir={workdir}", f"--config.train.steps={steps}"]
        return [*UVMT, *own, *self.flags]

    def _eole(self, kind: str, steps: int, run: int = 0, **changes: Any) -> Trained:
        place = self.folder / f"eole-{kind}-{run}"
        job = ["-config", place / "config.yaml"]
        write = functools.partial(eole_peer.write_job, kind, self.pieces, place, steps, **changes)
        return Trained(
            "eole", place / "model", _once([self.eole / "eole", "train", *job], place, write)
        )


def _once(
    command: Sequence[Any], place: Path, before: Callable[[], Any] = dict, **environment: Any
) -> Cost:
    """The cost of a training run, which is made unless `place` holds a finished one."""
    if not (place / "cost.json").exists():
        print(f"Training {place}", file=sys.stderr)
        shutil.rmtree(place, ignore_errors=True)
        before()
        (place / "cost.json").write_text(json.dumps(measure(command, place / "log", **environment)))
    return Cost(*json.loads((place / "cost.json").read_text()))


def _speed(command: Sequence[Any], pattern: str) -> float:
    output: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **output) as process:
        found = (match[1] for line in process.stdout if (match := re.search(pattern, line)))
        speeds = [int(speed.replace(",", "")) for speed in itertools.islice(found, WINDOWS)]
        process.kill()
    if len(speeds) < WINDOWS:
        raise SystemExit(f"This failed: {' '.join(map(str, command))}")
    return statistics.median(speeds[1:])
