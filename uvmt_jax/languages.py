"""Language codes and directions."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from uvmt_jax.errors import UserError


def canonical(code: str) -> str:
    """A code in the letter case of BCP 47. Codes name files, so nothing else is let through.

    >>> [canonical(code) for code in ("EN", "es_la", "zh-hant", "no")]
    ['en', 'es-LA', 'zh-Hant', 'no']
    """
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]{0,15}([-_][A-Za-z0-9]{1,8}){0,3}", code.strip()):
        raise UserError(f"{code!r} is not a language code such as en, es-LA or zh-Hant.")
    language, *tags = re.split("[-_]", code.strip().lower())
    return "-".join([language, *(t.upper() if len(t) == 2 else t.title() for t in tags)])


class Direction(NamedTuple):
    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"


def check_known(languages: Iterable[str], known: Collection[str]) -> None:
    for language in languages:
        if language not in known:
            choices = ", ".join(sorted(known))
            raise UserError(f"Unknown language {language!r}. The model has {choices}.")


def find_direction(source: str, target: str, known: Collection[Direction]) -> Direction:
    """The direction among a model's `known` ones, or an error that lists what it can do."""
    direction = Direction(canonical(source), canonical(target))
    check_known(direction, {language for pair in known for language in pair})
    if direction not in known:
        trained = ", ".join(map(str, known))
        raise UserError(f"The model was not trained on {direction}, only on {trained}.")
    return direction
