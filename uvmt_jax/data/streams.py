"""Which data teaches which direction."""

import itertools
from collections.abc import Collection, Iterator, Sequence

from uvmt_jax.config import Corpus, DataConfig
from uvmt_jax.data.mixture import Stream
from uvmt_jax.data.prepare import Prepared
from uvmt_jax.errors import UserError, nearest
from uvmt_jax.languages import Direction


def choose_directions(
    data: DataConfig, names: Sequence[str], inherited: Collection[str] = ()
) -> tuple[Direction, ...]:
    """The named directions, or else all that a corpus teaches."""
    taught = tuple(dict.fromkeys(*_taught_by(corpus) for corpus in data.train))
    for corpus in (*data.valid, *data.test, *data.monolingual):
        if corpus.directions:
            raise UserError(f"{corpus.name}: only a corpus of data.train can have directions.")
    if not names:
        return taught
    return _named(names, [*data.languages, *inherited], "train.directions: no corpus has")


def _taught_by(corpus: Corpus) -> tuple[Direction, ...]:
    return _named(corpus.directions or ["all"], corpus.languages, f"{corpus.name} does not have")


def _named(names: Sequence[str], languages: Sequence[str], refusal: str) -> tuple[Direction, ...]:
    pairs = itertools.permutations(dict.fromkeys(languages), 2)
    known = {str(Direction(*pair)).lower(): Direction(*pair) for pair in pairs}
    if list(names) == ["all"]:
        return tuple(known.values())
    for name in names:
        if name.lower() not in known:
            raise UserError(f"{refusal} {name!r}. {nearest(name, known)}")
    return tuple(dict.fromkeys(known[name.lower()] for name in names))


def streams_for(
    data: Prepared, wanted: Sequence[Direction], inherited: Collection[Direction] = ()
) -> list[Stream]:
    """Real pairs where there are any, and else those that a learned direction can make."""
    real = list(_parallel(data, wanted))
    taught = {direction for stream in real for direction in stream.directions}
    able = [d for d in dict.fromkeys([*wanted, *inherited]) if d in taught or d in inherited]
    made = list(_bridges(data, [d for d in wanted if d not in taught], able))
    taught |= {direction for stream in made for direction in stream.directions}
    if missing := [str(direction) for direction in wanted if direction not in taught]:
        raise UserError(
            f"train.directions: no corpus teaches {missing[0]}, and no third language is paired "
            "with one of its two and translated into the other."
        )
    if not real:
        raise UserError(
            "No corpus has a direction to learn. See train.directions and train.freeze."
        )
    return [*real, *made, *_monolingual(data, wanted, able)]


def _between(pair: Collection[str], directions: Collection[Direction]) -> tuple[Direction, ...]:
    both = itertools.starmap(Direction, itertools.permutations(pair))
    return tuple(direction for direction in both if direction in directions)


def _parallel(data: Prepared, wanted: Sequence[Direction]) -> Iterator[Stream]:
    for corpus in data.train:
        known = set(wanted).intersection(_taught_by(corpus.text.corpus))
        for pair in itertools.combinations(corpus.tokens, 2):
            if directions := _between(pair, known):
                yield Stream(corpus, pair, directions)


def _bridges(data: Prepared, missing: list[Direction], able: list[Direction]) -> Iterator[Stream]:
    """English-French pairs and an English-German model make German-French pairs."""
    wanted = set(missing)
    for corpus, made in itertools.product(data.train, able if missing else ()):
        for real in corpus.tokens if made.source in corpus.tokens else ():
            if real != made.source and (directions := _between((made.target, real), wanted)):
                yield Stream(corpus, (made.source, real), directions, made)


def _monolingual(
    data: Prepared, wanted: Sequence[Direction], able: list[Direction]
) -> Iterator[Stream]:
    for corpus in data.monolingual:
        (code,) = corpus.tokens
        ways = [d for d in able if d.source == code and d.reverse in wanted]
        if not ways:
            raise UserError(
                f"{corpus.text.corpus.name}: back-translation needs train.directions to have both "
                f"directions between {code} and another language."
            )
        yield from (Stream(corpus, (code,), (made.reverse,), made) for made in ways)
