"""Cutting a sentence that is longer than those a model learned from."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence

import regex

from uvmt_jax.text.characters import PAUSES, STOPS, UNSPACED, capitalised
from uvmt_jax.text.spans import HIDDEN, MARKS
from uvmt_jax.text.vocabulary import Vocabulary

MOST_SPANS = 4  # in a part: training shows few sentences with more
COVERS = regex.compile(f"{HIDDEN}+")
# A word, unless it is absurdly long, or two characters of a script without spaces.
UNIT = regex.compile(
    rf"\s*+(?:[{UNSPACED}]{{1,2}}|(?:[^\s{UNSPACED}{HIDDEN}]|{HIDDEN}++){{1,24}})[{PAUSES}{STOPS}]?"
)
LETTER = regex.compile(rf"\s*+(?:{HIDDEN}++|.)")
ENDS_A_CLAUSE = regex.compile(rf"(?r)[{PAUSES}{STOPS})]\W?|\s-")


def cut(
    text: str, spans: Sequence[int], vocabulary: Vocabulary, longest: int
) -> Iterator[tuple[int, int]]:
    """Parts of `longest` tokens at most. In `text`, the `spans` that start there are hidden."""

    def sizes(parts: list[str]) -> list[int]:
        """Within a sentence, which a mark in front makes them."""
        texts = [f"{MARKS[0]} {COVERS.sub(MARKS[0], part.strip())}" for part in parts]
        return [len(ids) - 1 for ids in vocabulary.encode(texts)]

    opened = vocabulary.lexicon.swap_opening(capitalised(text))
    if len(spans) <= MOST_SPANS and sizes([opened])[0] <= longest:
        yield 0, len(text)
        return
    words = UNIT.findall(text)
    units = [
        unit
        for word, size in zip(words, sizes(words), strict=True)
        for unit in ([word] if size <= longest else LETTER.findall(word))
    ]
    places = [0, *itertools.accumulate(map(len, units))]
    tokens = [0, *itertools.accumulate(sizes(units))]
    first = 0
    while first < len(units):
        reach = bisect.bisect_right(tokens, tokens[first] + longest) - 1
        if (too_many := bisect.bisect_left(spans, places[first]) + MOST_SPANS) < len(spans):
            reach = min(reach, bisect.bisect_right(places, spans[too_many]) - 1)
        last = max(reach, first + 1)
        if last < len(units):
            left = tokens[-1] - tokens[first]
            even = tokens[first] + left / math.ceil(left / longest)
            costs = {
                end: abs(tokens[end] - even) / longest
                + _harm(units[end - 1], units[end], vocabulary)
                for end in range(first + 1, last + 1)
            }
            last = min(costs, key=costs.__getitem__)
        yield places[first], places[last]
        first = last


def _harm(before: str, after: str, vocabulary: Vocabulary) -> float:
    """A clause's end is best. Next, a phrase begins with a common word and ends in a rare one."""
    if ENDS_A_CLAUSE.match(before):
        return 0
    counts = vocabulary.lexicon.counts
    commonest = next(iter(counts.values()), 0)
    left, right = (counts.get(unit.strip(), 0) > commonest / 30 for unit in (before, after))
    return 0.6 + 0.4 * left + 0.2 * (not right)
