"""Multi30k's test scores as they are published: lower-cased, normalised and Moses-tokenised.

python experiments/benchmarks/multi30k_scores.py --model=runs/multi30k    # needs the dev extra
"""

import argparse

import sacrebleu
from sacremoses import MosesPunctNormalizer, MosesTokenizer

import uvmt_jax
from uvmt_jax.config import Corpus
from uvmt_jax.data.readers import locate, read_rows

URL = "https://raw.githubusercontent.com/multi30k/dataset/master/data/task1"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    uvmt_jax.tune_process()
    translator = uvmt_jax.Translator.load(parser.parse_args().model)
    for language in ("de", "fr", "cs"):
        names = "test_2016_flickr.en.gz", f"test_2016_flickr.lc.norm.tok.{language}"
        urls = f"{URL}/raw/{names[0]}", f"{URL}/tok/{names[1]}"
        corpus = locate(Corpus(tuple(f"multi30k/{n}" for n in names), ("en", language), urls))
        sources, references = zip(*(row for _, row in read_rows(corpus)), strict=True)
        normalizer, tokenizer = MosesPunctNormalizer(language), MosesTokenizer(language)
        outputs = [
            tokenizer.tokenize(normalizer.normalize(text.lower()), return_str=True)
            for text in translator.translate(sources, "en", language)
        ]
        bleu = sacrebleu.corpus_bleu(outputs, [references], tokenize="none", force=True)
        print(f"en-{language}: {bleu}")


if __name__ == "__main__":
    main()
