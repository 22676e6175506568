import json
import os
import subprocess
import sys

import pytest

from tests.system.command import UVMT, started, training, uvmt
from tests.tiny import TINY, write_table
from uvmt_jax.data import phrasebook
from uvmt_jax.main import run

ES_EN = ["--source=es", "--target=en"]
SPANISH, ENGLISH = "¿Dónde está la mesa roja?", "Where is the red table?"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """The command line in this process, which saves the imports."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        found, (out, err) = run(arguments), capsys.readouterr()
        assert found == status, err
        return err if status else out

    return call


def test_translate_filters_a_stream_in_any_locale_and_writes_nothing(run_copy):
    before = {path: path.stat().st_mtime_ns for path in run_copy.rglob("*")}
    locale = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    flags = [f"--model={run_copy}", "--source=en", "--target=es"]
    done = uvmt("translate", *flags, input=f"\ufeff{ENGLISH}\r\n\n{ENGLISH}", env=locale)
    assert (done.stdout, done.stderr) == (f"{SPANISH}\n\n{SPANISH}\n", "")
    assert {path: path.stat().st_mtime_ns for path in run_copy.rglob("*")} == before


def test_translate_answers_a_slow_pipe_and_ends_quietly_when_its_reader_does(trained):
    with started("translate", f"--model={trained}", *ES_EN, stdin=subprocess.PIPE) as process:
        for _ in range(2):
            print(SPANISH, file=process.stdin, flush=True)
            assert process.stdout.readline() == f"{ENGLISH}\n"
        process.stdout.close()
        print(SPANISH, file=process.stdin, flush=True)
        assert (process.wait(30), process.stderr.read()) == (141, "")


def test_a_glossary_and_alignments(cli, trained, tmp_path):
    (tmp_path / "terms.csv").write_text("English;Spanish\nwork bench;Mesa\n")
    flags = [f"--model={trained}", *ES_EN, "--glossary=terms.csv", "--format=json"]
    result = json.loads(cli("translate", *flags, "Veo la mesa."))
    assert (result["text"], result["appended"]) == ("I see the work bench.", 0)
    assert [target for source, target in result["alignment"] if source == 2][-2:] == [3, 4]


def test_score_tells_a_translation_from_a_mismatch(cli, trained, tmp_path):
    rows = [("es", "en"), (SPANISH, ENGLISH), (SPANISH, "I see a car."), (SPANISH, "")]
    write_table(tmp_path / "a.tsv", rows)
    lines = cli("score", f"--model={trained}", "--data=a.tsv").splitlines()
    good, bad, empty = (float(line.split("\t")[0]) for line in lines)
    assert 0 > good > bad + 5 > empty == -float("inf")
    assert lines[1].split("\t")[2:] == ["3", *rows[2]]


def test_export_then_translate_text_and_files(cli, trained, tmp_path):
    cli("export", f"--model={trained}", "--output=model")
    translate = ["translate", "--model=model", *ES_EN]
    result = json.loads(cli(*translate, "--nbest=3", "--format=json", SPANISH))
    assert result["text"] == ENGLISH
    assert result["score"] == result["nbest"][0]["score"] > result["nbest"][2]["score"]
    (tmp_path / "in").write_text(f"{SPANISH}\n", "utf-8")
    cli(*translate, "--input=in", "--output=out")
    assert (tmp_path / "out").read_text() == f"{ENGLISH}\n"
    assert "also an input" in cli(*translate, "--input=in", "--output=./in", status=1)
    assert "missing" in cli(*translate, "--input=missing", "--output=out", status=1)
    assert (tmp_path / "out").read_text() == f"{ENGLISH}\n"


def test_evaluate_repeats_the_results_or_scores_other_data(cli, trained, tmp_path):
    again = json.loads(cli("evaluate", f"--model={trained}", "--format=json"))
    for direction, scores in json.loads((trained / "results.json").read_text()).items():
        assert again[direction]["bleu"] == pytest.approx(scores["bleu"], abs=1)
    write_table(tmp_path / "a.tsv", [(SPANISH, ENGLISH)])
    table = cli("evaluate", f"--model={trained}", "--data=a.tsv", "--languages=es,en")
    assert table.splitlines()[1].split() == ["en-es", "all", "1", "100.0", "100.0"]


def test_plot_draws_curves_and_heat_maps(cli, trained, tmp_path):
    cli("plot", f"--model={trained}", "--output=curves.svg")
    cli("plot", f"--model={trained}", "--output=map.svg", *ES_EN, SPANISH)
    assert "Validation BLEU" in (tmp_path / "curves.svg").read_text("utf-8")
    assert "mesa" in (tmp_path / "map.svg").read_text("utf-8")


def test_prepare_reports_on_several_corpora(cli, tmp_path):
    rows = phrasebook.rows(["en", "es", "fr"])
    write_table(tmp_path / "a.tsv", [*rows[:100], ("Alone.", "")])
    for code, side in [("en", 0), ("fr", 2)]:
        write_table(tmp_path / f"b.{code}", [[row[side]] for row in rows[100:200]])
    data = ["--data=a.tsv", "--languages=en,es-LA", "--data=b.en,b.fr", "--languages=EN,fr"]
    report = cli("prepare", *data)
    for fact in ("read 101 rows", "1 dropped: a side is empty", "10 rows for validation"):
        assert fact in report
    assert [report.count(f"  {code}: ") for code in ("en", "es-LA", "fr")] == [6, 3, 3]
    assert '"line": 101, "reason": "empty"' in (tmp_path / "runs/a/dropped.jsonl").read_text(
        "utf-8"
    )
    assert (tmp_path / "runs" / "a" / "vocabularies" / "es-LA.model").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["transalte"], "Did you mean 'translate'?"),
        (["--workdri=a"], "Did you mean '--workdir'?"),
        (["export", "--model=a", "--output=b", "--beam=2"], "has no flag --beam"),
        (["translate", "--model=a"], "needs --source and --target"),
        (["translate", "--model=a", *ES_EN, "--beam=0"], "--beam"),
        (["evaluate", "--model=nowhere"], "nowhere is not a run"),
        (["--config=missing.toml"], "missing.toml: no such config file"),
        ([f"--config={TINY}", "--config.train.stesp=1"], "Did you mean 'train.steps'?"),
        ([f"--config={TINY}", "--config.model.attention=papre"], "Did you mean 'paper'?"),
        ([f"--config={TINY}", "--workdir=s3://bucket/run"], "needs a local path"),
        ([f"--config={TINY}", "--hosts=2"], "--coordinator, --hosts and --host together"),
        ([f"--config={TINY}", "--coordinator=localhost", "--hosts=2", "--host=0"], "needs a port"),
        (["sweep", f"--config={TINY}"], "no [sweep] table"),
        (["--data=missing.tsv", "--languages=en,es"], "missing.tsv: no such file"),
        (["--data=bad.tsv"], "--languages=en,es"),
        (["--data=bad.tsv", "--languages=en,es"], "bad.tsv, line 2"),
        (["--data=builtin:phrasebook", "--languages=en,de"], "en, es and fr, not de"),
    ],
)
def test_a_mistake_is_one_line(cli, tmp_path, arguments, message):
    write_table(tmp_path / "bad.tsv", [("a", "b"), ("c",)])
    (line,) = cli(*arguments, status=1).splitlines()
    assert message in line


def test_a_profile_is_captured(cli, tmp_path):
    cli(*training("run"), "--profile")
    assert any(path.stat().st_size for path in tmp_path.glob("run/plugins/profile/*/*.xplane.pb"))


def test_help_needs_no_jax():
    check = "import sys, uvmt_jax.main as m; m.run(['--help']); assert 'jax' not in sys.modules"
    assert "translate" in subprocess.check_output([sys.executable, "-c", check], text=True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(tmp_path):
    import pty
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    subprocess.run([*UVMT, *training(tmp_path)], stderr=theirs, check=True)
    shown = os.read(ours, 65536).decode(errors="replace").split("\r")
    assert any(all(s in bar for s in ("epoch", "100%|", "tokens/s", "left")) for bar in shown)
