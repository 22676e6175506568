"""Spans of text that are copied, and the placeholders that stand for them before the model."""

import enum
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import regex

from uvmt_jax.tokens import PLACEHOLDERS


class Kind(enum.IntEnum):
    """What a placeholder tells the model about its part in the sentence."""

    NUMBER = 0
    NAME = 1
    TERM = 2


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind
    text: str  # what the translation is to have


# Noncharacters, which no real text holds. Each is one token, in the order of `PLACEHOLDERS`.
MARKS = "".join(chr(0xFDD1 + index) for index in range(len(PLACEHOLDERS)))
HIDDEN = "\ufdef"  # covers a span, so that later searches pass over it

_LETTER = r"[\p{LC}\p{Nd}\p{No}]"
_IN_URL = r"[^\s<>\"“”«»()\[\]\u3000-\u303f\uff00-\uffef]"
_IN_ADDRESS = r"[\p{LC}\d_.+%'-]"
VERBATIM = regex.compile(
    "|".join(
        [
            r"(?<![a-z\d])(?i:[a-z]{2,9}://|www\.|mailto:)"  # a link
            rf"(?:{_IN_URL}|[(\[]{_IN_URL}{{0,200}}[)\]])+(?<![.,;:!?'’…])",
            rf"(?<!{_IN_ADDRESS})'?\K{_IN_ADDRESS}++@[\p{{LC}}\d-]+(?:\.[\p{{LC}}\d-]+)+",
            r"[$%#]?\{{1,3}[^{}]{0,80}(?:\{[^{}]{0,80}\}[^{}]{0,80})?\}{1,3}",  # fields
            r"%\w{2,40}%|\[\w{1,40}\](?!\()|\b__\w{1,40}|(?<!\S):[a-z_]{2,40}\b:?|\\[nrt]",
            r"(?<!\d)%(?:\d+\$|\(\w+\))?[-+#0]?\d*(?:\.\d+)?[lzh]{0,2}(?:(?P<count>[diufe])|[sgxcr@])",
            r"`[^`]{1,200}`|&#?\w{2,8};|(?<!\w)[@#$][A-Za-z_]\w*+",  # code, an entity, a handle
            r"(?<![\w./\\~-])(?:~?/|[A-Z]:\\)[\w.-]++(?:[/\\][\w.-]*+)+(?<!\.)",  # a path
            r"(?<![A-Za-z\d_.-])[A-Za-z\d-]++"  # a domain, a file or an identifier
            r"(?:_[A-Za-z\d]++|\.(?:[a-z]{2,}+|COM|ORG|NET)\b)+"
            rf"(?:[/:]{_IN_URL}*(?<![.,;:!?]))?",
        ]
    )
)
MAY_BE_VERBATIM = regex.compile(r"[^\p{L} ,.¿?¡!'\"-]|\.\w").search
NUMBER = regex.compile(
    rf"(?<!{_LETTER})(?:(?<![\w.{HIDDEN}-])[-+−±~#.])?"  # a sign
    r"(?:\p{Lu}{1,10}-|\p{LC}*+\p{Sc}?)"  # as in COVID-19, A4 and $5
    r"[\p{Nd}\p{No}](?:(?:[.,:/'’٫٬–-]|e[-+])?[\p{Nd}\p{No}])*+"
    rf"(?:(?!(?:st|nd|rd|th|s|er|e)\b)\p{{LC}}{_LETTER}*+(?:[.,:/-]\d{_LETTER}*+)*+)?"  # not 3rd
    r"(?:\.?[ºª]|[ \u00a0\u202f]?(?:[%‰]|\p{Sc}(?!\d)|°[CF]?))?"
)
HAS_DIGIT = regex.compile(r"\p{N}").search


def verbatim(text: str) -> list[Span]:
    """Links, addresses, format fields and code.

    >>> [span.text for span in verbatim("Hola {name}, mira https://a.org/?q=1, o %d de a@b.es.")]
    ['{name}', 'https://a.org/?q=1', '%d', 'a@b.es']
    """
    return [
        Span(*found.span(), Kind.NUMBER if found["count"] else Kind.NAME, found[0])
        for found in (VERBATIM.finditer(text) if MAY_BE_VERBATIM(text) else ())
    ]


def numbers(text: str) -> list[Span]:
    """With their separators, and the signs and letters that belong to them.

    >>> [span.text for span in numbers("417,63 €, -5 °C, 10² m³, COVID-19 and the 3rd.")]
    ['417,63 €', '-5 °C', '10²', 'm³', 'COVID-19', '3']
    """
    matches = NUMBER.finditer(text) if HAS_DIGIT(text) else ()
    return [Span(*found.span(), Kind.NUMBER, found[0]) for found in matches]


def replaced(text: str, spans: Iterable[Span], fillings: Iterable[str]) -> str:
    """`text` with a filling in the place of each span. The spans are in order, and apart."""
    parts, done = [], 0
    for span, filling in zip(spans, fillings, strict=True):
        parts += [text[done : span.start], filling]
        done = span.end
    return "".join([*parts, text[done:]])


def hidden(text: str, spans: Sequence[Span], cover: str = HIDDEN) -> str:
    return replaced(text, spans, (cover * (span.end - span.start) for span in spans))


def choose_marks(kinds: Iterable[Kind], free: Sequence[str] = MARKS) -> list[str]:
    """For each span the first free mark of its kind, or any other once those are used up."""
    left, chosen = list(free), []
    for kind in kinds:
        chosen.append(next((m for m in left if MARKS.index(m) % len(Kind) == kind), left[-1]))
        left.remove(chosen[-1])
    return chosen
