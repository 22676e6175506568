"""How a Spanish-English model copes with names, terms, careless typing and news.

python experiments/benchmarks/real_text.py --model=runs/spa_eng --test=test.tsv --news=newstest2013
"""

import argparse
import collections
import json
import random
import re
import statistics
from collections.abc import Callable
from pathlib import Path

import regex
import sacrebleu

import uvmt_jax
from uvmt_jax.config import Corpus
from uvmt_jax.data.dictionary import build_dictionary
from uvmt_jax.data.readers import locate, read_rows
from uvmt_jax.text.characters import WORD, unaccented
from uvmt_jax.text.glossary import Glossary
from uvmt_jax.text.pieces import Splitter

# Model-written. Those that a model's training text has are left out.
NAMES = """Ingrid Okonkwo Svetlana Thaddeus Priyanka Oluwaseun Henrik Giancarlo Wojciech Anneliese
Bartholomew Chidi Dagny Eamon Farida Gunnar Hyejin Ilse Jovan Kwame Leocadia Mehmet Nkechi Oksana
Pernille Quentin Rosalind Soren Tariq Ulrike Vikram Winifred Ximena Yevgeny Zainab Amara Marisol
Casimir Delphine Esteban Florian Graciela Matilda Salvatore Renata Valentina Calloway Hollis Dante
Carmela Björn Łukasz O'Leary McAllister Jean-Luc""".split()  # noqa: SIM905
CARELESS: dict[str, Callable[[str], str]] = {
    "tidy": str,
    "capitals": str.upper,
    "lower case, no final stop": lambda s: s.lower().rstrip(".?!"),
    "and no ¿ or ¡": lambda s: s.lower().strip("¿¡.?!"),
    "no accents": unaccented,
}
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
LOOP = re.compile(r"((?: \w+){1,6})\1\1(?= )")  # a word or phrase three times running
Pairs = list[tuple[str, str]]


def bare(text: str) -> str:
    return " ".join(regex.sub(r"\p{P}", " ", text.lower()).split())


def careless(translator: uvmt_jax.Translator, pairs: Pairs, *way: str) -> dict[str, float]:
    """BLEU without case or punctuation, and first the usual one."""
    sources, references = zip(*pairs, strict=True)
    outputs = {k: translator.translate(map(f, sources), *way) for k, f in CARELESS.items()}
    scores = {"cased": sacrebleu.corpus_bleu(outputs["tidy"], [references]).score}
    for name, texts in outputs.items():
        scores[name] = sacrebleu.corpus_bleu([*map(bare, texts)], [[*map(bare, references)]]).score
    return scores


def names(translator: uvmt_jax.Translator, pairs: Pairs, *way: str) -> dict[str, float]:
    lexicon, chance = translator.description.vocabularies[way[0]].lexicon, random.Random(0)
    unseen = [name for name in NAMES if name not in lexicon.counts]
    sources = [source for source, _ in pairs if re.search(r"\bTom\b", source)][:200]
    chosen = [" ".join(chance.sample(unseen, chance.choice([1, 1, 2]))) for _ in sources]
    changed = [re.sub(r"\bTom\b", n, s, count=1) for s, n in zip(sources, chosen, strict=True)]
    results = [best for (best,) in translator.nbest(changed, *way, 1)]
    kept = [name in r.text and not r.appended for name, r in zip(chosen, results, strict=True)]
    return {"sentences": len(kept), "kept and placed": statistics.fmean(kept)}


def terms(translator: uvmt_jax.Translator, pairs: Pairs, *way: str) -> dict[str, float]:
    """The glossary holds the longer words of the sentences, under their likeliest translations."""
    columns = dict(zip(way, zip(*pairs, strict=True), strict=True))
    source, target = build_dictionary(columns, translator.description.vocabularies).values()
    spelt = {meaning: word for word, meaning in target.items()}
    glossary = {w: spelt[meaning] for w, meaning in source.items() if meaning in spelt and w[4:]}
    sources = [text for text, _ in pairs]
    found = sum(word.lower() in glossary for text in sources for word in WORD.findall(text))
    results = translator.nbest(sources, *way, 1, glossary=Glossary(glossary))
    return {"terms": found, "placed": 1 - sum(best.appended for (best,) in results) / found}


def news(translator: uvmt_jax.Translator, pairs: Pairs, *way: str) -> dict[str, float]:
    sources, references = zip(*pairs, strict=True)
    results = [best for (best,) in translator.nbest(sources, *way, 1)]
    texts, description = [result.text for result in results], translator.description
    splitter = Splitter(way[0], description.vocabularies[way[0]], 20)
    spans = sum(len(piece.copies) for line in splitter.split(sources) for piece in line.pieces)
    numbers = ([collections.Counter(NUMBER.findall(s)) for s in side] for side in (sources, texts))
    return {
        "lines": sum(map(bool, texts)),
        "chrf": sacrebleu.corpus_chrf(texts, [references]).score,
        "bleu": sacrebleu.corpus_bleu(texts, [references]).score,
        "numbers lost": sum((had - has).total() for had, has in zip(*numbers, strict=True)),
        "looping": statistics.fmean(bool(LOOP.search(f" {bare(text)} ")) for text in texts),
        "spans": spans,
        "placed": 1 - sum(result.appended for result in results) / spans,
    }


def read(*paths: str) -> Pairs:
    corpus = locate(Corpus(tuple(str(Path(path).absolute()) for path in paths), ("en", "es")))
    return [(english, spanish) for _, (english, spanish) in read_rows(corpus)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--test", required=True, help="English, a tab, and Spanish")
    parser.add_argument("--news", required=True, help="two files, without their .en and .es")
    given = parser.parse_args()
    uvmt_jax.tune_process()
    translator = uvmt_jax.Translator.load(given.model)
    test, articles = read(given.test), read(f"{given.news}.en", f"{given.news}.es")
    for way, order in ((("es", "en"), -1), (("en", "es"), 1)):
        for check, pairs in ((careless, test), (names, test), (terms, test), (news, articles)):
            figures = check(translator, [pair[::order] for pair in pairs], *way)
            rounded = {name: round(figure, 4) for name, figure in figures.items()}
            print(
                "-".join(way), check.__name__, json.dumps(rounded, ensure_ascii=False), flush=True
            )


if __name__ == "__main__":
    main()
