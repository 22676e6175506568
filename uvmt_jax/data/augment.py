"""Changing a batch into what translation will meet: placeholders, and hasty typing.

Only the few sentences that change are handled as text. One that would grow stays as it was, as its
row has no room.
"""

import random
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from uvmt_jax.config import TrainConfig
from uvmt_jax.data.masking import Masker
from uvmt_jax.data.mixture import Stream
from uvmt_jax.data.store import Sentences
from uvmt_jax.text.accents import with_accents
from uvmt_jax.text.characters import PAUSES, STOPS, unaccented
from uvmt_jax.text.vocabulary import Vocabulary
from uvmt_jax.tokens import END

Sides = dict[str, Sentences]


def augment(
    stream: Stream,
    rows: NDArray[np.intp],
    vocabularies: Mapping[str, Vocabulary],
    config: TrainConfig,
    seed: tuple[int, int],
) -> tuple[Sides, Sides]:
    """These rows of the corpus as targets, and as sources."""
    columns = {code: stream.corpus.text.columns[code] for code in stream.columns}
    targets = {code: stream.corpus.tokens[code].take(rows) for code in columns}
    draws = np.random.default_rng([*seed, 2]).random((2, len(rows)))
    words, rough = (draws < [[config.placeholders], [config.noise]]) & (len(columns) > 1)
    digits = np.all([column.take(rows).have(*b"09") for column in columns.values()], axis=0)
    chosen = np.flatnonzero(words | rough | (digits & (config.placeholders > 0)))
    texts = zip(*(column.texts(rows[chosen]) for column in columns.values()), strict=True)
    pairs = [dict(zip(columns, pair, strict=True)) for pair in texts]
    chance, masker = (
        random.Random("{} {}".format(*seed)),
        Masker(vocabularies, stream.corpus.dictionary),
    )
    if config.placeholders:
        pairs = [masker.mask(p, chance, w) for p, w in zip(pairs, words[chosen], strict=True)]
    encoded = {c: _encode(vocabularies[c], (pair[c] for pair in pairs)) for c in columns}
    fits = np.all([targets[c].would_fit(chosen, ids) for c, ids in encoded.items()], axis=0)
    targets = {code: targets[code].replace(chosen, ids, fits) for code, ids in encoded.items()}
    hasty, sources = np.flatnonzero(fits & rough[chosen]), {}
    for code, target in targets.items():
        vocabulary = vocabularies[code]
        typed = _encode(vocabulary, (_roughen(pairs[i][code], vocabulary, chance) for i in hasty))
        sources[code] = target.replace(chosen[hasty], typed, target.would_fit(chosen[hasty], typed))
    return targets, sources


def _roughen(sentence: str, vocabulary: Vocabulary, chance: random.Random) -> str:
    """Typed without some punctuation or accents, and then mended as translation would."""
    if chance.random() < 0.8:
        missing = chance.choice(["", "¿¡", "¿¡", "¿¡" + PAUSES])
        sentence = sentence.rstrip(STOPS).translate(dict.fromkeys(map(ord, missing))).strip()
    if chance.random() < 0.5 and (accents := vocabulary.lexicon.accents):
        sentence = with_accents(unaccented(sentence), accents)
    return sentence


def _encode(vocabulary: Vocabulary, sentences: Iterable[str]) -> list[list[int]]:
    return [[*ids, END] for ids in vocabulary.encode(list(sentences))]
