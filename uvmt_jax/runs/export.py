"""A weights-only copy of a run, to share."""

import dataclasses
import shutil
from pathlib import Path

from uvmt_jax.config import Corpus
from uvmt_jax.errors import UserError
from uvmt_jax.runs.model import open_model, save_description, save_weights
from uvmt_jax.storage.files import PARTIAL
from uvmt_jax.storage.places import local_path


def export(model: str | Path, output: str | Path, compact: bool = False) -> None:
    """Copy the best weights and the vocabularies, and no sentence, folder name or URL.

    `compact` stores the matrices in a byte a weight.
    """
    description, weights = open_model(model)
    folder = local_path(output).resolve()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{output} exists and is not empty. Choose another --output.")

    def public(corpus: Corpus) -> Corpus:
        return dataclasses.replace(corpus, path=tuple(Path(p).name for p in corpus.path), url=())

    config = description.config
    config = dataclasses.replace(config, data=config.data.map(public), init=Path(config.init).name)
    partial = folder.with_name(folder.name + PARTIAL)
    shutil.rmtree(partial, ignore_errors=True)
    save_description(partial, dataclasses.replace(description, config=config), "model")
    save_weights(partial, weights, compact)
    if folder.exists():
        folder.rmdir()
    partial.rename(folder)
