"""Time one toolkit's trained model from Spanish text to English text, and print JSON.

It runs in that toolkit's own environment: time_translation.py uvmt|eole FOLDER SOURCES.json
"""

import functools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

Translate = Callable[[list[str]], list[str]]
EOLE_BATCHES = (64, 256, 512)  # the fastest counts


def uvmt_setups(folder: Path, beam: int) -> list[Translate]:
    import uvmt_jax

    uvmt_jax.tune_process()
    translator = uvmt_jax.Translator.load(folder)
    translate = functools.partial(translator.translate, source="es", target="en", beam=beam)
    return [translate] * len(EOLE_BATCHES)  # as many tries as Eole has


def eole_setups(folder: Path, beam: int) -> list[Translate]:
    from eole.config.run import PredictConfig
    from eole.inference_engine import InferenceEnginePY
    from sentencepiece import SentencePieceProcessor

    spanish, english = (SentencePieceProcessor(str(folder / f"{c}.model")) for c in ("es", "en"))

    def translate(engine: InferenceEnginePY, sentences: list[str]) -> list[str]:
        pieces = spanish.encode(sentences, out_type=str)
        order = sorted(range(len(pieces)), key=lambda i: len(pieces[i]))  # its batches pad less
        _, _, outputs = engine.infer_list([" ".join(pieces[i]) for i in order])
        return [
            english.decode(best.split())
            for _, (best, *_) in sorted(zip(order, outputs, strict=True))
        ]

    common = {"model_path": str(folder / "model"), "src": "unused", "compute_dtype": "bf16"}
    configs = [PredictConfig(**common, beam_size=beam, batch_size=size) for size in EOLE_BATCHES]
    return [functools.partial(translate, InferenceEnginePY(config)) for config in configs]


def fastest(setups: list[Translate], sentences: list[str]) -> dict[str, object]:
    setups[0](sentences)  # warm up, and compile
    runs = []
    for translate in setups:
        started = time.perf_counter()
        outputs = translate(sentences)
        runs.append((time.perf_counter() - started, outputs))
    seconds, outputs = min(runs)
    return {"seconds": seconds, "outputs": outputs}


if __name__ == "__main__":
    toolkit, folder, sources = sys.argv[1:]
    setups = {"uvmt": uvmt_setups, "eole": eole_setups}[toolkit]
    sentences = json.loads(Path(sources).read_text())
    print(json.dumps({beam: fastest(setups(Path(folder), beam), sentences) for beam in (1, 5)}))
