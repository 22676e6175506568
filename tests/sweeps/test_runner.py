import csv
import dataclasses
import signal
import statistics

import jax
import pytest

from tests.tiny import losses, sweep_of, take_steps, tiny_config
from uvmt_jax import load_config, run_sweep
from uvmt_jax.errors import Stopped
from uvmt_jax.main import run
from uvmt_jax.runs.metrics import read_metrics
from uvmt_jax.storage.places import place_of

PLAIN = 'metric = "chrf"\nstop_early = false\nvalues.train.learning_rate = [0.0, 0.03]\n'


def recording(log, stop_at=None):
    def drive(trial, run, steps):
        log.append((*trial.settings.values(), trial.seed, run.progress.step))
        for _ in steps:
            if (len(log), run.progress.step) == stop_at:
                run.stop(signal.SIGTERM)

    return drive


def test_the_command_ranks_means_over_seeds_and_outlives_a_failure(tmp_path, capsys):
    sweep = sweep_of(tmp_path, PLAIN + 'values.model.attention = ["=1+1", "paper"]\nseeds = [1, 2]')
    folder = tmp_path / "sweep"
    assert run(["sweep", f"--config={sweep.file}", f"--workdir={folder}"]) == 0
    assert "deviation" in capsys.readouterr().out
    rows = list(csv.DictReader((folder / "results.csv").read_text().splitlines()))
    assert [row["status"] for row in rows] == ["finished"] * 2 + ["failed"] * 2
    assert rows[2]["model.attention"] == "'=1+1"
    scores = [read_metrics(folder / trial)[-1]["chrf"] for trial in rows[0]["trials"].split()]
    assert float(rows[0]["chrf"]) == round(statistics.mean(scores), 2) > float(rows[1]["chrf"])
    assert float(rows[0]["deviation"]) == round(statistics.stdev(scores), 2)
    assert (folder / "results.png").read_bytes().startswith(b"\x89PNG")
    take_steps(load_config(folder / "best.toml"), tmp_path / "again")
    assert losses(tmp_path / "again") == losses(folder / rows[0]["trials"].split()[0])


def test_a_preempted_sweep_in_a_bucket_resumes_its_trial(tmp_path, bucket):
    sweep, log = sweep_of(tmp_path, PLAIN), []
    with pytest.raises(Stopped):
        run_sweep(sweep, bucket, recording(log, stop_at=(2, 9)))
    for _ in range(2):
        rows = run_sweep(sweep, bucket, recording(log))
    assert log == [(0.0, 0, 0), (0.03, 0, 0), (0.03, 0, 10)]
    assert [row.status for row in rows] == ["finished"] * 2
    assert {"best.toml", "results.csv", "prepared"} < place_of(bucket).names()


def test_two_workers_share_the_trials(tmp_path):
    sweep, ours, theirs = sweep_of(tmp_path, PLAIN), [], []

    def with_a_second_worker(*trial):
        rows = run_sweep(sweep, tmp_path / "sweep", recording(theirs))
        assert [row.status for row in rows] == ["finished", "waiting"]
        recording(ours)(*trial)

    rows = run_sweep(sweep, tmp_path / "sweep", with_a_second_worker)
    assert (ours, theirs) == ([(0.0, 0, 0)], [(0.03, 0, 0)])
    assert [row.status for row in rows] == ["finished"] * 2


def test_a_weak_trial_stops_after_the_warm_up_and_no_trial_compiles(tmp_path, caplog):
    take_steps(tiny_config(), tmp_path / "first")
    table = 'metric = "chrf"\nwarmup = 0.5\nvalues.train.learning_rate = [0.02, 0.03, 0.0]\n'
    sweep = sweep_of(
        tmp_path,
        table + "values.model.dropout = [0.1]",
        {"validation.every": 25, "train.steps": 100},
    )
    with jax.log_compiles():
        *strong, weak = run_sweep(sweep, tmp_path / "sweep")
    assert "Compiling" not in caplog.text
    assert [row.status for row in strong] == ["finished"] * 2
    assert weak.status == "stopped"
    assert 0.5 <= weak.reports[0].curve[-1]["done"] < 1
    patient = dataclasses.replace(
        sweep, options=dataclasses.replace(sweep.options, stop_early=False)
    )
    assert run_sweep(patient, tmp_path / "sweep")[-1].status == "finished"
