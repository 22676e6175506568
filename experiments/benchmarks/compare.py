"""Measure uvmt beside Eole and CTranslate2, in turns. It takes about an hour on two cores.

    python experiments/benchmarks/compare.py [--json=results.json] [PART ...]

The parts are quality, training, translation, latency, command and memory. It needs Linux, and
for Eole an older Python. Run nothing else meanwhile.
"""

import functools
import itertools
import json
import math
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import eole_peer
from absl import app, flags, logging
from contestants import Contest, Timing, Trained
from measuring import UVMT, Cost, Row, alternate, measure, operations, report
from sentencepiece import SentencePieceProcessor

from uvmt_jax.languages import Direction
from uvmt_jax.models.weights import blank_weights
from uvmt_jax.runs.model import Description, load_model
from uvmt_jax.translation.decoding import ALIVE
from uvmt_jax.translation.evaluation import Example, examples, score

FOLDER = flags.DEFINE_string("folder", "runs/benchmark", "For Eole's environment and the models.")
AGAIN = flags.DEFINE_string(
    "again", None, "An earlier run's folder: use its models and their costs."
)
VALID = flags.DEFINE_string("valid", None, "English TAB Spanish. Default: held out by hash.")
TEST = flags.DEFINE_string("test", None, "English TAB Spanish. Default: held out by hash.")
LONG = flags.DEFINE_string("long", None, "Long sentences too: ENGLISH_FILE,SPANISH_FILE.")
SHORT = flags.DEFINE_boolean("short", True, "Short sentences. --noshort leaves only --long.")
PYTHON = flags.DEFINE_string("python", "python3.11", "For Eole, whose PyTorch has no 3.15 build.")
ROUNDS = flags.DEFINE_integer("rounds", 3, "Turns of each side; thrice as many where short.", 1)
JSON = flags.DEFINE_string("json", None, "A file for the results.")
ES_EN = Direction("es", "en")
NAMES = {"gru": "reference GRU", "transformer": "reference Transformer", "spa_eng": "spa_eng.toml"}
PEERS = {"eole": "Eole", "ctranslate2": "CTranslate2"}
GOAL_BLEU, GOAL_SECONDS = 50.1, 300  # of Eole, on two idle Zen 5 cores
partial = functools.partial


def quality(contest: Contest) -> Iterator[Row]:
    runs = [(contest.uvmt("fast", n), contest.eole_gru(n)) for n in range(ROUNDS.value)]
    theirs = _unpadded_bleu(contest, runs[0][1])
    results = (json.loads((run.path / "results.json").read_text()) for run, _ in runs)
    ours = min(result["es-en"]["bleu"] for result in results)
    seconds = [[run.cost.seconds for run in side] for side in zip(*runs, strict=True)]
    notes = {
        "BLEU": f"{ours:.2f} against {theirs:.2f}",
        f"reaches Eole's and {GOAL_BLEU}": ours >= max(theirs, GOAL_BLEU),
        f"ratio against {GOAL_SECONDS} s": round(GOAL_SECONDS / statistics.median(seconds[0]), 2),
    }
    yield Row("Launch to a trained model", "s", "Eole", *seconds, 2.5, notes)


def training(contest: Contest) -> Iterator[Row]:
    for kind in ("gru", "transformer"):
        contest.uvmt_speed(kind)  # compiles
        sides = partial(contest.uvmt_speed, kind), partial(contest.eole_speed, kind)
        description = Description(contest.config(kind), contest.data.vocabularies, {}, *[None] * 2)
        source, target = operations(blank_weights(description.model(), description.sizes), "en")
        ((_, tokens, _, rows, _),) = contest.data.train
        ratio = tokens["es"].lengths[rows].sum() / tokens["en"].lengths[rows].sum()
        name, speeds = f"Training, {NAMES[kind]}, {contest.name}", alternate(ROUNDS.value, *sides)
        yield Row(name, "tokens/s", "Eole", *speeds, 2, work=3 * (ratio * source + target))


def translation(contest: Contest) -> Iterator[Row]:
    sources = _sources(contest)
    for kind, peer, target in ("gru", contest.eole_gru, 2.5), ("spa_eng", contest.ctranslate2, 2):
        ours, theirs = contest.uvmt(kind), peer()
        for beam in (1, 5):
            timings = _timings(contest, ours, theirs, sources, beam, False)
            speeds = ([len(sources) / t.seconds for t in side] for side in timings)
            name = f"Translation, {NAMES[kind]}, beam {beam}, {contest.name}"
            notes = _notes(contest, *(side[0] for side in timings))
            notes["trained for"] = f"{ours.cost.seconds:.0f} s against {theirs.cost.seconds:.0f} s"
            work = _work(ours, sources, timings[0][0].outputs, beam)
            yield Row(name, "sentences/s", PEERS[theirs.toolkit], *speeds, target, notes, work)


def latency(contest: Contest) -> Iterator[Row]:
    models = contest.uvmt("spa_eng"), contest.ctranslate2()
    timings = _timings(contest, *models, _sources(contest)[:200], 1, True)
    times = ([1000 * t.seconds for t in side] for side in timings)
    notes = {"its settings": timings[1][0].settings}
    yield Row(f"One sentence, greedy, {contest.name}", "ms", "CTranslate2", *times, 1, notes)


