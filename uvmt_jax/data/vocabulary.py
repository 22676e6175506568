"""The one codec between text and token ids: a lossless SentencePiece model for each language."""

import io
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import sentencepiece
from numpy.typing import NDArray

from uvmt_jax.errors import UserError
from uvmt_jax.tokens import END, PAD, PLACEHOLDERS, UNKNOWN

WORD_START = "\u2581"  # SentencePiece's sign for a space
STAND_IN = "\ufdd0"  # a noncharacter, which carries a literal WORD_START through SentencePiece
LINE_BREAKS = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


class Vocabulary:
    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor()
        self._processor.load_from_serialized_proto(model)

    @classmethod
    def train(cls, sentences: Iterable[str], size: int, kind: str, language: str) -> "Vocabulary":
        """At most `size` pieces, and fewer where the text has no use for so many."""
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=map(_escape, sentences),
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
                control_symbols=[f"<placeholder{i}>" for i in range(len(PLACEHOLDERS))],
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
        return cls(model.getvalue())

    def __len__(self) -> int:
        return int(self._processor.vocab_size())

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        """The ids of each sentence in NFC, without the end token."""
        threads = 1 + len(sentences) // 500  # starting a thread costs more than a sentence does
        return self._processor.encode([_escape(s) for s in sentences], num_threads=min(threads, 8))

    def decode(self, ids: Sequence[int]) -> str:
        return self._processor.decode(list(ids)).replace(STAND_IN, WORD_START)

    def decode_line(self, ids: Sequence[int]) -> str:
        """A model's output as one line: bytes can spell a line break or half a character."""
        return LINE_BREAKS.sub(" ", self.decode(ids)).replace("\ufffd", "").strip()

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._processor.id_to_piece(int(token)) for token in ids]

    def can_emit(self) -> NDArray[np.bool_]:
        """For each id, whether search may choose it."""
        return ~np.isin(np.arange(len(self)), [PAD, UNKNOWN, *PLACEHOLDERS])


def _escape(sentence: str) -> str:
    return unicodedata.normalize("NFC", sentence).replace(WORD_START, STAND_IN)
