"""From TOML files, JSON objects and `key=value` overrides to a checked `Config`."""

import contextlib
import dataclasses
import re
import tomllib
import typing
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w

from uvmt_jax.config import Config, Corpus
from uvmt_jax.errors import UserError, nearest

KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def load_config(path: str | Path) -> Config:
    """Read a TOML file. Corpora that lie beside it get their full paths."""
    with reading_toml(Path(path)) as values:
        if "sweep" in values:
            raise UserError("it has a [sweep] table, so run it with uvmt sweep.")
        return from_toml(values, Path(path))


@contextlib.contextmanager
def reading_toml(path: Path) -> Iterator[dict[str, Any]]:
    """The file's values. A mistake found in them gets the file's name."""
    try:
        yield tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise UserError(f"{path}: no such config file.") from None
    except (UserError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path}: {error}") from None


def from_toml(values: Mapping[str, Any], path: Path) -> Config:
    return anchored(_given(from_dict(values), dict(flatten(values))), path)


def to_toml(config: Config) -> str:
    values = dataclasses.asdict(config)
    for key in config.auto:
        del _section(values, key)[key.rpartition(".")[2]]
    return tomli_w.dumps(values)


def _section(values: dict[str, Any], key: str) -> Any:
    return values[key.partition(".")[0]] if "." in key else values


def anchored(config: Config, path: Path) -> Config:
    """The corpora that lie beside the config file at `path`, by their full paths."""

    def anchor(corpus: Corpus) -> Corpus:
        beside = {name: (path.parent / name).absolute() for name in corpus.path}
        found = tuple(str(beside[name]) if beside[name].exists() else name for name in corpus.path)
        return dataclasses.replace(corpus, path=found)

    return dataclasses.replace(config, data=config.data.map(anchor))


def from_dict(values: Mapping[str, Any]) -> Config:
    return typing.cast(Config, convert(values, Config, ""))


def override(config: Config, changes: Mapping[str, Any]) -> Config:
    """Set dotted keys. A string is read as a TOML value where it is one.

    >>> override(Config(), {"train.steps": "20", "model.attention": "general"}).train.steps
    20
    """
    values = dataclasses.asdict(config)
    check_keys(changes)
    for key, value in changes.items():
        parsed = _parse(value) if isinstance(value, str) else value
        _section(values, key)[key.rpartition(".")[2]] = parsed
    return _given(from_dict(values), changes)


def _given(config: Config, keys: Container[str]) -> Config:
    """What the user has set is not left to `auto`."""
    return dataclasses.replace(config, auto=tuple(key for key in config.auto if key not in keys))


def with_values(config: Config, values: Mapping[str, Any]) -> Config:
    """Each key that is left to `auto` takes its value from these, and stays listed."""
    filled = override(config, {key: values[key] for key in config.auto})
    return dataclasses.replace(filled, auto=config.auto)


def settings_of(config: Config) -> dict[str, Any]:
    """Each setting under its dotted key."""
    return dict(flatten(dataclasses.asdict(config)))


def check_keys(keys: Iterable[str]) -> None:
    known = settings_of(Config())
    for key in keys:
        if key not in known:
            raise _unknown(key)


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _parse(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        pass
    try:
        return float(text)  # TOML has no `.5`
    except ValueError:
        return {"True": True, "False": False}.get(text, text)


def _unknown(key: str) -> UserError:
    """Suggest the nearest key, be the slip in the name or in the section."""
    keys = [*vars(Config()), *settings_of(Config())]
    name = key.rpartition(".")[2]
    moved = [known for known in keys if known.rpartition(".")[2] == name and known != key]
    hint = nearest(key, [known for known in keys if known != key])
    return UserError(f"Unknown key {key!r}. {f'Did you mean {moved[0]!r}?' if moved else hint}")


def convert(value: Any, kind: Any, key: str) -> Any:
    """`value` as the type `kind`, or an error that names its `key`."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return value
    if dataclasses.is_dataclass(kind):
        return _convert_table(value, kind, key)
    if origin is tuple:
        if isinstance(value, str) and not key.endswith(("path", "url")):
            value = [part.strip() for part in value.split(",") if part.strip()]
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(convert(item, arguments[0], f"{key}[{i}]") for i, item in enumerate(items))
    if origin is Annotated:
        value, (low, high) = convert(value, arguments[0], key), arguments[1]
        if not low <= value <= high:
            raise UserError(f"{key} must be between {low} and {high}, not {value}.")
        return value
    if origin is Literal:
        if value not in arguments:
            raise UserError(f"{key} cannot be {value!r}. {nearest(str(value), arguments)}")
        return value
    if type(value) is int and re.search(r"\.(sheet|columns\[\d+\])$", key):  # a name or a number
        return str(value)
    if type(value) is not kind and not (kind is float and type(value) is int):
        raise UserError(f"{key} must be {KINDS[kind]}, not {value!r}.")
    return kind(value)


def _convert_table(values: Any, kind: Any, key: str) -> Any:
    if not isinstance(values, Mapping):
        raise UserError(f"{key} must be a table of keys, not {values!r}.")
    kinds = typing.get_type_hints(kind, include_extras=True)
    prefix = f"{key}." if key else ""
    for name in values:
        if name not in kinds and key in ("", *vars(Config())):
            raise _unknown(prefix + name)
        if name not in kinds:
            raise UserError(f"Unknown key {prefix + name!r}. {nearest(name, kinds)}")
    for field in dataclasses.fields(kind):
        if field.name not in values and field.default is dataclasses.MISSING:
            raise UserError(f"{key} needs a {field.name}.")
    return kind(**{name: convert(v, kinds[name], prefix + name) for name, v in values.items()})
