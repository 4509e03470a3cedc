"""A gain is never rounding, a cut-off episode or an unfair baseline."""

import gymnasium
import numpy as np
import pytest

import predstate as ps

NOTHING = {"mean": 0, "low": 0, "high": 0}


@pytest.mark.parametrize(("objective", "pay"), [({"horizon": 52}, 0.1), ({"discount": 0.7}, -0.7)])
def test_equal_rewards_give_no_gain(table, rng, objective, pay):
    action, seen = rng.integers(3, size=(2, 1000))
    frame = table(40, action=action, observation=seen, reward=pay)
    assert ps.train(frame, **objective).summary()["gain"] == NOTHING


def test_nor_a_difference(table, rng):
    frame = table(40, action=rng.integers(2, size=1000), observation=0, reward=0.1)
    assert ps.evaluate("always:0", frame, horizon=52).differences[0].summary()["value"] == NOTHING


def test_episodes_cut_off_by_the_sampler_do_not_count_as_whole():
    world = ps.POMDP.from_arrays(np.ones((2, 1, 1)), np.ones((2, 1, 1)), np.ones((2, 1)))
    assert ps.train(world, discount=0.9955, episodes=12).summary()["gain"] == NOTHING


class Paying(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {}


@pytest.mark.parametrize("episodes", [40, 1000])
def test_nor_those_cut_off_by_the_world_unless_the_policys_are_too(episodes):
    world = gymnasium.wrappers.TimeLimit(Paying(), 5)
    assert ps.train(world, discount=0.9, episodes=episodes).summary()["gain"] == NOTHING


def test_with_a_stop_action_the_logger_stops_where_its_records_end(table, rng):
    knows = np.arange(10) >= rng.geometric(0.3, (600, 1))
    right = (rng.random(knows.shape) < np.where(knows, 0.9, 0.2)).ravel()
    frame = table(10, action=["practise"] * 6000, observation=np.where(right, "right", "wrong"))
    rewards = {"step_cost": 0.4, "stop_reward": 20, "stop_observation": "right"}
    run = ps.train(frame, observed="after", **rewards)
    real = -4 + 20 * (0.9 - 0.7 * 0.7**10)
    assert run.baseline.low < real < run.baseline.high
    assert 0.5 < run.gain.mean < 2.5
    found = ps.evaluate(run.policy, frame, observed="after")
    assert found.policies[-1].value.mean == pytest.approx(run.baseline.mean, abs=0.1)
    assert found.differences[0].value.mean == pytest.approx(run.gain.mean, abs=0.4)


def test_a_logger_that_stops_on_what_it_sees_is_not_asked_about(table, rng):
    won = rng.random(3000) < 0.3
    frame = table(1, action=["try"] * 3000, observation=won)
    frame = frame.with_columns(episode=np.append(0, won.cumsum()[:-1]))
    run = ps.train(frame, horizon=60, step_cost=1, stop_reward=5)
    assert run.baseline.mean == pytest.approx(5 - 1 / 0.3, abs=0.2)
