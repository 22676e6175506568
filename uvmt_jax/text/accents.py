"""Putting back the accents that a hasty typist leaves out, where the training text is sure."""

import collections
from collections.abc import Mapping, Sequence

import regex

from uvmt_jax.text import characters
from uvmt_jax.text.characters import unaccented

Accents = dict[str, str]  # a word's spelling, under its bare one alone or with a neighbour
# A word that needs a neighbour stands alone too, without a spelling, so that others are skipped.
# A number or a copied span is a neighbour too, and not the edge of the sentence.
WORD = regex.compile(rf"({characters.WORD.pattern[1:-1]}|[\d\ufdd1-\ufdef]+)")
SAMPLE = 200_000  # sentences
LEAST, ODDS = 4, 15  # how often a spelling must occur, and how much oftener than the bare one
CONFUSING = 0.08  # where dropping the marks confuses more of the text, they are tones or letters


def learn_accents(sentences: Sequence[str]) -> Accents | None:
    """None where a reader cannot do without them, as in Vietnamese."""
    text = " \0 ".join(sentences[:: 1 + len(sentences) // SAMPLE]).lower()
    words = ["", *(word for line in text.split("\0") for word in (*WORD.findall(line), ""))]
    counts = collections.Counter(words)
    bare = {word: unaccented(word) for word in counts}
    commonest = {bare[word]: word for word in sorted(sorted(counts), key=counts.__getitem__)}
    confused = sum(count for word, count in counts.items() if commonest[bare[word]] != word)
    if confused > CONFUSING * (len(words) - counts[""]):
        return None
    marked = {bare[word] for word in counts if bare[word] != word}
    seen: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        if bare[word] in marked:
            for key in _keys(bare[before], bare[word], bare[after]):
                seen[key][word] += 1
    accents: Accents = {}
    for key in sorted(seen, key=len):  # a word alone, before it with its neighbours
        ((word, count),) = seen[key].most_common(1)
        is_sure = count >= LEAST and count > ODDS * (seen[key].total() - count)
        if is_sure and word != bare[word] and bare[word] not in accents:
            accents[key] = word
    return dict.fromkeys(map(unaccented, accents.values()), "") | accents


def with_accents(text: str, accents: Mapping[str, str] | None) -> str:
    """A text that has any accent is taken to have them all.

    >>> with_accents("¿DONDE esta?", {"donde": "dónde", "esta": "", "donde<esta": "está"})
    '¿DÓNDE está?'
    """
    if not accents or unaccented(text) != text:
        return text
    parts = WORD.split(text)
    words = ["", *map(str.lower, parts[1::2]), ""]
    for index in range(len(words) - 2):
        if words[index + 1] not in accents:
            continue
        for spelling in filter(None, map(accents.get, _keys(*words[index : index + 3]))):
            typed = parts[2 * index + 1]
            if index and typed.istitle():  # a name is as it was typed
                break
            letters = zip(spelling, typed, strict=False)
            mended = "".join(new.upper() if old.isupper() else new for new, old in letters)
            parts[2 * index + 1] = mended if len(mended) == len(typed) else typed
            break
    return "".join(parts)


def _keys(before: str, word: str, after: str) -> tuple[str, str, str]:
    return word, f"{word}>{after}", f"{before}<{word}"
