"""Starting from another model, which `init` names: to fine-tune it, or to add languages."""

import dataclasses
import logging
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray
lazy import scipy.sparse

from uvmt_jax.config import Config
from uvmt_jax.config_file import settings_of
from uvmt_jax.data.dictionary import cooccurrences, incidence
from uvmt_jax.data.prepare import Prepared, TrainingCorpus
from uvmt_jax.errors import UserError
from uvmt_jax.formats.labels import match_languages
from uvmt_jax.languages import Direction
from uvmt_jax.models.adapters import ADAPTERS, new_adapters
from uvmt_jax.models.bank import BY_TOKEN
from uvmt_jax.models.weights import Params, Parts, initial_weights
from uvmt_jax.runs.model import Description, open_description, open_languages, open_model

SAMPLE = 50_000  # rows in which a new language's tokens find their counterparts
MAY_DIFFER = ("model.dropout", "model.rematerialize")
logger = logging.getLogger(__name__)


def parent_languages(config: Config) -> tuple[str, ...]:
    return open_languages(config.init) if config.init else ()


def _lent[T](entries: dict[str, T], config: Config) -> dict[str, T]:
    """A parent that was picked lends only the run's languages, and its `es` serves `es-MX`."""
    if not config.picked_builtin:
        return entries
    known, own = list(entries), config.data.languages
    places = zip(own, match_languages(own, known), strict=True)
    return {code: entries[known[place]] for code, place in places if place is not None}


def inherit(config: Config) -> Description:
    """What a run of `config` keeps of its parent.

    Where nothing is frozen the core moves on, and leaves behind the languages without data.
    """
    parent, languages = open_description(config.init), config.data.languages
    if config.picked_builtin:  # it keeps no sentence out of training
        lent, nothing = _lent(parent.vocabularies, config), parent.held_out[:0]
        parent = Description(parent.config, lent, {}, held_out=nothing, unseen=nothing)
    added = [code for code in languages if code not in parent.vocabularies]
    # Without a new language, one that was added earlier goes on learning as it did.
    learning = added or [code for code in languages if parent.frozen and code not in parent.frozen]
    freezes = bool(learning) and config.train.freeze == "auto"
    _refuse_changes(
        parent.config, config, ("model.", "search.", "precision")[: 3 if freezes else 1]
    )
    if freezes:
        frozen = tuple(code for code in parent.vocabularies if code not in learning)
        return dataclasses.replace(parent, frozen=frozen, adapted=(*parent.adapted, *added))
    kept = {code: v for code, v in parent.vocabularies.items() if code in languages}
    if left := [code for code in parent.vocabularies if code not in kept]:
        logger.warning(
            "The new model will not have %s, as this run has no data for it.", ", ".join(left)
        )
    adapted = tuple(code for code in parent.adapted if code in kept)
    return dataclasses.replace(parent, vocabularies=kept, lengths={}, frozen=(), adapted=adapted)


def _refuse_changes(parent: Config, config: Config, sections: tuple[str, ...]) -> None:
    old, new = settings_of(parent), settings_of(config)
    fixed = (key for key in old if key.startswith(sections) and key not in MAY_DIFFER)
    if found := ", ".join(f"{key} = {old[key]!r}" for key in fixed if old[key] != new[key]):
        raise UserError(f"--init cannot change these settings. {config.init} has {found}.")


def learnable(
    directions: Sequence[Direction], frozen: Sequence[str], kept: Collection[Direction]
) -> list[Direction]:
    """Those with a language that learns, and whose frozen one already knows its part."""
    cannot_read = set(frozen).difference(source for source, _ in kept)
    cannot_write = set(frozen).difference(target for _, target in kept)
    return [
        direction
        for direction in directions
        if not set(direction) <= set(frozen)
        and direction.source not in cannot_read
        and direction.target not in cannot_write
    ]


def first_weights(description: Description, data: Prepared) -> Parts[Params]:
    config = description.config
    if not config.init:
        return initial_weights(description.model(), description.sizes, config.seed)
    parent = open_model(config.init)[1]
    core, old = parent.core, _lent(parent.bank, config)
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
) -> NDArray[np.float32]:
    """For each new token the shares of the old, by a power of Dice's coefficient."""
    rows = corpus.rows[:: 1 + len(corpus.rows) // SAMPLE]
    shared, dice = cooccurrences(
        *(incidence(corpus.tokens[c].take(rows), len(data.vocabularies[c])) for c in (new, old))
    )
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
