import math

import pytest

from uvmt_jax import UserError
from uvmt_jax.training.progress import MAX_SKIPPED, Progress
from uvmt_jax.training.step import StepMetrics

BAD = StepMetrics(math.nan, 10, math.nan)


def test_the_loss_is_a_mean_over_the_tokens_of_the_steps_taken():
    progress = Progress()
    for metrics in (StepMetrics(10, 10, 1), BAD, StepMetrics(90, 30, 1)):
        progress.count_step(metrics)
    progress.count_time(2.0)
    record = progress.record_steps()
    assert (record["loss"], record["skipped_steps"], record["tokens_per_second"]) == (2.5, 1, 25)


def test_a_series_of_skipped_steps_stops_the_run():
    progress = Progress()
    for _ in range(MAX_SKIPPED - 1):
        progress.count_step(BAD)
    with pytest.raises(UserError, match="not finite"):
        progress.count_step(BAD)


def test_patience_counts_from_the_best_validation():
    progress, impatient = Progress(), []
    for progress.step, bleu in enumerate([1, 5, 4, 6, 3, 2], start=1):
        progress.record_validation({"es-en": {"bleu": bleu, "chrf": 0}})
        impatient.append(progress.out_of_patience(2))
    assert (progress.best_step, impatient) == (4, [False] * 5 + [True])
