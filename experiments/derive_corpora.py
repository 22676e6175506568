"""Writes the parts of public corpora that some experiments use, into experiments/derived/.

python experiments/derive_corpora.py
"""

import itertools
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from uvmt_jax import load_config
from uvmt_jax.data.readers import Row, locate, read_rows
from uvmt_jax.data.splits import sentence_hashes

HERE = Path(__file__).parent
VALID, TEST = 1000, 2000


def rows_of(experiment: str) -> list[Row]:
    corpus = load_config(HERE / f"{experiment}.toml").data.train[0]
    return [row for _, row in read_rows(locate(corpus)) if all(row)]


def write(name: str, rows: Iterable[Sequence[str]]) -> None:
    lines = ("\t".join(cell.replace("\t", " ") for cell in row) + "\n" for row in rows)
    (HERE / "derived" / name).write_text("".join(lines), "utf-8")


def families(rows: list[Row]) -> list[list[Row]]:
    """Pairs that share a sentence, directly or through others, in a random order."""
    from scipy.sparse import coo_array, csgraph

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


if __name__ == "__main__":
    (HERE / "derived").mkdir(exist_ok=True)
    thirds()
    pairs = rows_of("spa_eng")
    french(pairs)
    tenth(pairs)
