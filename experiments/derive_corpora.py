"""Writes the parts of public corpora that some experiments use, into experiments/derived/.

python experiments/derive_corpora.py
python experiments/derive_corpora.py runs/spa_eng_best    # the held-out data of builtin.toml
"""

import itertools
import json
import random
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array, csgraph

from uvmt_jax import load_config
from uvmt_jax.config import Corpus
from uvmt_jax.data.readers import Row, locate, read_rows
from uvmt_jax.data.splits import sentence_hashes
from uvmt_jax.runs.folder import SPLITS

HERE = Path(__file__).parent
VALID, TEST = 1000, 2000
MANDARIN = Corpus(("cmn-eng.zip",), ("en", "zh"), ("http://www.manythings.org/anki/cmn-eng.zip",))


def rows_of(experiment: str, index: int = 0) -> list[Row]:
    return read(load_config(HERE / f"{experiment}.toml").data.train[index])


def read(corpus: Corpus) -> list[Row]:
    return [row for _, row in read_rows(locate(corpus)) if all(row)]


def write(name: str, rows: Iterable[Sequence[str]]) -> None:
    lines = ("\t".join(cell.replace("\t", " ") for cell in row) + "\n" for row in rows)
    (HERE / "derived" / name).write_text("".join(lines), "utf-8")


def families(rows: list[Row]) -> list[list[Row]]:
    """Pairs that share a sentence, directly or through others, in a random order."""
    hashes = sentence_hashes(sentence for row in rows for sentence in row)
    ends = np.unique(hashes, return_inverse=True)[1].reshape(-1, 2).T
    graph = coo_array((np.ones(len(rows)), tuple(ends)), (ends.max() + 1,) * 2)
    found: dict[int, list[Row]] = {}
    for family, row in zip(csgraph.connected_components(graph)[1][ends[0]], rows, strict=True):
        found.setdefault(family, []).append(row)
    return random.Random(0).sample(list(found.values()), len(found))


def thirds() -> None:
    rows = rows_of("multi30k")
    for third, language in enumerate(("de", "fr", "cs")):
        pairs = [(row[0], row[1 + third]) for row in rows[third::3]]
        write(f"third.en-{language}.tsv", [("en", language), *pairs])


def unseen(rows: list[Row], known: list[Row]) -> list[Row]:
    """One pair of each family, unless a model of the `known` pairs has seen its English."""
    firsts = [family[0] for family in families(rows)]
    seen = np.isin(*(sentence_hashes(row[0] for row in each) for each in (firsts, known)))
    return list(itertools.compress(firsts, ~seen))


def french(spanish: list[Row]) -> None:
    new = unseen(rows_of("add_french"), spanish)
    write("french.valid.tsv", [("en", "fr"), *new[:VALID]])
    write("french.test.tsv", [("en", "fr"), *new[VALID : VALID + TEST]])


def tenth(spanish: list[Row]) -> None:
    """A family stays together, so neither monolingual half translates the other."""
    found = families(spanish)
    held, found = [family[0] for family in found[: VALID + TEST]], found[VALID + TEST :]
    write("tenth.valid.tsv", [("en", "es"), *held[:VALID]])
    write("tenth.test.tsv", [("en", "es"), *held[VALID:]])
    enough = np.searchsorted(np.cumsum(list(map(len, found))), len(spanish) / 10)
    write("tenth.tsv", [("en", "es"), *(row for family in found[:enough] for row in family)])
    for side, language in enumerate(("en", "es")):
        half = (row[side] for family in found[enough + side :: 2] for row in family)
        write(f"rest.{language}", zip(dict.fromkeys(half)))


def four_ways(parent: Path, french: dict[str, str], german: dict[str, str]) -> None:
    """What a Spanish-English run held out, where the other two files have its English too."""
    for part, (held_out,) in json.loads((parent / SPLITS).read_text()).items():
        spanish = dict(held_out["rows"])
        rows = [
            (en, es, french[en], german[en])
            for en, es in spanish.items()
            if en in french and en in german
        ]
        write(f"four.{part}.tsv", [("en", "es", "fr", "de"), *rows])


def small(bundled: list[list[Row]]) -> None:
    """Little data, with held-out sentences that the bundled model has not seen."""
    mandarin = read(MANDARIN)
    held = unseen(mandarin, list(itertools.chain(*bundled)))[:1500]
    rest = [row for family in families(mandarin) if family[0] not in held for row in family]
    captions = [row[:2] for row in random.Random(0).sample(rows_of("multi30k"), 3500)]
    for name, code, pairs, held_out in (
        ("mandarin", "zh", rest[:8000], held),
        ("captions", "de", captions[:2000], captions[2000:]),
    ):
        for part, rows in {"": pairs, ".valid": held_out[:500], ".test": held_out[500:]}.items():
            write(f"{name}{part}.tsv", [("en", code), *rows])


if __name__ == "__main__":
    (HERE / "derived").mkdir(exist_ok=True)
    three = [rows_of("builtin", index) for index in range(3)]
    if sys.argv[1:]:
        four_ways(Path(sys.argv[1]), *map(dict, three[1:]))
    else:
        thirds()
        french(three[0])
        tenth(three[0])
        small(three)
