"""`builtin:phrasebook`: a synthetic English, Spanish and French corpus from a small grammar.

The grammar is model-written. Its sentences show agreement in person, gender and number, adjective
order, negation and questions; they are not a sample of real language.
"""

import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from uvmt_jax.errors import UserError

SIZE = 6000


class Text(NamedTuple):
    en: str
    es: str
    fr: str


class Phrase(NamedTuple):
    text: Text
    es_form: int  # 0 masculine, 1 feminine, 2 and 3 their plurals
    fr_form: int


# Each subject with its place in the conjugations. Spanish drops a pronoun that the verb implies.
SUBJECTS = [
    (Text("I", "", "je"), 0),
    (Text("you", "", "tu"), 1),
    (Text("he", "él", "il"), 2),
    (Text("she", "ella", "elle"), 2),
    (Text("we", "", "nous"), 3),
    (Text("they", "", "ils"), 4),
]
VERBS = [
    Text("see sees", "veo ves ve vemos ven", "vois vois voit voyons voient"),
    Text("have has", "tengo tienes tiene tenemos tienen", "ai as a avons ont"),
    Text("want wants", "quiero quieres quiere queremos quieren", "veux veux veut voulons veulent"),
    Text("sell sells", "vendo vendes vende vendemos venden", "vends vends vend vendons vendent"),
    Text("wash washes", "lavo lavas lava lavamos lavan", "lave laves lave lavons lavent"),
    Text(
        "buy buys",
        "compro compras compra compramos compran",
        "achète achètes achète achetons achètent",
    ),
]
# Each noun, whose plural adds an s, with whether it is feminine in Spanish and in French.
NOUNS = [
    (Text("house", "casa", "maison"), True, True),
    (Text("car", "coche", "voiture"), False, True),
    (Text("table", "mesa", "table"), True, True),
    (Text("chair", "silla", "chaise"), True, True),
    (Text("shirt", "camisa", "chemise"), True, True),
    (Text("dress", "vestido", "robe"), False, True),
    (Text("bed", "cama", "lit"), True, False),
    (Text("bag", "bolso", "sac"), False, False),
    (Text("bicycle", "bicicleta", "vélo"), True, False),
    (Text("glass", "vaso", "verre"), False, False),
]
# Determiners and adjectives in their four forms.
INDEFINITE = Text("a a some some", "un una unos unas", "un une des des")
DEFINITE = [
    Text("the the the the", "el la los las", "le la les les"),
    Text("my my my my", "mi mi mis mis", "mon ma mes mes"),
    Text("this this these these", "este esta estos estas", "ce cette ces ces"),
]
ADJECTIVES = [
    Text("red", "rojo roja rojos rojas", "rouge rouge rouges rouges"),
    Text("white", "blanco blanca blancos blancas", "blanc blanche blancs blanches"),
    Text("black", "negro negra negros negras", "noir noire noirs noires"),
    Text("green", "verde verde verdes verdes", "vert verte verts vertes"),
    Text("small", "pequeño pequeña pequeños pequeñas", "petit petite petits petites"),
    Text("old", "viejo vieja viejos viejas", "vieux vieille vieux vieilles"),
]
BEFORE_THE_NOUN_IN_FRENCH = ("small", "old")


