"""Installing Eole, and training its reference models on the pairs that uvmt trains on."""

import collections
import json
import subprocess
from pathlib import Path

import numpy as np
import sentencepiece

from uvmt_jax.data.prepare import Prepared
from uvmt_jax.models.precision import product_dtype

REQUIREMENTS = ["torch==2.13.0", "eole==0.6.4", "aiohttp"]
# In five minutes, its Transformer learns little from the reference's large batches and dropout.
BRIEF = {"batch_size": 900, "dropout": [0.0]}
FULLNESS = 0.85  # the share of `batch_size` that is real target tokens
MODELS = {
    "gru": {
        "architecture": "custom",  # "rnn" would make the encoder one-way
        "hidden_size": 512,
        "embeddings": {"word_vec_size": 256, "position_encoding_type": None},
        "encoder": {"encoder_type": "brnn", "rnn_type": "GRU", "layers": 1},
        "decoder": {
            "decoder_type": "rnn",
            "rnn_type": "GRU",
            "layers": 1,
            "global_attention": "general",
        },
        "input_feed": 0,
    },
    "transformer": {
        "architecture": "transformer",
        "layers": 3,
        "hidden_size": 256,
        "heads": 4,
        "transformer_ff": 1024,
        "embeddings": {"word_vec_size": 256, "position_encoding_type": "SinusoidalInterleaved"},
    },
}


def compute_dtype() -> str:
    """Its fastest. Without instructions for bfloat16, PyTorch emulates that type slowly."""
    return "fp32" if np.dtype(product_dtype("auto")) == np.float32 else "bf16"


def install(folder: Path, python: str) -> Path:
    """The folder of programs of an environment that holds Eole."""
    if not (folder / "bin" / "eole").exists():
        subprocess.run([python, "-m", "venv", folder], check=True)
        pip = [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, *REQUIREMENTS], check=True)
    return folder / "bin"


def write_corpus(data: Prepared, folder: Path) -> None:
    """The training pairs as pieces, and Eole's own vocabularies."""
    folder.mkdir(parents=True, exist_ok=True)
    (corpus,) = data.train
    rows = np.random.default_rng(0).permutation(corpus.rows)  # Eole shuffles only within a bucket
    for language, vocabulary in data.vocabularies.items():
        sentences = corpus.text.columns[language].texts(rows)
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_prefix=folder / language,
            vocab_size=len(vocabulary),
            character_coverage=1.0,
            minloglevel=2,
        )
        processor = sentencepiece.SentencePieceProcessor(str(folder / f"{language}.model"))
        lines = processor.encode(sentences, out_type=str)
        counts = collections.Counter(piece for line in lines for piece in line)
        pieces = processor.id_to_piece([*range(3, len(vocabulary) - 1)])  # Eole adds four
        text = "".join(" ".join(line) + "\n" for line in lines)
        listing = "".join(f"{piece}\t{counts[piece] + 1}\n" for piece in pieces)
        (folder / f"train.{language}").write_text(text, "utf-8")
        (folder / f"vocab.{language}").write_text(listing, "utf-8")


def write_job(
    kind: str, corpus: Path, folder: Path, steps: int, report: int = 50, **changes: object
) -> Path:
    """A config with Eole's fastest CPU settings, but for `changes` to those of training."""
    schedules = {
        "gru": {
            "learning_rate": 0.002,
            "learning_rate_decay": 0.5,
            "start_decay_steps": steps * 9 // 13,
            "decay_steps": max(steps // 10, 1),
        },
        "transformer": {
            "learning_rate": 0.001,
            "decay_method": "cosine",
            "warmup_steps": max(steps // 6, 1),
            "param_init_method": "xavier_uniform",
            "adam_beta2": 0.98,
            "attention_dropout": [0.0],
        },
    }
    files = {"path_src": str(corpus / "train.es"), "path_tgt": str(corpus / "train.en")}
    config = {
        "seed": 1,
        "report_every": report,
        "src_vocab": str(corpus / "vocab.es"),
        "tgt_vocab": str(corpus / "vocab.en"),
        "data": {"train": files},
        "model": MODELS[kind],
        "training": {
            "model_path": str(folder / "model"),
            "compute_dtype": compute_dtype(),
            "batch_type": "tokens",
            "normalization": "tokens",
            "batch_size": 2400,
            "num_workers": 0,
            "bucket_size": 32768,
            "log_attention_entropy": False,
            "optim": "adam",
            "dropout": [0.2],
            "label_smoothing": 0.1,
            "train_steps": steps,
            "save_checkpoint_steps": steps,
            **schedules[kind],
            **changes,
        },
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yaml").write_text(json.dumps(config, indent=2))  # JSON is YAML
    return folder / "config.yaml"
