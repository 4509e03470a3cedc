import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import predstate as ps
from predstate.core.files import staging
from predstate.core.objective import Objective
from predstate.core.parallel import start_workers
from predstate.core.returns import Interval, Returns
from predstate.core.rollout import rollout
from predstate.domains.registry import builtin
from predstate.policies.simple import constant_policy, random_policy

RANDOM_PLAY = {
    "tiger": -1516.667,
    "niceenv": -114.526,
    "shuttle": -9.302,
    "maze": -92.194,
    "standtiger": -22805,
}


@pytest.mark.parametrize("name", RANDOM_PLAY)
def test_random_play_earns_its_exact_value(name):
    world = builtin(name)
    log = rollout(world, random_policy(world.schema), 5000, 50, np.random.default_rng(0))
    returns = world.objective.returns(log)
    assert returns.mean() == pytest.approx(RANDOM_PLAY[name], abs=4 * returns.std() / 5000**0.5)


def test_a_discounted_return_is_the_geometric_sum():
    world, objective = builtin("tiger"), Objective(discount=0.9)
    listening = constant_policy(world.schema, "listen")
    log = rollout(world, listening, 2, objective.steps, np.random.default_rng(0))
    assert objective.returns(log) == pytest.approx(-10, rel=1e-3)
    assert Objective(3, 0.5).returns(log) == pytest.approx(-1.75)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-50, 50), min_size=1, max_size=30), st.data())
def test_tails_match_sorting(values, data):
    worst = data.draw(st.integers(1, len(values)))
    returns, level = Returns.of(np.array(values, float)), worst / len(values)
    assert returns.cvar(level) == pytest.approx(np.mean(sorted(values)[:worst]), abs=1e-9)
    assert returns.quantile(level) == sorted(values)[worst - 1]
    assert returns.below(0) == pytest.approx(np.mean(np.array(values) < 0))


def test_the_interval_of_a_skewed_mean_covers_it():
    samples = -np.random.default_rng(0).exponential(size=(1000, 40))
    intervals = [Interval.of_mean(row) for row in samples]
    assert 0.87 < np.mean([each.low <= -1 <= each.high for each in intervals]) < 0.95


def test_cutting_an_episode_removes_its_ending():
    log = ps.read_log([["a", "b", "c"], ["a"]], ends="terminated")
    assert log.take(slice(None), 2).terminated.tolist() == [False, True]


def test_results_come_in_order():
    with start_workers(2) as workers:
        assert list(workers.stream(abs, range(0, -50, -1))) == list(range(50))


def test_a_full_disk_leaves_earlier_output_whole(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(ps.InputError, match="No space"), staging(tmp_path) as scratch:
        (scratch / "a").write_text("new")
        raise OSError(28, os.strerror(28))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}
