import jax
import numpy as np
import pytest

from uvmt_jax.translation import stored


@pytest.fixture
def programs(monkeypatch, tmp_path):
    monkeypatch.setattr(stored, "programs_folder", lambda: tmp_path)
    return tmp_path


def call_as_a_new_process(program, factor, x):
    stored._loaded.clear()
    return stored.call(program, factor, jax.device_put(np.float32(x)), power=2).tolist()


def counted_program():
    def scaled(factor, x, power):
        traces.append(factor)
        return factor * x**power

    traces = []
    return scaled, traces


def test_a_program_is_traced_once_for_each_model_and_shape(programs):
    program, traces = counted_program()
    for _ in range(2):
        assert call_as_a_new_process(program, 2, [1, 2]) == [2, 8]
        assert call_as_a_new_process(program, 3, [1, 2]) == [3, 12]
        assert call_as_a_new_process(program, 3, [3]) == [27]
    assert traces == [2, 3, 3]


@pytest.mark.parametrize("kept", [0, 200])
def test_a_damaged_program_is_made_again(programs, kept):
    program, traces = counted_program()
    call_as_a_new_process(program, 2, [1])
    (path,) = programs.iterdir()
    path.write_bytes(path.read_bytes()[:kept])
    assert [call_as_a_new_process(program, 2, [3]) for _ in range(2)] == [[18], [18]]
    assert len(traces) == 2


def test_a_cache_that_cannot_be_written_is_no_error(programs):
    programs.rmdir()
    programs.touch()
    assert call_as_a_new_process(counted_program()[0], 2, [3]) == [18]
