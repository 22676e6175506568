"""Training's progress on standard error: a bar on a terminal, and plain lines elsewhere."""

import sys
from collections.abc import Iterable

from tqdm import tqdm

from uvmt_jax.cli import signals
from uvmt_jax.runs.metrics import Record
from uvmt_jax.training.run import Run

BAR = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}{postfix}, {remaining} left"


def show_progress(run: Run, steps: Iterable[list[Record]]) -> None:
    """Take the run's `steps`. A signal meanwhile makes it save and stop."""
    if run.progress.step:
        print(f"Resuming from step {run.progress.step:,}", file=sys.stderr)
    total, terminal = run.config.train.steps, sys.stderr.isatty()
    first, before = run.progress.step, (run.progress.step, run.progress.seconds)
    bar = tqdm(total=total, initial=first, disable=not terminal, bar_format=BAR, smoothing=0.02)
    with bar, signals.handled_by(run.stop):
        for records in steps:
            step = run.progress.step
            epoch = f"epoch {step / run.plan.batches.per_epoch:.2f}"
            bar.set_description_str(epoch, refresh=False)
            for record in records:
                if "validation" in record:
                    bar.write(_validation_line(record), file=sys.stderr)
                elif terminal:
                    bar.set_postfix_str(_speed(record), refresh=False)
                else:
                    pace = (run.progress.seconds - before[1]) / (step - before[0])
                    if before[0] == first:  # leave compilation out of later estimates
                        before = step, run.progress.seconds
                    left = tqdm.format_interval(pace * (total - step))
                    print(
                        f"step {step}/{total}, {epoch}, {_speed(record)}, {left} left",
                        file=sys.stderr,
                    )
            bar.update()


def _speed(record: Record) -> str:
    parts = [f"loss {record['loss']:.3f}"] if "loss" in record else []
    if "skipped_steps" in record:
        parts.append(f"{record['skipped_steps']} steps skipped (gradient not finite)")
    return ", ".join([*parts, f"{record['tokens_per_second']:,} tokens/s"])


def _validation_line(record: Record) -> str:
    each = ", ".join(f"{name} {s['bleu']:.1f}" for name, s in record["validation"].items())
    return f"step {record['step']}: validation BLEU {record['bleu']:.1f} ({each})"
