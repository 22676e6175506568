import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uvmt_jax import Translator, UserError
from uvmt_jax.data import phrasebook
from uvmt_jax.runs.model import load_model
from uvmt_jax.tokens import END, PAD
from uvmt_jax.translation import batching

SPANISH = [es for _, es in phrasebook.rows(["en", "es"])[::90]]
SENTENCE, TRANSLATION = "Ella no ve el coche blanco.", "She does not see the white car."


@pytest.mark.parametrize("beam", [1, 5])
def test_a_translation_does_not_depend_on_its_batch(translator, beam):
    together = translator.translate([*SPANISH, SENTENCE * 9], "es", "en", beam)
    assert together[:-1] == [translator.translate([s], "es", "en", beam)[0] for s in SPANISH]


@pytest.mark.parametrize("beam", [1, 5])
def test_narrow_products_translate_one_sentence_or_several(trained, beam):
    narrow = Translator.load(trained, precision="bfloat16")
    for count in (1, 3):
        assert narrow.translate([SENTENCE] * count, "es", "en", beam) == [TRANSLATION] * count


def test_lines_without_words_come_back_in_their_places(translator):
    lines = [SENTENCE, "", "   ", "---", "42", SENTENCE]
    assert translator.translate(lines, "ES", "en") == [
        TRANSLATION,
        "",
        "",
        "---",
        "42",
        TRANSLATION,
    ]


@given(lines=st.lists(st.text(max_size=30), max_size=4))
def test_any_text_keeps_its_lines(translator, lines):
    outputs = translator.translate(lines, "es", "en", beam=1)
    for line, output in zip(lines, outputs, strict=True):
        assert len(output.splitlines()) == (len(line.splitlines()) if line.strip() else 0)


def test_a_long_line_is_translated_to_its_end(translator):
    (output,) = translator.translate([" ".join([SENTENCE] * 20 + ["Veo una mesa."])], "es", "en")
    assert output == " ".join([TRANSLATION] * 20 + ["I see a table."])


def test_five_thousand_words_without_punctuation_lose_nothing(translator):
    line = " ".join(f"ella no ve el coche {n}" for n in range(800))
    first, long, last = translator.translate([SENTENCE, line, SENTENCE], "es", "en", 1)
    assert first == last == TRANSLATION
    assert sorted(map(int, re.findall(r"\d+", long))) == list(range(800))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f" - {SENTENCE}  😆\t{SENTENCE}\n", f" - {TRANSLATION}  😆\t{TRANSLATION}\n"),
        (SENTENCE.upper(), TRANSLATION.upper()),
        ("ella no ve el coche blanco", "she does not see the white car"),
        ("Donde esta la mesa?", "Where is the table?"),
        ("Ella no ve el {thing}.", "She does not see the {thing}."),
    ],
)
def test_text_as_people_type_it(translator, text, expected):
    assert translator.translate([text], "es", "en") == [expected]


@pytest.mark.parametrize("beam", [1, 5])
def test_every_span_and_term_comes_through_once(translator, beam):
    spans = ["417,63 €", "https://a.org/?q=1", "ana@b.es", "10² m³", "%s", "Ingrid Okonkwo", "東京"]
    line = "Veo " + " y ".join(spans) + " y la mesa roja."
    (output,) = translator.translate([line], "es", "en", beam, glossary={"mesa roja": "RedDesk"})
    assert [output.count(span) for span in (*spans, "RedDesk")] == [1] * 8


def test_scores_agree_with_search(translator):
    ((found,),) = translator.nbest([SENTENCE], "es", "en", 1)
    ((total, tokens),) = translator.score([(SENTENCE, found.text)], "es", "en")
    assert total / ((5 + tokens) / 6) == pytest.approx(found.score, abs=0.05)


def test_nbest_of_a_paragraph_is_distinct(translator):
    (five,) = translator.nbest([f"{SENTENCE} Veo una mesa."], "es", "en", 5)
    assert len({result.text for result in five}) == 5


def test_nbest_is_distinct_ranked_and_opens_with_the_best(translator):
    best = translator.nbest(SPANISH, "es", "en", 1, beam=5)
    for (first,), five in zip(best, translator.nbest(SPANISH, "es", "en", 5, beam=5), strict=True):
        assert five[0] == first
        assert len({result.text for result in five}) == 5
        finished = [result.score for result in five if result.finished]
        assert finished == sorted(finished, reverse=True)


@pytest.mark.parametrize("beam", [1, 5])
@pytest.mark.parametrize("bias", [-100, 100])
def test_a_model_that_never_or_at_once_ends_still_gives_text(trained, beam, bias):
    description, weights = load_model(trained)
    weights.bank["en"]["head_bias"] = weights.bank["en"]["head_bias"].copy()
    weights.bank["en"]["head_bias"][END] += bias
    ((result,),) = Translator(description, weights).nbest([SENTENCE], "es", "en", 1, beam)
    assert result.text.startswith("She")
    assert result.finished == (bias > 0)


def test_attention_is_a_distribution_over_the_source(translator):
    source, target, weights = translator.align(SENTENCE, "es", "en")
    assert "".join(target).replace("\u2581", " ").strip() == TRANSLATION.lower() + "</s>"
    assert weights.shape == (len(target), len(source))
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("Hola.", "es", "en"), "list of sentences"),
        ((["Hola."], "es", "de"), "Unknown language 'de'. The model has en, es"),
        ((["Hola."], "es", "es"), "not trained on es-es"),
        ((["Hola."], "es", "en", 1000), "beam <= 100"),
    ],
)
def test_a_bad_call_is_explained(translator, arguments, message):
    with pytest.raises(UserError, match=message):
        translator.translate(*arguments)


def test_sentences_of_every_length_take_a_few_shapes():
    sources = [[5] * length for length in range(1, 128) for _ in range(7)]
    batches = batching.batches(sources)
    assert sorted(i for batch in batches for i in batch.indices) == list(range(len(sources)))
    assert sum((batch.tokens != PAD).sum() for batch in batches) == sum(len(s) + 1 for s in sources)
    assert len({batch.tokens.shape for batch in batches}) <= 4
