"""Starting from another model, which `init` names: to fine-tune it, or to add languages."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import Config
from uvmt_jax.data.prepare import Prepared, TrainingCorpus
from uvmt_jax.errors import UserError
from uvmt_jax.models.adapters import ADAPTERS, new_adapters
from uvmt_jax.models.bank import BY_TOKEN
from uvmt_jax.models.weights import Params, Parts, initial_weights
from uvmt_jax.runs.model import Description, open_model

SAMPLE = 50_000  # rows in which a new language's tokens find their counterparts


def inherit(parent: Description, config: Config) -> Description:
    """What a run of `config` keeps of its parent.

    Where nothing is frozen the core moves on, and leaves behind the directions without data.
    """
    old, new = (dataclasses.asdict(c.model) for c in (parent.config, config))
    changed = [
        key for key in old if old[key] != new[key] and key not in ("dropout", "rematerialize")
    ]
    if changed:
        found = ", ".join(f"model.{key} = {old[key]!r}" for key in changed)
        raise UserError(f"--init cannot change a model's shape. {config.init} has {found}.")
    languages = config.data.languages
    added = [code for code in languages if code not in parent.vocabularies]
    if added and config.train.freeze == "auto":
        adapted = (*parent.adapted, *added)
        return dataclasses.replace(parent, frozen=tuple(parent.vocabularies), adapted=adapted)
    kept = {code: v for code, v in parent.vocabularies.items() if code in languages}
    adapted = tuple(code for code in parent.adapted if code in kept)
    return dataclasses.replace(parent, vocabularies=kept, lengths={}, frozen=(), adapted=adapted)


def first_weights(description: Description, data: Prepared) -> Parts[Params]:
    config = description.config
    if not config.init:
        return initial_weights(description.model(), description.sizes, config.seed)
    core, old = open_model(config.init)[1]
    bank = {code: old.get(code) or _borrowed(code, old, data) for code in description.sizes}
    if unrelated := {code: description.sizes[code] for code in bank if not bank[code]}:
        bank |= initial_weights(description.model(), unrelated, config.seed).bank
    return with_adapters(Parts(core, bank), description)


def with_adapters(weights: Parts[Params], description: Description) -> Parts[Params]:
    """New ones, for the entries that should have them and do not."""
    c = description.config
    bank = {
        code: new_adapters(c.model, c.seed) | weights.bank[code] for code in description.adapted
    }
    return Parts(weights.core, weights.bank | bank)


def _borrowed(language: str, old: dict[str, Params], data: Prepared) -> Params:
    """The entry of an old language that it is paired with, with each token a blend of those that
    translate it. That starts it where the core expects a language to be."""
    for corpus in data.train:
        if language in corpus.tokens and (partners := [c for c in corpus.tokens if c in old]):
            blend = _counterparts(corpus, language, partners[0], data)
            entry = {name: x for name, x in old[partners[0]].items() if name not in ADAPTERS}
            return {name: blend @ x if name in BY_TOKEN else x for name, x in entry.items()}
    return {}


def _counterparts(
    corpus: TrainingCorpus, new: str, old: str, data: Prepared
) -> "NDArray[np.float32]":
    """For each new token the shares of the old, by a power of Dice's coefficient."""
    import scipy.sparse  # slow

    rows, tables = corpus.rows[:: 1 + len(corpus.rows) // SAMPLE], []
    for code in (new, old):
        values, lengths = corpus.tokens[code].take(rows)
        places = np.repeat(np.arange(len(rows)), lengths), values
        shape = len(rows), len(data.vocabularies[code])
        tables.append(scipy.sparse.csr_array((np.ones(len(values)), places), shape).minimum(1))
    shared = (tables[0].T @ tables[1]).tocoo()
    dice = 2 * shared.data / (tables[0].sum(0)[shared.row] + tables[1].sum(0)[shared.col])
    theirs, ours = (
        data.vocabularies[c].pieces(range(len(data.vocabularies[c]))) for c in (old, new)
    )
    ids = {piece: token for token, piece in enumerate(theirs)}
    # Signs, bytes and placeholders mean the same everywhere. A tiny share fills an empty row.
    same = [ids.get(piece, 0) for piece in ours]
    sure = [1e3 if piece in ids and not piece[-1].isalpha() else 1e-12 for piece in ours]
    blend = scipy.sparse.csr_array((dice**4, (shared.row, shared.col)), shared.shape)
    blend += scipy.sparse.csr_array((sure, (range(len(ours)), same)), shared.shape)
    return (blend / blend.sum(1)[:, None]).astype(np.float32).tocsr()  # type: ignore[no-any-return]
