"""Which words of a corpus translate each other, judged by the rows that they share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import scipy.sparse

from uvmt_jax.data.store import Sentences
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
        shared, dice = cooccurrences(table, first)
        likely = np.flatnonzero((dice >= LEAST_DICE) & (shared.data >= LEAST_ROWS))
        if table is first:
            likely = likely[shared.row[likely] == shared.col[likely]]
        best_last = likely[np.argsort(dice[likely], kind="stable")]
        dictionary[code] = {words[shared.row[i]]: int(shared.col[i]) for i in best_last}
    return dictionary


def incidence(rows: Sentences, size: int) -> Any:
    """A sparse matrix of which of `size` items each row has."""
    places = np.repeat(np.arange(len(rows.lengths)), rows.lengths), rows.values
    counts = scipy.sparse.csr_array((np.ones(len(rows.values)), places), (len(rows.lengths), size))
    return counts.minimum(1)


def cooccurrences(first: Any, second: Any) -> tuple[Any, NDArray[np.float64]]:
    """The rows that each two items share, as a COO matrix, and each entry's Dice coefficient."""
    shared = (first.T @ second).tocoo()
    return shared, 2 * shared.data / (first.sum(0)[shared.row] + second.sum(0)[shared.col])


def _table(texts: Sequence[str], vocabulary: Vocabulary) -> tuple[list[str], Any]:
    """The names and content words, in lower case, and a matrix of the rows that they stand in."""
    rows = [{word.lower() for _, word in vocabulary.find_words(text)} for text in texts]
    words = sorted(set().union(*rows))
    index = {word: number for number, word in enumerate(words)}
    table = incidence(Sentences.of([[index[word] for word in row] for row in rows]), len(words))
    # The few words that make up half of a text are its grammar.
    counts = table.sum(0)
    commonest = np.argsort(-counts, kind="stable")
    grammar = commonest[np.cumsum(counts[commonest]) < counts.sum() / 2]
    names = [i for i in grammar if len(words[i]) > 1 and _is_name(words[i], vocabulary)]
    kept = np.setdiff1d(np.arange(len(words)), np.setdiff1d(grammar, names))
    return [words[i] for i in kept], table[:, kept]


def _is_name(word: str, vocabulary: Vocabulary) -> bool:
    return (vocabulary.lexicon.usual(word) or word) != word
