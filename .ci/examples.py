"""Run the examples of the README and the manual: examples.py [PAGE ...].

Each page gets a folder with the files and runs that its examples name, made from the phrasebook.
Every config there is the tests' tiny one, and every run is cut to a few steps. A block is left out
if the line before it is a comment that begins `<!-- not run:`.
"""

import gzip
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl

from uvmt_jax.data import phrasebook

ROOT = Path(__file__).parents[1]
MEASUREMENTS = ("performance.md", "experiments.md")  # their commands take hours
BLOCK = re.compile(r"^(<!-- not run:.*?-->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
BRIEF_COMMAND = """
uvmt() {
  case $1 in --*|sweep) set -- "$@" --config.train.steps=4;; esac
  "$PYTHON" -m uvmt_jax.main "$@"
}
"""
BRIEF_PYTHON = "import uvmt_jax.data.batches as b; b.MAX_STEPS = 4\n"
LOAD = "import uvmt_jax; uvmt_jax.load_{}('example.toml')"


def write_files(folder: Path) -> None:
    rows = phrasebook.rows(["en", "es", "fr"])[::10]
    english, spanish, french = zip(*rows, strict=True)
    tiny = (ROOT / "tests" / "tiny.toml").read_text().replace("steps = 20", "steps = 4")
    pairs, others = ([*map("\t".join, zip(english, x, strict=True))] for x in (spanish, french))
    texts = {
        **dict.fromkeys(("pairs.tsv", "more.tsv", "test.tsv"), pairs),
        **dict.fromkeys(("news.en", "books.en"), english),
        **dict.fromkeys(("news.es", "news.txt", "text.es"), spanish),
        **dict.fromkeys(("my.toml", "experiments/demo.toml", "experiments/spa_eng.toml"), (tiny,)),
        "experiments/sweep.toml": [tiny, "[sweep.values]", "model.dropout = [0.0, 0.1]"],
        "terms.csv": ["mesa,desk"],
    }
    (folder / "experiments").mkdir(parents=True)
    for name, lines in texts.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    for name, lines in {"spa.zip": pairs, "fra.zip": others, "fra-eng.zip": others}.items():
        with zipfile.ZipFile(folder / name, "w") as archive:
            archive.writestr("pairs.txt", "\n".join(lines))
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="es"><seg>{}</seg></tuv></tu>'
    memory = f"<tmx><body>{''.join(unit.format(*row) for row in rows)}</body></tmx>"
    (folder / "memory.tmx.gz").write_bytes(gzip.compress(memory.encode()))
    book = openpyxl.Workbook()
    book.active.title = "Phrases"
    for row in [("Question", "Note", "Answer"), *zip(english, french, spanish, strict=True)]:
        book.active.append(row)
    book.save(folder / "book.xlsx")


def run(command: list[str], folder: Path) -> str:
    """What it printed, if it failed."""
    environment = os.environ | {"PYTHON": sys.executable}
    keys = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8"}
    done = subprocess.run(command, cwd=folder, env=environment, **keys)
    return f"{command[-1]}\n{done.stderr[-2000:]}" if done.returncode else ""


def shell(script: str, folder: Path) -> str:
    return run(["bash", "-e", "-c", BRIEF_COMMAND + script], folder)


def check(page: Path, scratch: Path) -> bool:
    text, folder = page.read_text("utf-8"), scratch / page.stem
    blocks = [(kind, code) for skipped, kind, code in BLOCK.findall(text) if not skipped]
    write_files(folder)
    for name in ("a", "b", "spa_eng"):
        if not any(f"--workdir=runs/{name}" in code for _, code in blocks):
            shutil.copytree(scratch / "trained", folder / "runs" / name)
    failures = [shell(code, folder) for kind, code in blocks if kind == "sh"]
    for code in (code for kind, code in blocks if kind == "toml"):
        (folder / "example.toml").write_text(code, "utf-8")
        load = LOAD.format("sweep" if "[sweep" in code else "config")
        failures.append(run([sys.executable, "-c", load], folder))
    if program := "".join(code for kind, code in blocks if kind == "python"):
        failures.append(run([sys.executable, "-c", BRIEF_PYTHON + program], folder))
    print(f"{page.name}: {len(blocks)} examples", *filter(None, failures), sep="\n", flush=True)
    return not any(failures)


def main(names: list[str]) -> bool:
    manual = [page for page in sorted(ROOT.glob("docs/*.md")) if page.name not in MEASUREMENTS]
    pages = [Path(name) for name in names] or [ROOT / "README.md", *manual]
    with tempfile.TemporaryDirectory() as place, ThreadPoolExecutor(2) as pool:
        train = ["-m", "uvmt_jax.main", f"--config={ROOT}/tests/tiny.toml", "--workdir=trained"]
        if failure := run([sys.executable, *train, "--config.train.steps=300"], Path(place)):
            raise SystemExit(failure)
        passed = list(pool.map(lambda page: check(page, Path(place)), pages))
    return all(passed)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
