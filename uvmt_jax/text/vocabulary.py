"""The one codec between text and token ids: a lossless SentencePiece model for each language."""

import dataclasses
import functools
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
import sentencepiece
from numpy.typing import NDArray

from uvmt_jax.errors import UserError
from uvmt_jax.text.characters import IS_UNSPACED, LINE_BREAK, WORD
from uvmt_jax.text.lexicon import Lexicon
from uvmt_jax.text.spans import MARKS
from uvmt_jax.tokens import END, PAD, UNKNOWN

WORD_START = "\u2581"  # SentencePiece's sign for a space
STAND_IN = "\ufdd0"  # a noncharacter, which carries a literal WORD_START through SentencePiece
UNSPACED_MARK = re.compile(f"(?<=[^ ])[{MARKS}]")


class Vocabulary:
    """So that a word has the same tokens everywhere, one that opens a sentence loses its capital,
    and `¿` and `¡` are followed by a space. Decoding undoes both. A placeholder gets a space
    before it if it has none.
    """

    def __init__(self, model: bytes, words: bytes) -> None:
        self.model, self.words = model, words  # the stored forms of the pieces and the lexicon
        self._processor = sentencepiece.SentencePieceProcessor()
        self._processor.load_from_serialized_proto(model)

    @classmethod
    def train(cls, sentences: Sequence[str], size: int, kind: str, language: str) -> Vocabulary:
        """At most `size` pieces, and fewer where the text has no use for so many."""
        model, lexicon = io.BytesIO(), Lexicon.count(sentences)
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=(_escape(sentence, lexicon) for sentence in sentences),
                model_writer=model,
                model_type=kind,
                vocab_size=size,
                hard_vocab_limit=False,
                character_coverage=0.9999,
                byte_fallback=True,
                normalization_rule_name="identity",
                remove_extra_whitespaces=False,
                pad_id=PAD,
                unk_id=UNKNOWN,
                eos_id=END,
                bos_id=-1,
                user_defined_symbols=[WORD_START + mark for mark in MARKS],
                num_threads=2,  # the pieces depend on it
                minloglevel=2,
            )
        except RuntimeError as error:
            if needed := re.search(r"smaller than required_chars. \d+ vs (\d+)", str(error)):
                raise UserError(
                    f"data.vocabulary = {size} cannot hold the characters of {language}. "
                    f"It must be at least {needed[1]}."
                ) from None
            raise UserError(f"Cannot build a vocabulary for {language}: {error}") from None
        return cls(model.getvalue(), _stored(lexicon))

    def with_words(self, sentences: Sequence[str]) -> Vocabulary:
        """The same pieces, and a list that also has the words of these sentences."""
        return Vocabulary(self.model, _stored(self.lexicon.joined(Lexicon.count(sentences))))

    @functools.cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(**json.loads(self.words))

    @functools.cached_property
    def characters(self) -> frozenset[str]:
        """Those that are pieces, and need not be spelt in bytes."""
        return frozenset(piece for piece in self.pieces(range(len(self))) if len(piece) == 1)

    @functools.cached_property
    def letters(self) -> frozenset[str]:
        """The same in both cases, with the signs of a plain sentence."""
        return self.characters.union("".join(self.characters).upper(), " .,?!'-")

    def __len__(self) -> int:
        return int(self._processor.vocab_size())

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        """The ids of each sentence in NFC, without the end token."""
        texts = [_escape(sentence, self.lexicon) for sentence in sentences]
        if len(texts) < 100:  # SentencePiece starts a thread for any list
            return [self._processor.encode(text) for text in texts]
        return self._processor.encode(texts, num_threads=min(1 + len(texts) // 500, 8))

    def find_words(self, sentence: str) -> Iterator[tuple[int, str]]:
        """Each word and where it starts. In a script without spaces, a piece counts as one."""
        for found in WORD.finditer(sentence):
            if not IS_UNSPACED(found[0]):
                yield found.start(), found[0]
                continue
            start = found.start()
            for piece in self.pieces(self.encode([found[0]])[0]):
                word = piece.lstrip(WORD_START)
                if word and (place := sentence.find(word, start, found.end())) >= 0:
                    yield place, word
                    start = place + len(word)

    def decode(self, ids: Sequence[int]) -> str:
        text = self._processor.decode(list(ids))
        if not text.isascii():
            text = text.replace(STAND_IN, WORD_START).replace("¿ ", "¿").replace("¡ ", "¡")
        return self.lexicon.swap_opening(text)

    def decode_line(self, ids: Sequence[int]) -> str:
        """A model's output as one line: bytes can spell a line break or half a character."""
        return LINE_BREAK.sub(" ", self.decode(ids)).replace("\ufffd", "").strip()

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return self._processor.id_to_piece([int(token) for token in ids])

    def can_emit(self) -> NDArray[np.bool_]:
        """For each id, whether search may choose it."""
        allowed = np.ones(len(self), bool)
        allowed[[PAD, UNKNOWN]] = False
        return allowed


def _stored(lexicon: Lexicon) -> bytes:
    return json.dumps(dataclasses.asdict(lexicon), ensure_ascii=False).encode()


def _escape(sentence: str, lexicon: Lexicon) -> str:
    if sentence.isascii():
        return lexicon.swap_opening(sentence)
    text = lexicon.swap_opening(unicodedata.normalize("NFC", sentence))
    text = text.replace(WORD_START, STAND_IN).replace("¿", "¿ ").replace("¡", "¡ ")
    return UNSPACED_MARK.sub(r" \g<0>", text)
