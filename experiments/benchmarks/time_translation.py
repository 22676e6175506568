"""Time one toolkit's trained model, from Spanish text to English text, whenever it is asked to.

It runs in that toolkit's environment: time_translation.py TOOLKIT MODEL PIECES EOLE_DTYPE.
Each line of its input is a request in JSON, and each line of its output the answer.
"""

import functools
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor

Translate = Callable[[list[str]], list[str]]
Setups = dict[str, Translate]  # the settings to choose from


def uvmt(model: Path, _: Path, beam: int, alone: bool) -> Setups:
    import uvmt_jax

    uvmt_jax.tune_process()
    translate = uvmt_jax.Translator.load(model).translate
    return {"defaults": functools.partial(translate, source="es", target="en", beam=beam)}


def eole(dtype: str, model: Path, pieces: Path, beam: int, alone: bool) -> Setups:
    from eole.config.run import PredictConfig
    from eole.inference_engine import InferenceEnginePY

    def translate(engine: Any, sources: list[list[str]]) -> list[list[str]]:
        _, _, outputs = engine.infer_list([" ".join(source) for source in sources])
        return [best.split() for best, *_ in outputs]

    common = {"model_path": str(model), "src": "unused", "compute_dtype": dtype, "beam_size": beam}
    decoders = {"beam search": {}} | ({"greedy search": {"top_k": 1}} if beam == 1 else {})
    return {
        f"{name}, batch {size}": on_text(
            pieces, translate, InferenceEnginePY(PredictConfig(**common, **keys, batch_size=size))
        )
        for name, keys in decoders.items()
        for size in (64, 256, 512)
    }


def ctranslate2(model: Path, pieces: Path, beam: int, alone: bool) -> Setups:
    from ctranslate2 import Translator

    def translate(engine: Any, size: int, sources: list[list[str]]) -> list[list[str]]:
        found = []
        for start in range(0, len(sources), size):  # so that each batch has a limit like uvmt's
            batch = sources[start : start + size]
            keys = {"max_decoding_length": 2 * len(batch[0]) + 6, "asynchronous": not alone}
            found += engine.translate_batch(batch, beam_size=beam, **keys)
        return [(each if alone else each.result()).hypotheses[0] for each in found]

    choices = [(1, 1, 1), (2, 1, 1), (1, 2, 1)] if alone else [(2, 1, n) for n in (32, 64, 128)]
    return {
        f"{workers} workers of {threads} threads, batch {size}": on_text(
            pieces,
            translate,
            Translator(
                str(model), compute_type="int8", inter_threads=workers, intra_threads=threads
            ),
            size,
        )
        for workers, threads, size in choices
    }


def on_text(pieces: Path, translate: Callable[..., list[list[str]]], *settings: Any) -> Translate:
    spanish, english = (SentencePieceProcessor(str(pieces / f"{c}.model")) for c in ("es", "en"))

    def run(sentences: list[str]) -> list[str]:
        if len(sentences) == 1:  # for a list, SentencePiece would start threads
            sources = [spanish.encode(sentences[0], out_type=str)]
        else:
            sources = spanish.encode(sentences, out_type=str)
        order = sorted(range(len(sources)), key=lambda i: -len(sources[i]))  # batches pad less
        outputs = zip(order, translate(*settings, [sources[i] for i in order]), strict=True)
        return [english.decode(output) for _, output in sorted(outputs)]

    return run


def timed(translate: Translate, sentences: list[str], alone: bool) -> tuple[float, list[str]]:
    """The seconds for all the sentences, or the median for one `alone`."""
    seconds, outputs = [], []
    for batch in [[sentence] for sentence in sentences] if alone else [sentences]:
        started = time.perf_counter()
        outputs += translate(batch)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), outputs


def serve(toolkit: str, model: str, pieces: str, eole_dtype: str) -> None:
    """A first request also warms up, and finds the fastest settings."""
    load = {"uvmt": uvmt, "eole": functools.partial(eole, eole_dtype), "ctranslate2": ctranslate2}
    best: dict[tuple[int, bool], tuple[str, Translate]] = {}
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        sentences, beam, alone = json.loads(line)
        if (beam, alone) not in best:
            setups = load[toolkit](Path(model), Path(pieces), beam, alone)
            name = min(
                setups, key=lambda s: min(timed(setups[s], sentences, alone)[0] for _ in range(2))
            )
            best[beam, alone] = name, setups[name]
        name, translate = best[beam, alone]
        print(json.dumps([name, *timed(translate, sentences, alone)]), file=answers, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