def rows(languages: Sequence[str]) -> list[tuple[str, ...]]:
    """The same `SIZE` rows every time: a fixed sample of what the grammar can say."""
    if unknown := set(languages) - set(Text._fields):
        raise UserError(f"The phrasebook has en, es and fr, not {', '.join(sorted(unknown))}.")

    def sample(sentences: Iterator[Text], count: int) -> list[Text]:
        return sorted(sentences, key=lambda text: zlib.crc32(text.en.encode()))[:count]

    chosen = sample(_actions(), SIZE * 5 // 6) + sample(_descriptions(), SIZE // 6)
    return [tuple(_tidy(getattr(text, code), code) for code in languages) for text in chosen]


def _noun_phrases(determiners: list[Text], adjectives: Sequence[Text | None]) -> Iterator[Phrase]:
    for determiner, adjective, (noun, es_feminine, fr_feminine), plural in itertools.product(
        determiners, adjectives, NOUNS, (False, True)
    ):
        es_form, fr_form = es_feminine + 2 * plural, fr_feminine + 2 * plural
        en = [determiner.en.split()[2 * plural], noun.en]
        es = [determiner.es.split()[es_form], noun.es + "s" * plural]
        fr = [determiner.fr.split()[fr_form], noun.fr + "s" * plural]
        if plural:
            en[1] += "es" if noun.en.endswith("s") else "s"
        if adjective:
            before = adjective.en in BEFORE_THE_NOUN_IN_FRENCH
            en.insert(1, adjective.en)
            es.append(adjective.es.split()[es_form])
            fr.insert(1 if before else 2, adjective.fr.split()[fr_form])
            if before and fr[0] == "des":
                fr[0] = "de"
        yield Phrase(Text(" ".join(en), " ".join(es), " ".join(fr)), es_form, fr_form)


def _actions() -> Iterator[Text]:
    things = [phrase.text for phrase in _noun_phrases([INDEFINITE, *DEFINITE], [None, *ADJECTIVES])]
    for (who, person), verb in itertools.product(SUBJECTS, VERBS):
        plain, third = verb.en.split()
        en, do = (third, "does") if person == 2 else (plain, "do")
        es, fr = verb.es.split()[person], verb.fr.split()[person]
        for it in things:
            any_, de = it.en.replace("some ", "any "), re.sub("^(une?|des) ", "de ", it.fr)
            yield Text(
                f"{who.en} {en} {it.en}.", f"{who.es} {es} {it.es}.", f"{who.fr} {fr} {it.fr}."
            )
            yield Text(
                f"{who.en} {do} not {plain} {any_}.",
                f"{who.es} no {es} {re.sub('^un[oa]s ', '', it.es)}.",
                f"{who.fr} ne {fr} pas {de}.",
            )
            yield Text(
                f"{do} {who.en} {plain} {it.en}?",
                f"{es} {who.es} {it.es}?",
                f"est-ce que {who.fr} {fr} {it.fr}?",
            )


def _descriptions() -> Iterator[Text]:
    for it, es_form, _ in _noun_phrases(DEFINITE, [None, *ADJECTIVES]):
        be = Text("are", "están", "sont") if es_form > 1 else Text("is", "está", "est")
        yield Text(f"where {be.en} {it.en}?", f"dónde {be.es} {it.es}?", f"où {be.fr} {it.fr}?")
    for (it, es_form, fr_form), word in itertools.product(
        _noun_phrases(DEFINITE, [None]), ADJECTIVES
    ):
        be = Text("are", "son", "sont") if es_form > 1 else Text("is", "es", "est")
        so = Text(word.en, word.es.split()[es_form], word.fr.split()[fr_form])
        yield Text(*(f"{a} {b} {c}." for a, b, c in zip(it, be, so, strict=True)))
        yield Text(
            f"{it.en} {be.en} not {so.en}.",
            f"{it.es} no {be.es} {so.es}.",
            f"{it.fr} ne {be.fr} pas {so.fr}.",
        )


def _tidy(sentence: str, language: str) -> str:
    """Spelling: elision, capitals and question marks."""
    sentence = " ".join(sentence.split())
    if language == "en":
        sentence = re.sub(r"\ba (?=[aeiou])", "an ", sentence)
    if language == "fr":
        sentence = re.sub(r"\b(j|n|qu)e (?=[aeiou])", r"\1'", sentence).replace("?", " ?")
    sentence = sentence[0].upper() + sentence[1:]
    return f"¿{sentence}" if language == "es" and sentence.endswith("?") else sentence
