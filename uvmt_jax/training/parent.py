"""Starting from the weights of another model, which `init` names."""

import dataclasses

from uvmt_jax.config import Config
from uvmt_jax.errors import UserError
from uvmt_jax.languages import check_known
from uvmt_jax.models.weights import Params, Parts, initial_weights
from uvmt_jax.runs.model import Description, open_model


def parent_of(config: Config) -> Description | None:
    """The parent's description, cut down to the languages of `config`, if it can serve it."""
    if not config.init:
        return None
    parent, _ = open_model(config.init)
    check_known(config.data.languages, parent.vocabularies)
    old, new = (dataclasses.asdict(c.model) for c in (parent.config, config))
    changed = [
        key for key in old if old[key] != new[key] and key not in ("dropout", "rematerialize")
    ]
    if changed:
        found = ", ".join(f"model.{key} = {old[key]!r}" for key in changed)
        raise UserError(f"--init cannot change a model's shape. {config.init} has {found}.")
    vocabularies = {code: parent.vocabularies[code] for code in config.data.languages}
    return dataclasses.replace(parent, vocabularies=vocabularies)


def first_weights(description: Description) -> Parts[Params]:
    config = description.config
    if config.init:
        return open_model(config.init)[1].select({code: code for code in description.sizes})
    return initial_weights(description.model(), description.sizes, config.seed)
