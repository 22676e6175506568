"""The bundled model. As it was stored once and for all, this also guards the stored format."""

from pathlib import Path

import pytest

from tests.system.command import uvmt
from uvmt_jax import Translator
from uvmt_jax.runs.model import model_place

SENTENCES = {
    "en": "My sister doesn't like coffee.",
    "es": "A mi hermana no le gusta el café.",
    "fr": "Ma sœur n'aime pas le café.",
    "de": "Meine Schwester mag keinen Kaffee.",
}


@pytest.fixture(scope="module")
def builtin():
    return Translator.load(precision="float32")


@pytest.mark.parametrize("way", ["en-es", "en-fr", "en-de", "es-en", "fr-en", "de-en", "es-de"])
def test_it_translates(builtin, way):
    source, target = way.split("-")
    assert builtin.translate([SENTENCES[source]], source, target) == [SENTENCES[target]]


def test_the_command_says_that_it_uses_it(tmp_path):
    done = uvmt(
        "translate", "--source=es", "--target=en", "Zorblat tiene 417 libros.", cwd=tmp_path
    )
    assert done.stdout == "Zorblat has 417 books.\n"
    assert "bundled" in done.stderr


def test_it_is_small_and_carries_its_credit():
    folder = Path(str(model_place("builtin")))
    assert sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) <= 12e6
    assert "CC BY 2.0" in (folder / "README.md").read_text("utf-8")
