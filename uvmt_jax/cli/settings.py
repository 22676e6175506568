"""From flags to a `Config` and a run folder."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from uvmt_jax.cli.flags import CORPUS, Arguments
from uvmt_jax.config import AUTO_KEYS, BUILTIN_MODEL, MODEL_KEYS, NO_PARENT, Config, Corpus
from uvmt_jax.config_file import load_config, override
from uvmt_jax.data.sources import find_file
from uvmt_jax.errors import UserError
from uvmt_jax.runs.model import CONFIG, WEIGHTS, open_config
from uvmt_jax.storage.places import is_bucket, place_of


def run_settings(arguments: Arguments) -> tuple[Config, str]:
    """`--workdir` alone resumes a run with the settings that it stored."""
    given = arguments.flags
    stored = place_of(given.workdir).names() if given.workdir and not given.config else set()
    if given.config:
        config = load_config(given.config)
    elif not given.data and CONFIG in stored:
        config = open_config(str(place_of(given.workdir)))
    elif given.init and given.init != NO_PARENT:
        # The parent's shape; and its data and training, unless there is new data.
        # A run that has trained has the same shape, and may have outlived its parent.
        parent = open_config(str(place_of(given.workdir)) if WEIGHTS in stored else given.init)
        config = dataclasses.replace(parent, auto=())
        if given.data:
            kept = {"precision": parent.precision, "model": parent.model, "search": parent.search}
            auto = tuple(key for key in AUTO_KEYS if key not in MODEL_KEYS)
            config = Config(auto=auto, **kept)  # type: ignore[arg-type]
    else:
        config = Config(auto=AUTO_KEYS)
    return apply_flags(config, arguments)


def apply_flags(config: Config, arguments: Arguments) -> tuple[Config, str]:
    given = arguments.flags
    config = override(config, arguments.overrides)
    if given.init:
        config = override(config, {"init": ""})  # and so it is not picked
    if init := given.init or config.init:
        full = init if init in (NO_PARENT, BUILTIN_MODEL) else str(place_of(init))
        config = dataclasses.replace(config, init=full)
    roles = {"train": given.data, "valid": given.valid, "test": given.test}
    refuse_unused(arguments, any([*roles.values(), given.monolingual]))
    usual = config.data.train[0].languages if config.data.train else ()
    chosen = {role: corpora(names, arguments, usual) for role, names in roles.items() if names}
    if given.monolingual:
        chosen["monolingual"] = tuple(_monolingual(name, arguments) for name in given.monolingual)
    config = dataclasses.replace(config, data=dataclasses.replace(config.data, **chosen))  # type: ignore[arg-type]
    name = given.config or (config.data.train[0].path[0] if config.data.train else "")
    stem = Path(name.removeprefix("builtin:")).name.lstrip(".").partition(".")[0]
    return config, given.workdir or str(Path("runs") / stem)


def corpora(names: Sequence[str], arguments: Arguments, usual: Sequence[str]) -> tuple[Corpus, ...]:
    """The corpora that a repeatable flag names, in `--languages` or else the `usual` ones."""

    def for_each(flag: str) -> list[str]:
        values = arguments.flags[flag].value or [""]
        if len(values) not in (1, len(names)):
            raise UserError(f"Give --{flag} once, or once for each of: {', '.join(names)}.")
        return values * (len(names) // len(values))

    def listed(value: str) -> tuple[str, ...]:
        return tuple(part.strip() for part in value.split(",")) if value else ()

    encoding = arguments.flags.encoding or "utf-8"
    return tuple(
        Corpus(
            _paths(name), listed(codes) or tuple(usual), (), (), encoding, listed(columns), sheet
        )
        for name, codes, columns, sheet in zip(
            names, *map(for_each, ("languages", "columns", "sheet")), strict=True
        )
    )


def refuse_unused(arguments: Arguments, names_files: bool) -> None:
    if not names_files and (given := [flag for flag in CORPUS if arguments.flags[flag].value]):
        raise UserError(f"--{given[0]} describes the files of --data, which is missing.")


def _monolingual(name: str, arguments: Arguments) -> Corpus:
    code, path = re.fullmatch(r"(?:([A-Za-z][\w-]+):(?!//))?(.*)", name, re.DOTALL).groups()  # type: ignore[union-attr]
    return Corpus(
        _paths(path), (code,) if code else (), encoding=arguments.flags.encoding or "utf-8"
    )


def _paths(name: str) -> tuple[str, ...]:
    if name.startswith("builtin:"):
        return (name,)
    parts = [name] if find_file(name).exists() else name.split(",")
    return tuple(part if is_bucket(part) else str(find_file(part)) for part in parts)
