"""What a run remembers beside its train state, and the decisions that follow from it."""

import collections
import dataclasses
import math
import statistics
from collections.abc import Mapping

from uvmt_jax.errors import UserError
from uvmt_jax.runs.metrics import Record
from uvmt_jax.training.step import StepMetrics

MAX_SKIPPED = 10  # steps in a row


@dataclasses.dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0  # in training steps alone
    tokens: int = 0
    best_step: int = 0
    best_scores: list[float] = dataclasses.field(default_factory=list)  # mean BLEU, then chrF
    validations_since_best: int = 0
    skipped_in_a_row: int = 0
    # Sums since the last line of the log. They are saved, so a restart changes no line.
    window: dict[str, float] = dataclasses.field(default_factory=dict)

    def count_step(self, metrics: StepMetrics) -> None:
        """A step without a finite gradient was skipped."""
        loss, tokens, norm = float(metrics.loss), int(metrics.tokens), float(metrics.gradient_norm)
        self.tokens += tokens
        if math.isfinite(norm) and math.isfinite(loss):
            self.skipped_in_a_row = 0
            self._add(tokens=tokens, steps=1, loss=loss, learned_tokens=tokens, norm=norm)
            return
        self.skipped_in_a_row += 1
        self._add(tokens=tokens, skipped=1)
        if self.skipped_in_a_row >= MAX_SKIPPED:
            raise UserError(
                f"Stopped at step {self.step}: {MAX_SKIPPED} gradients in a row were not "
                "finite. Lower train.learning_rate."
            )

    def count_time(self, seconds: float) -> None:
        self.seconds += seconds
        self._add(seconds=seconds)

    def record_steps(self) -> Record:
        """Sum up the steps since the last record."""
        sums, self.window = collections.defaultdict(int, self.window), {}
        record = {"step": self.step, "tokens": self.tokens, "seconds": round(self.seconds, 3)}
        record["tokens_per_second"] = round(sums["tokens"] / sums["seconds"])
        if sums["steps"]:
            record["loss"] = sums["loss"] / sums["learned_tokens"]
            record["gradient_norm"] = sums["norm"] / sums["steps"]
        if sums["skipped"]:
            record["skipped_steps"] = sums["skipped"]
        return record

    def record_validation(self, results: Mapping[str, Mapping[str, float]]) -> Record:
        """The best is by mean BLEU. chrF breaks ties, as BLEU is 0 on very short sentences."""
        scores = {name: {key: s[key] for key in ("bleu", "chrf")} for name, s in results.items()}
        means = [statistics.fmean(s[key] for s in scores.values()) for key in ("bleu", "chrf")]
        gained = means > self.best_scores
        self.validations_since_best = 0 if gained else self.validations_since_best + 1
        if means >= self.best_scores:
            self.best_step, self.best_scores = self.step, means
        return {"step": self.step, "bleu": means[0], "chrf": means[1], "validation": scores}

    def out_of_patience(self, patience: int) -> bool:
        return 0 < patience <= self.validations_since_best

    def _add(self, **amounts: float) -> None:
        self.window |= {key: self.window.get(key, 0) + amount for key, amount in amounts.items()}