def command(contest: Contest) -> Iterator[Row]:
    times = ([cost.seconds for cost in side] for side in _commands(contest, 3, 3 * ROUNDS.value))
    yield Row("The command on three lines", "s", "Eole", *times, 2)


def memory(contest: Contest) -> Iterator[Row]:
    ours, theirs = contest.uvmt("gru").cost.peak, contest.eole_gru().cost.peak
    yield Row(f"Peak memory in training, {contest.name}", "GB", "Eole", [ours], [theirs], 1)
    peaks = ([cost.peak for cost in side] for side in _commands(contest, None, ROUNDS.value))
    yield Row(f"Peak memory in translation, {contest.name}", "GB", "Eole", *peaks, 1)


def _cases(contest: Contest) -> list[Example]:
    return examples(contest.data.test, [ES_EN])[ES_EN]


def _sources(contest: Contest) -> list[str]:
    return [case.source for case in _cases(contest)]


def _bleu(contest: Contest, outputs: list[str]) -> float:
    return score(outputs, _cases(contest), "en")["bleu"]


def _unpadded_bleu(contest: Contest, model: Trained) -> float:
    """Eole's encoder reads padding, so it is given sentences of one length at a time."""
    count = SentencePieceProcessor(str(contest.pieces / "es.model")).encode
    cases, outputs = sorted(_cases(contest), key=lambda case: len(count(case.source))), []
    with contest.translator(model) as eole:
        for _, alike in itertools.groupby((case.source for case in cases), lambda s: len(count(s))):
            outputs += eole(list(alike), 5, False).outputs
    return score(outputs, cases, "en")["bleu"]


def _timings(
    contest: Contest, ours: Trained, theirs: Trained, *request: object
) -> list[list[Timing]]:
    with contest.translator(ours) as one, contest.translator(theirs) as other:
        return alternate(3 * ROUNDS.value, partial(one, *request), partial(other, *request))


def _notes(contest: Contest, ours: Timing, theirs: Timing) -> dict[str, object]:
    encode, both = contest.data.vocabularies["en"].encode, (ours.outputs, theirs.outputs)
    scores = [_bleu(contest, outputs) for outputs in both]
    return {
        "BLEU": "{:.1f} against {:.1f}".format(*scores),
        "the peer scores higher": scores[1] > scores[0],
        "tokens": " against ".join(f"{sum(map(len, encode(o))) + len(o):,}" for o in both),
        "its settings": theirs.settings,
    }


def _work(model: Trained, sources: list[str], outputs: list[str], beam: int) -> float:
    """For a sentence, with the usual share of the beam alive for the length of the output."""
    description, weights = load_model(model.path)
    read, written = (
        sum(len(ids) + 1 for ids in description.vocabularies[code].encode(texts))
        for code, texts in zip(ES_EN, (sources, outputs), strict=True)
    )
    source, target = operations(weights, "en")
    return (read * source + math.ceil(ALIVE * beam) * written * target) / len(sources)


def _commands(contest: Contest, lines: int | None, rounds: int) -> list[list[Cost]]:
    """Each toolkit's command with its reference GRU and beam 5, after a first use."""
    sources, folder = _sources(contest)[:lines], contest.folder
    pieces = SentencePieceProcessor(str(contest.pieces / "es.model")).encode(sources, out_type=str)
    (folder / "text").write_text("".join(f"{line}\n" for line in sources), "utf-8")
    (folder / "split").write_text("".join(" ".join(line) + "\n" for line in pieces), "utf-8")
    ours = [*UVMT, "translate", f"--model={contest.uvmt('gru').path}", "--source=es", "--target=en"]
    ours += [f"--input={folder / 'text'}", f"--output={folder / 'output'}"]
    theirs = [contest.eole / "eole", "predict", "-model_path", contest.eole_gru().path]
    theirs += ["-src", folder / "split", "-output", folder / "output"]
    theirs += ["-batch_size", "64", "-compute_dtype", eole_peer.compute_dtype()]
    sides = [partial(measure, each, folder / "command.log") for each in (ours, theirs)]
    return [side[1:] for side in alternate(1 + rounds, *sides)]


def rows(names: list[str]) -> Iterator[Row]:
    parts = {p.__name__: p for p in (quality, training, translation, latency, command, memory)}
    if unknown := set(names) - set(parts):
        raise app.UsageError(f"There is no part {unknown.pop()}.")
    root = Path(FOLDER.value).absolute()
    eole = eole_peer.install(root / "eole-env", PYTHON.value)
    root = Path(AGAIN.value or tempfile.mkdtemp(prefix="run-", dir=root)).absolute()
    held_out = tuple(f"--{flag.name}={flag.value}" for flag in (VALID, TEST) if flag.value)
    short = [Contest("short", root / "short", eole, held_out)] if SHORT.value else []
    verses = f"--data={LONG.value}", "--languages=en,es", "--config.data.max_length=128"
    sizes = "--config.data.valid_size=200", "--config.data.test_size=500"
    long = [Contest("long", root / "long", eole, (*verses, *sizes), 0.5)] if LONG.value else []
    for part in map(parts.get, names or parts):
        for contest in short if part in (quality, command) else short + long:
            contest.folder.mkdir(parents=True, exist_ok=True)
            yield from part(contest)


def main(argv: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    report(rows(argv[1:]), JSON.value)


if __name__ == "__main__":
    app.run(main)
