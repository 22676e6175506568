import re

import pytest

from tests.tiny import sweep_of
from uvmt_jax import UserError
from uvmt_jax.sweeps.trials import groups_of

RANDOM = """
method = "random"
trials = {}
values.train.learning_rate = {{ low = 1e-4, high = 1.0, log = true }}
values."train.steps" = {{ low = 10, high = 20 }}
values.model.attention = ["paper", "general"]
"""


def test_a_grid_spans_choices_ranges_and_seeds(tmp_path):
    table = "seeds = [1, 2]\n[sweep.values]\nmodel.tied = [true, false]\n"
    groups = groups_of(sweep_of(tmp_path, table + "model.dropout = { low = 0, high = 0.2 }"))
    configs = [trial.config for group in groups for trial in group]
    found = [(c.model.tied, c.model.dropout, c.seed) for c in configs]
    assert found == [(t, d, s) for t in (True, False) for d in (0, 0.1, 0.2) for s in (1, 2)]
    assert len({trial.name for group in groups for trial in group}) == 12


def test_a_random_search_fills_its_ranges_and_keeps_its_first_points(tmp_path):
    few, many = (sweep_of(tmp_path, RANDOM.format(n)).points() for n in (5, 400))
    assert many[:5] == few
    assert {point["train.steps"] for point in many} == set(range(10, 21))
    assert 160 < sum(point["train.learning_rate"] < 0.01 for point in many) < 240
    assert 160 < sum(point["model.attention"] == "paper" for point in many) < 240


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("values.train.stesp = [1]", "Did you mean 'train.steps'"),
        ("metod = 'grid'\nvalues.train.steps = [1]", "Did you mean 'method'"),
        ("values.train.steps = 5", "must be a list"),
        ("values.train.steps = ['many']", "must be a whole number"),
        ("values.model.dropout = { low = 0, high = 1, log = true }", "with log, 0 < low"),
        ("values.model.dropout = { low = 0, hihg = 1 }", "Did you mean 'high'"),
        ("values.seed = [1, 2]", "sweep.seeds"),
        ("values = {}", "needs a key"),
        ("seeds = [1, 2]\nvalues.train.steps = { low = 1, high = 9, points = 9000 }", "10,000"),
    ],
)
def test_a_mistake_is_refused_before_any_trial(tmp_path, table, message):
    with pytest.raises(UserError, match=re.escape(message)):
        groups_of(sweep_of(tmp_path, table))


def test_an_ablation_changes_one_key_at_a_time(tmp_path):
    table = 'method = "ablation"\nvalues = {model.heads = [1, 2, 4], train.steps = [5, 6]}'
    points = sweep_of(tmp_path, table).points()
    assert [tuple(point.values()) for point in points] == [(1, 5), (2, 5), (4, 5), (1, 6)]
