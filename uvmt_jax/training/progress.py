"""What a run remembers beside its train state, and the decisions that follow from it."""

import dataclasses
import math
import statistics
from collections.abc import Mapping, Sequence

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

    def record_steps(self, steps: Sequence[StepMetrics], seconds: float) -> Record:
        """Count the steps since the last record. Those without a finite gradient were skipped."""
        taken = []
        for metrics in steps:
            finite = math.isfinite(metrics.gradient_norm) and math.isfinite(metrics.loss)
            taken += [metrics] * finite
            self.skipped_in_a_row = 0 if finite else self.skipped_in_a_row + 1
            if self.skipped_in_a_row >= MAX_SKIPPED:
                raise UserError(
                    f"Stopped at step {self.step}: {MAX_SKIPPED} gradients in a row were not "
                    "finite. Lower train.learning_rate."
                )
        tokens = sum(int(metrics.tokens) for metrics in steps)
        self.tokens += tokens
        self.seconds += seconds
        record = {"step": self.step, "tokens": self.tokens, "seconds": round(self.seconds, 3)}
        record["tokens_per_second"] = round(tokens / seconds)
        if taken:
            record["loss"] = sum(float(m.loss) for m in taken) / sum(int(m.tokens) for m in taken)
            record["gradient_norm"] = statistics.fmean(m.gradient_norm for m in taken)
        if len(taken) < len(steps):
            record["skipped_steps"] = len(steps) - len(taken)
        return record

    def record_validation(self, results: Mapping[str, Mapping[str, float]]) -> Record:
        """The best is by mean BLEU. chrF breaks ties, as BLEU is 0 on very short sentences."""
        scores = {name: {key: s[key] for key in ("bleu", "chrf")} for name, s in results.items()}
        means = [statistics.fmean(s[key] for s in scores.values()) for key in ("bleu", "chrf")]
        self.validations_since_best = (
            0 if means > self.best_scores else self.validations_since_best + 1
        )
        if means >= self.best_scores:
            self.best_step, self.best_scores = self.step, means
        return {"step": self.step, "bleu": means[0], "chrf": means[1], "validation": scores}

    def out_of_patience(self, patience: int) -> bool:
        return 0 < patience <= self.validations_since_best
