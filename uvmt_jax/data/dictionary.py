"""Which words of a corpus translate each other, judged by the rows that they share."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from uvmt_jax.text.vocabulary import Vocabulary

Dictionary = dict[str, dict[str, int]]  # for each language, a number for each word's meaning
LEAST_DICE, LEAST_ROWS = 0.2, 2


def build_dictionary(
    columns: Mapping[str, Sequence[str]], vocabularies: Mapping[str, Vocabulary]
) -> Dictionary:
    """A word means the word of the first language with which its Dice coefficient is highest.

    Going through one language keeps the work linear in their number.
    """
    dictionary: Dictionary = {}
    tables = {code: _table(texts, vocabularies[code]) for code, texts in columns.items()}
    _, first = next(iter(tables.values()))
    for code, (words, table) in tables.items():
        shared = (table.T @ first).tocoo()
        dice = 2 * shared.data / (table.sum(0)[shared.row] + first.sum(0)[shared.col])
        likely = np.flatnonzero((dice >= LEAST_DICE) & (shared.data >= LEAST_ROWS))
        if table is first:
            likely = likely[shared.row[likely] == shared.col[likely]]
        best_last = likely[np.argsort(dice[likely], kind="stable")]
        dictionary[code] = {words[shared.row[i]]: int(shared.col[i]) for i in best_last}
    return dictionary


def _table(texts: Sequence[str], vocabulary: Vocabulary) -> tuple[list[str], Any]:
    """The names and content words, in lower case, and a matrix of the rows that they stand in."""
    import scipy.sparse  # slow, and only a corpus that is not in the cache needs it

    rows = [{word.lower() for _, word in vocabulary.find_words(text)} for text in texts]
    words = sorted(set().union(*rows))
    index = {word: number for number, word in enumerate(words)}
    found = np.fromiter(map(index.__getitem__, itertools.chain(*rows)), np.int32)
    offsets = np.cumsum([0, *map(len, rows)])
    table = scipy.sparse.csr_array((np.ones_like(found), found, offsets), (len(rows), len(words)))
    # The few words that make up half of a text are its grammar.
    counts = np.bincount(found, minlength=len(words))
    commonest = np.argsort(-counts, kind="stable")
    grammar = commonest[np.cumsum(counts[commonest]) < len(found) / 2]
    names = [i for i in grammar if len(words[i]) > 1 and _is_name(words[i], vocabulary)]
    kept = np.setdiff1d(np.arange(len(words)), np.setdiff1d(grammar, names))
    return [words[i] for i in kept], table[:, kept]


def _is_name(word: str, vocabulary: Vocabulary) -> bool:
    return (vocabulary.lexicon.usual(word) or word) != word
