"""A log is never read one step off in silence, and an ordinary one is not questioned."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks.logs import (
    ASSORTED_LOGGERS,
    LOGGERS,
    assorted,
    logged,
    observed_before,
    rewarded_late,
)
from benchmarks.problems import PROBLEMS, THESIS
from predstate import InputError, read_log
from predstate.io.log_writer import log_frame
from predstate.io.rows.alignment import sign_of_late_rewards, sign_of_observed_before


@pytest.mark.parametrize("problem", PROBLEMS)
def test_ordinary_logs_raise_no_alarm(problem):
    for logger, episodes in zip(LOGGERS, (300, 30, 100), strict=True):
        log = logged(problem, logger, episodes, seed=1)
        assert sign_of_observed_before(log) is sign_of_late_rewards(log) is None


@pytest.mark.parametrize("logger", LOGGERS)
@pytest.mark.parametrize("problem", [*THESIS, "wear", "lesson"])
def test_shifted_logs_do(problem, logger):
    log = logged(problem, logger, 1000, seed=1)
    assert sign_of_observed_before(observed_before(log))
    assert sign_of_late_rewards(rewarded_late(log))


@pytest.mark.parametrize("actions", [10, 20, 50])
def test_many_random_actions_in_a_short_log_raise_no_alarm(actions):
    rng = np.random.default_rng(actions)
    for steps in 100, 500, 2000:
        columns = {
            "episode": np.arange(steps) // 20,
            "action": rng.integers(actions, size=steps),
            "observation": rng.choice(["hi", "lo"], steps),
            "reward": rng.normal(size=steps).round(2),
        }
        assert read_log(pl.DataFrame(columns)).steps == steps


@pytest.mark.parametrize("logger", ASSORTED_LOGGERS)
def test_assorted_short_logs_raise_no_alarm(logger):
    for seed in range(6):
        log = assorted(logger, 1000, seed)
        assert sign_of_observed_before(log) is sign_of_late_rewards(log) is None


def test_the_answer_puts_the_observations_back(random_log):
    log = random_log("maze")
    frame = log_frame(log).with_columns(
        pl.col("observation").shift().over("episode").fill_null(pl.col("observation").first())
    )
    with pytest.raises(InputError, match="--observed before"):
        read_log(frame)
    back = read_log(frame, observed="before").recoded(log.schema)
    inside = log.time < 49
    np.testing.assert_array_equal(back.observation[inside], log.observation[inside])
    np.testing.assert_array_equal(back.reward, log.reward)
    assert np.isnan(back.observation[~inside]).all()
    assert read_log(frame, observed="after").steps == log.steps


def test_the_answer_puts_the_rewards_back(random_log, same):
    log = random_log("tiger")
    for filler in 0, None:
        frame = log_frame(log).with_columns(
            pl.col("reward").shift(fill_value=filler).over("episode")
        )
        with pytest.raises(InputError, match="--rewarded before"):
            read_log(frame)
        same(read_log(frame, rewarded="before").recoded(log.schema), log.take(slice(None), 49))


def test_rewards_shifted_across_episodes_are_noticed(random_log):
    log = random_log("tiger")
    assert sign_of_late_rewards(replace(log, reward=np.roll(log.reward, 1)))


@pytest.mark.parametrize("reacts", [0.5, 0.8])
def test_weather_that_the_action_should_suit_came_before_it(reacts):
    rng = np.random.default_rng(0)
    rain = rng.integers(2, size=3000)
    umbrella = np.where(rng.random(3000) < reacts, rain, 1 - rain)
    frame = pl.DataFrame({"observation": rain, "action": umbrella, "reward": rain == umbrella})
    with pytest.raises(InputError, match="one step off"):
        read_log(frame)


def test_an_outcome_that_sets_the_reward_came_after_the_action():
    rng = np.random.default_rng(0)
    arm = rng.integers(2, size=3000)
    won = rng.random(3000) < 0.3 + 0.4 * arm
    frame = pl.DataFrame({"observation": won, "action": arm, "reward": won - 0.2 * arm})
    assert read_log(frame).steps == 3000


def test_the_bus_log_with_the_wrong_column(shared):
    with pytest.raises(InputError, match="one step off"):
        read_log(shared / "logs" / "bus-engines.csv", observation="observation_before")


def test_a_last_row_without_an_action(saved):
    path = saved("observation,action,reward,terminated\na,x,0,0\nb,y,1,0\nc,,2,1\n")
    with pytest.raises(InputError, match=r"line 4.*--observed"):
        read_log(path)
    with pytest.raises(InputError, match=r"line 4.*--rewarded"):
        read_log(path, observed="before")
    log = read_log(path, observed="before", rewarded="before")
    assert (log.first.tolist(), log.observation.tolist()) == ([[0]], [[1], [2]])
    assert log.reward.tolist() == [1, 2] and log.terminated.all()
    assert read_log(path, observed="before", rewarded="after").reward.tolist() == [0, 3]


def test_a_first_row_without_an_action_holds_the_first_observation(saved):
    log = read_log(saved("observation,action,reward,who\na,,,me\nb,y,1,\n"), context="who")
    assert (log.first.tolist(), log.observation.tolist()) == ([[0]], [[1]])
    assert log.context.tolist() == [[0]]


def test_a_before_column_that_contradicts_the_observations(saved):
    with pytest.raises(InputError, match="line 3: what was seen before"):
        read_log(saved("observation_before,action,observation\na,x,a\nb,x,b\nc,x,c\n"))


@pytest.mark.parametrize("logger", ["random", "sticky"])
def test_rewards_for_the_state_reached_raise_no_alarm(logger):
    for seed in range(8):
        assert sign_of_observed_before(logged(f"reached-{seed}", logger, 300, seed)) is None
