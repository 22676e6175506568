"""Small models, corpora and batches for the tests."""

import dataclasses
from pathlib import Path

import jax
import numpy as np

from uvmt_jax import load_config, load_sweep, override
from uvmt_jax.config import Corpus, ModelConfig
from uvmt_jax.data.readers import locate, read_rows
from uvmt_jax.runs.metrics import read_metrics
from uvmt_jax.tokens import END, PAD
from uvmt_jax.training.run import open_run

TINY = Path(__file__).with_name("tiny.toml")
EXPERIMENTS = Path(__file__).parents[1] / "experiments"
PAPER = {"residual": False, "tied": False, "heads": 1, "feed_forward": 0, "embedding": 6}
MODELS = {
    "stacked": ModelConfig(width=8, heads=2, decoder_layers=2, feed_forward=12),
    "paper": ModelConfig(width=8, encoder_layers=1, bidirectional=False, **PAPER),
    "reference": ModelConfig(width=8, encoder_layers=1, attention="general", **PAPER),
}
SMALL = {"width": 8, "heads": 2, "encoder_layers": 1, "feed_forward": 4}
VARIANTS = {  # with MODELS they hold every option, and each costs a compilation
    "local_lstm": ModelConfig(**SMALL, attention="local", cell="lstm", shared_attention=True),
    "no_attention": ModelConfig(**SMALL, attention="none"),
    "additive_fed": ModelConfig(
        width=8, feed_context=True, attention="additive", encoder_layers=1, **PAPER
    ),
    "cosine_fed": ModelConfig(**SMALL, attention="cosine", feed_context=True, rematerialize=True),
    "dot_transformer": ModelConfig(**SMALL, attention="dot", core="transformer", decoder_layers=2),
}


def tiny_config(changes=None):
    return override(load_config(TINY), changes or {})


def sweep_of(folder, table, changes=None):
    (folder / "sweep.toml").write_text(f"{TINY.read_text()}\n[sweep]\n{table}")
    return dataclasses.replace(load_sweep(folder / "sweep.toml"), base=tiny_config(changes))


def take_steps(config, folder, until=None):
    """Train without the final scores and plots, and return the step that it began from."""
    with open_run(config, folder) as run:
        first = run.progress.step
        for _ in run.steps():
            if run.progress.step == until:
                break
    return first


def losses(folder):
    return [(record["step"], record["loss"]) for record in read_metrics(folder) if "loss" in record]


def corpus_of(*paths, languages=("en", "es"), **keys):
    return locate(Corpus(tuple(map(str, paths)), languages, **keys))


def read_files(folder, files, **keys):
    """Write text or bytes under these names, and read them as one corpus."""
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [row for _, row in read_rows(corpus_of(*(folder / name for name in files), **keys))]


def write_table(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
    return path


def row_of(length, *sentences):
    ids = [token for sentence in sentences for token in (*sentence, END)]
    return np.array(ids + [PAD] * (length - len(ids)), np.int32)


def assert_close(actual, expected, tolerance=1e-5):
    def close(a, b):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)

    jax.tree.map(close, actual, expected)


def assert_identical(actual, expected):
    jax.tree.map(np.testing.assert_array_equal, actual, expected)
