"""Language codes and directions."""

import collections
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from uvmt_jax.errors import UserError

Route = tuple[str, ...]  # the source, any pivots, and the target
DIRECT = "none"  # as a pivot: translate in one go, even in a direction that was never trained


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

    @property
    def reverse(self) -> Direction:
        return Direction(self.target, self.source)


def check_known(languages: Iterable[str], known: Collection[str]) -> None:
    for language in languages:
        if language not in known:
            choices = ", ".join(sorted(known))
            raise UserError(f"Unknown language {language!r}. The model has {choices}.")


def routes_from(source: str, learned: Collection[Direction]) -> dict[str, Route]:
    """The shortest route to each language. Of several, the one through the best connected.

    >>> routes_from("es", [Direction("es", "en"), Direction("en", "fr")])
    {'en': ('es', 'en'), 'fr': ('es', 'en', 'fr')}
    """
    onward = collections.defaultdict(list)
    for direction in learned:
        onward[direction.source].append(direction.target)
    routes: dict[str, Route] = {source: (source,)}
    reached = [source]
    for language in reached:
        for target in sorted(onward[language], key=lambda code: -len(onward[code])):
            if target not in routes:
                routes[target] = (*routes[language], target)
                reached.append(target)
    return {target: route for target, route in routes.items() if target != source}


def find_route(
    source: str, target: str, learned: Collection[Direction], pivot: str | None = None
) -> Route:
    """The route through `pivot`, or else the shortest; or an error that lists what there is."""
    source, target = canonical(source), canonical(target)
    languages = {language for direction in learned for language in direction}
    check_known((source, target), languages)
    if pivot == DIRECT and source != target:
        return source, target
    if pivot and (pivot := canonical(pivot)) not in (source, target):
        return find_route(source, pivot, learned) + find_route(pivot, target, learned)[1:]
    if not (route := routes_from(source, learned).get(target)):
        trained = ", ".join(map(str, learned))
        raise UserError(f"The model was not trained on {source}-{target}, only on {trained}.")
    return route
