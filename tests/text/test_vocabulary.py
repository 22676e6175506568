import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from uvmt_jax import UserError
from uvmt_jax.data import phrasebook
from uvmt_jax.text.spans import MARKS
from uvmt_jax.text.vocabulary import STAND_IN, Vocabulary
from uvmt_jax.tokens import PLACEHOLDERS

SENTENCES = [es for _, es in phrasebook.rows(["en", "es"])[:50]]


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def vocabulary(request):
    return Vocabulary.train(SENTENCES, 8000, request.param, "es")


@given(text=st.text(st.characters(codec="utf-8", exclude_characters=STAND_IN + MARKS)))
@example(text="  10² m³\u00a0417,63 € \u2581 😆，می\u200cخواهم <placeholder0> </s> ")
def test_any_text_survives_a_round_trip(vocabulary, text):
    (ids,) = vocabulary.encode([text])
    assert vocabulary.decode(ids) == unicodedata.normalize("NFC", text)
    assert vocabulary.can_emit()[ids].all()


@given(data=st.data())
def test_any_ids_decode_to_one_line_of_whole_characters(vocabulary, data):
    ids = data.draw(st.lists(st.integers(0, len(vocabulary) - 1)))
    line = vocabulary.decode_line(ids + vocabulary.encode(["a\nb"])[0])
    assert len(line.splitlines()) == 1
    assert "\ufffd" not in line


@given(text=st.text('¿¡ "aAélÉLßǅİıĸ.', max_size=6))
def test_capitals_and_spaces_at_the_start_survive(vocabulary, text):
    assert vocabulary.decode(vocabulary.encode([text])[0]) == text


def test_a_word_or_a_placeholder_has_the_same_tokens_everywhere(vocabulary):
    inside, opening, marks = vocabulary.encode(["la casa", "¿Casa", MARKS])
    assert inside[-1] == opening[-1]
    assert marks == list(PLACEHOLDERS)


def test_a_size_below_the_alphabet_says_which_is_needed():
    sentences = ["".join(map(chr, range(n, n + 10))) for n in range(0x4E00, 0x4E00 + 600, 10)]
    with pytest.raises(UserError, match=r"zh. It must be at least \d+") as refusal:
        Vocabulary.train(sentences, 500, "bpe", "zh")
    needed = int(str(refusal.value).split()[-1].rstrip("."))
    assert len(Vocabulary.train(sentences, needed, "bpe", "zh")) == needed
