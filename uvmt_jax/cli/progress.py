"""Training's progress on standard error: a bar on a terminal, and plain lines elsewhere."""

import sys

from tqdm import tqdm

from uvmt_jax.runs.metrics import Record
from uvmt_jax.training.run import Run

BAR = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}{postfix}, {remaining} left"


def show_progress(run: Run) -> None:
    """Run the remaining steps."""
    total, terminal = run.config.train.steps, sys.stderr.isatty()
    first, first_seconds = run.progress.step, run.progress.seconds
    bar = tqdm(total=total, initial=first, disable=not terminal, bar_format=BAR, smoothing=0.02)
    with bar:
        for records in run.steps():
            step = run.progress.step
            epoch = f"epoch {step / run.plan.batches.per_epoch:.2f}"
            bar.set_description_str(epoch, refresh=False)
            for record in records:
                if "validation" in record:
                    bar.write(_validation_line(record), file=sys.stderr)
                elif terminal:
                    bar.set_postfix_str(_speed(record), refresh=False)
                else:
                    pace = (run.progress.seconds - first_seconds) / (step - first)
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
