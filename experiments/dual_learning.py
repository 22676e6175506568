"""Dual learning (He et al. 2016; section 2.3 of the paper), in the place of back-translation.

    python experiments/dual_learning.py --init=runs/tenth/trials/BEST

For a monolingual sentence `s`, the model samples translations `m`. Each earns

    r = ALPHA * log LM(m) + (1 - ALPHA) * log P(s | m)

The forward direction follows `r * grad log P(m | s)`, and the way back `grad log P(s | m)`.
"""

import argparse
import collections
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

import uvmt_jax
from uvmt_jax.objectives import END, Engine, Objective, Pairs, Prepared, Unpaired

SAMPLES = 2  # for each sentence, as in He et al.
ALPHA = 0.3
FORWARD = 0.1  # the weight of the policy gradient, which is far noisier than the other
DISCOUNT = 0.75


class Trigrams:
    """A language model over tokens, with absolute discounting. He et al. use a recurrent one."""

    def __init__(self, sentences: Iterable[list[int]], size: int) -> None:
        self._size = size
        self._after: dict[tuple[int, ...], collections.Counter[int]] = {}
        for history, token in (gram for ids in sentences for gram in self._grams(ids)):
            for context in (history, history[1:], ()):
                self._after.setdefault(context, collections.Counter())[token] += 1
        self._totals = {context: seen.total() for context, seen in self._after.items()}

    def mean_log_probability(self, ids: list[int]) -> float:
        return sum(math.log(self._probability(*gram)) for gram in self._grams(ids)) / (len(ids) + 1)

    def _probability(self, history: tuple[int, ...], token: int) -> float:
        probability = 1 / self._size
        for context in ((), history[1:], history):
            if seen := self._after.get(context):
                mass = max(seen[token] - DISCOUNT, 0) + DISCOUNT * len(seen) * probability
                probability = mass / self._totals[context]
        return probability

    @staticmethod
    def _grams(ids: list[int]) -> Iterator[tuple[tuple[int, ...], int]]:
        padded = [END, END, *ids, END]
        return (((padded[i], padded[i + 1]), token) for i, token in enumerate(padded[2:]))


class DualLearning(Objective):
    def begin(self, data: Prepared) -> None:
        self._models = {
            code: Trigrams(tokens.take(corpus.rows).lists(), len(data.vocabularies[code]))
            for corpus in data.monolingual
            for code, tokens in corpus.tokens.items()
        }

    def unpaired(self, batch: Unpaired, model: Engine, step: int) -> Sequence[Pairs]:
        forward, back = batch.made, batch.made.reverse
        if batch.language != forward.source or forward.target not in self._models:
            return super().unpaired(batch, model, step)  # it needs text in both languages
        sentences = batch.sentences[: max(len(batch.sentences) // SAMPLES, 1)] * SAMPLES
        samples = model.generate(sentences, forward, seed=[step])
        fluency = [self._models[forward.target].mean_log_probability(ids) for ids in samples]
        fidelity = [
            forced.log_probability / (len(ids) + 1)
            for forced, ids in zip(model.force(samples, sentences, back), sentences, strict=True)
        ]
        rewards = (ALPHA * np.array(fluency) + (1 - ALPHA) * np.array(fidelity)).reshape(
            SAMPLES, -1
        )
        # Less the mean for the same sentence: the expected gradient stays, and most noise goes.
        advantages = (rewards - rewards.mean(axis=0)).ravel()
        return [
            Pairs.packed(back, samples, sentences, batch.shape),
            Pairs.packed(forward, sentences, samples, batch.shape, FORWARD * advantages),
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train monolingual.toml by dual learning.")
    parser.add_argument("--workdir", default="runs/dual_learning")
    parser.add_argument("--init", required=True, help="the best trial of tenth.toml")
    given = parser.parse_args()
    uvmt_jax.tune_process()
    config = uvmt_jax.load_config(Path(__file__).with_name("monolingual.toml"))
    config = uvmt_jax.override(config, {"init": given.init})
    for direction, scores in uvmt_jax.train(config, given.workdir, DualLearning()).items():
        print(f"{direction}: BLEU {scores['bleu']:.1f}, chrF {scores['chrf']:.1f}")
