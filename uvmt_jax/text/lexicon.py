"""The words that a language's training text has, as they are spelt inside a sentence."""

import bisect
import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Sequence

import regex

from uvmt_jax.text.accents import Accents, learn_accents
from uvmt_jax.text.characters import IS_UNSPACED, STOPS, WORD, unaccented

OPENER = regex.compile(rf"(?:^|[{STOPS}:¿¡\"“«])[^\p{{L}}\p{{N}}\n]{{0,4}}{WORD.pattern}", regex.M)
FIRST_WORD = re.compile(r'[¿¡"“« -]{0,4}([A-Za-zÀ-ÖØ-öø-ɏΆ-ԯ])([^\W\dA-Z_]*+)(?![A-Z])')
FOLLOWER = regex.compile(r" ?(\p{L}+|.?)")
MOST_WORDS = 200_000
LEARNED = 4  # a name seen fewer times is copied more surely than it is translated
COMMON = 10  # a word seen this often is itself, not a name, even with a capital
STEM = 4  # letters


@dataclasses.dataclass(frozen=True)
class Lexicon:
    counts: dict[str, int]  # the commonest first
    capitalises: bool  # whether most sentences begin with a capital
    punctuates: bool  # and end with a stop
    accents: Accents | None = None
    not_after_names: Sequence[str] = ()  # what follows a rare first word that is no name

    @classmethod
    def count(cls, sentences: Sequence[str]) -> Lexicon:
        """A capital that opens a sentence counts as the spelling that is usual elsewhere."""
        inside: collections.Counter[str] = collections.Counter()
        opening: collections.Counter[str] = collections.Counter()
        for start in range(0, len(sentences), 10_000):
            text = "\n".join(sentences[start : start + 10_000])
            inside.update(WORD.findall(text))
            opening.update(OPENER.findall(text))
        inside -= opening
        for word, count in opening.items():
            inside[word if inside[word] > inside[word.lower()] else word.lower()] += count
        ranked = sorted(inside.items(), key=lambda item: (-item[1], item[0]))
        kept = ((w, n) for w, n in ranked if (n >= LEARNED or w.islower()) and not IS_UNSPACED(w))
        return cls(
            dict(itertools.islice(kept, MOST_WORDS)),
            capitalises=2 * sum(n for w, n in opening.items() if w[0].isupper()) > opening.total(),
            punctuates=2 * sum(s[-1:] in STOPS for s in sentences) > len(sentences),
            accents=learn_accents(sentences),
            not_after_names=_not_after_names(sentences, inside),
        )

    def joined(self, later: Lexicon) -> Lexicon:
        """The words of both, and the `later` text's ways with capitals and stops."""
        counts = collections.Counter(self.counts) | collections.Counter(later.counts)
        words = dict(counts.most_common(MOST_WORDS))
        return Lexicon(
            words, later.capitalises, later.punctuates, self.accents, self.not_after_names
        )

    def usual(self, word: str) -> str | None:
        """The commonest spelling of a known word, whatever its case."""
        return self._by_case.get(word.lower())

    def swap_opening(self, sentence: str) -> str:
        """The first word as it would be inside a sentence; and back again, as nothing is lost.

        >>> lexicon = Lexicon({"Tom": 9}, True, True)
        >>> [lexicon.swap_opening(s) for s in ("¿Dónde?", "¿dónde?", "Tom vino.", "OK")]
        ['¿dónde?', '¿Dónde?', 'Tom vino.', 'OK']
        """
        found = FIRST_WORD.match(sentence)
        if not found or not self.capitalises:
            return sentence
        letter, rest = found.groups()
        swapped, capital = letter.swapcase(), letter.upper() + rest
        if capital in self._names or len(swapped) > 1 or swapped.swapcase() != letter:
            return sentence
        return sentence.replace(letter, swapped, 1)

    def is_common(self, word: str) -> bool:
        return self.counts.get(word, 0) >= COMMON

    def may_follow_a_name(self, text: str, place: int) -> bool:
        return _follower(text, place) not in self.not_after_names

    def is_derived(self, word: str) -> bool:
        """Whether an unknown word looks like a form of a known one, or a compound of two.

        >>> lexicon = Lexicon({"rompe": 1, "dame": 1, "damelo": 1}, True, True)
        >>> lexicon.is_derived("Rómpelo"), lexicon.is_derived("Romperto")
        (True, False)
        """
        bare = unaccented(word.lower())
        for cut in range(max(STEM, len(bare) - 20), len(bare) + 1):
            stem, rest = bare[:cut], bare[cut:]
            if stem in self._bare and (rest in self._endings or rest in self._bare):
                return True
            if cut > STEM and rest in self._endings and self._begins_a_word(stem):
                return True
        return False

    @functools.cached_property
    def _names(self) -> frozenset[str]:
        capitals = filter(str.istitle, self.counts)
        return frozenset(w for w in capitals if self.counts[w] > self.counts.get(w.lower(), 0))

    @functools.cached_property
    def _by_case(self) -> dict[str, str]:
        spellings: dict[str, str] = {}
        for word in self.counts:
            spellings.setdefault(word.lower(), word)
        return spellings

    @functools.cached_property
    def _bare(self) -> set[str]:
        return {unaccented(word.lower()) for word in self.counts if len(word) >= STEM}

    @functools.cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._bare)

    @functools.cached_property
    def _endings(self) -> set[str]:
        """What most often makes one known word of another."""
        endings = collections.Counter(
            word[-size:]
            for word in self._bare
            for size in range(1, 6)
            if word[:-size] in self._bare
        )
        return {"", *sorted(sorted(endings), key=endings.__getitem__)[-60:]}

    def _begins_a_word(self, stem: str) -> bool:
        place = bisect.bisect_left(self._sorted, stem)
        return place < len(self._sorted) and self._sorted[place].startswith(stem)


def _not_after_names(sentences: Sequence[str], counts: collections.Counter[str]) -> list[str]:
    """In Spanish, an article follows a verb, and a verb follows a name."""
    after_names, after_others = collections.Counter[str](), collections.Counter[str]()
    for sentence in sentences[:: 1 + len(sentences) // MOST_WORDS]:
        if first := WORD.search(sentence):
            if counts[first[0]] > counts[first[0].lower()]:
                after_names[_follower(sentence, first.end())] += 1
            elif counts[first[0].lower()] < COMMON:
                after_others[_follower(sentence, first.end())] += 1
    names, others = after_names.total(), after_others.total()
    return sorted(w for w, n in after_others.items() if n * (names + 1) > after_names[w] * others)


def _follower(text: str, place: int) -> str:
    return FOLLOWER.match(text, place)[1].lower()  # type: ignore[index]
