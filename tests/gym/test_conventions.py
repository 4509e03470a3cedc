"""Closing, vector environments, masks and specs, as Gymnasium and Minari have them."""

import threading
from contextlib import nullcontext
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

import predstate as ps
from predstate.api.sources import opened_world
from predstate.core.rollout import rollout
from predstate.domains.registry import FILES, thesis_model
from predstate.policies.simple import random_policy

TIGER = "predstate.gym.domains:predstate/tiger-v0"
OPEN = set()


class Masked(gymnasium.Env):
    """Three steps, with a mask for each time that `masks` has. It is in OPEN once used."""

    observation_space = spaces.Discrete(4)

    def __init__(self, actions=spaces.Discrete(3), masks=(), reward=0.0):
        self.action_space, self.masks, self.reward = actions, dict(masks), reward
        OPEN.add(self)

    def info(self):
        return {"action_mask": self.masks[self.time]} if self.time in self.masks else {}

    def reset(self, *, seed=None, options=None):
        OPEN.add(self)
        self.time = 0
        return 0, self.info()

    def step(self, action):
        self.time += 1
        return self.time, self.reward, self.time == 3, False, self.info()

    def close(self):
        OPEN.discard(self)


@pytest.fixture(autouse=True)
def nothing_open():
    OPEN.clear()


def sample(world, episodes=4):
    return rollout(world, random_policy(world.schema), episodes, 20, np.random.default_rng(0))


def flags(*values):
    return np.array(values, np.int8)


@pytest.mark.parametrize("reward", [0.0, np.nan])
def test_only_what_was_made_is_closed(reward):
    own = Masked(reward=reward)
    vector = SyncVectorEnv([lambda: own])
    for source in (own, vector, lambda: Masked(reward=reward)):
        outcome = pytest.raises(ps.InputError) if reward else nullcontext()
        with outcome, opened_world(source) as world:
            sample(world)
        assert {own} == OPEN and not vector.closed


def test_closing_after_a_refusal_and_by_the_owner():
    with pytest.raises(ps.InputError, match="not discrete"):
        ps.GymWorld(lambda: Masked(spaces.Box(0, 1)))
    ps.gym_env(Masked).close()
    with ps.GymWorld(Masked) as world:
        with opened_world(world):
            (thread := threading.Thread(target=sample, args=[world])).start()
            thread.join()
        ps.gym_env(world).close()
        assert len(OPEN) == 5
    assert not OPEN
    own = Masked()
    with pytest.raises(ps.InputError, match="twice"), opened_world(lambda: own) as world:
        sample(world)
    assert {own} == OPEN


@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
def test_a_vector_stands_for_its_sub_environments(kind):
    makers = [lambda: Masked(reward=1.0), lambda: Masked(reward=2.0)]
    vector = kind(makers)
    for source in (gymnasium.wrappers.vector.RecordEpisodeStatistics(vector), lambda: kind(makers)):
        with opened_world(source) as world:
            assert sample(world).reward.tolist() == [1, 1, 1, 2, 2, 2] * 2
    with pytest.raises(ps.InputError, match="vector wrapper ClipReward"):
        ps.GymWorld(gymnasium.wrappers.vector.ClipReward(vector, 0, 1))
    vector.close()
    assert not OPEN


def test_a_vector_without_sub_environments():
    world = ps.GymWorld(gymnasium.make_vec("CartPole-v1", 2, max_episode_steps=5))
    assert world.objective.horizon == 5 and sample(world).lengths.tolist() == [5] * 4


@pytest.mark.parametrize(
    ("masks", "allowed"),
    [
        ({0: flags(0, 1, 0)}, [[0, 1, 0]] * 3),
        ({0: flags(0, 1, 0), 1: flags(1, 0, 0)}, [[0, 1, 0], [1, 0, 0], [1, 1, 1]]),
    ],
)
def test_masks_that_are_not_given_at_every_step(masks, allowed):
    assert sample(ps.GymWorld(Masked(masks=masks))).allowed.tolist() == allowed * 4


PAIR = spaces.MultiDiscrete([2, 3])
NAMED = spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(3, start=1))


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (PAIR, (flags(0, 1), flags(1, 0, 1))),
        (PAIR, (flags(0, 0), flags(1, 0, 1))),
        (NAMED, {"b": flags(1, 0, 1), "a": flags(0, 1)}),
        (NAMED, {"b": flags(0, 0, 1), "a": None}),
        (spaces.MultiBinary(3), flags(0, 2, 1)),
        (spaces.MultiDiscrete([[2, 2], [2, 2]]), ((flags(0, 1), flags(1, 1)),) * 2),
        (
            spaces.Tuple([PAIR, NAMED]),
            ((flags(1, 0), flags(0, 1, 0)), {"a": flags(0, 1), "b": None}),
        ),
    ],
)
def test_a_mask_allows_what_gymnasium_would_sample(space, mask):
    world = ps.GymWorld(Masked(space, dict.fromkeys(range(4), mask)))
    space.seed(0)
    drawn = {spaces.flatten(space, space.sample(mask)).tobytes() for _ in range(60)}
    labels = world.allowed(mask)
    assert {spaces.flatten(space, world.action(label)).tobytes() for label in labels} == drawn
    assert {world.schema.actions[a] for a in sample(world, 20).action} == set(labels)


def test_flat_masks_for_several_parts():
    world = ps.GymWorld(Masked(PAIR))
    for mask in ([0, 1, 1, 0, 1], [0, 0, 0, 1, 0, 1], [[0, 0, 0], [1, 0, 1]], [[0, 1], [1, 0, 1]]):
        assert world.allowed(mask) == ["1,0", "1,2"]
    for mask in ([1, 0], {"a": [1, 0]}):
        with pytest.raises(ps.InputError, match="action mask has"):
            world.allowed(mask)


def dataset(infos, actions, space=spaces.Discrete(3)):
    class Episode(SimpleNamespace):
        def __len__(self):
            return 2

    steps = {"rewards": np.zeros(2), "terminations": [False, True], "observations": np.arange(3)}
    episodes = [Episode(id=0, actions=np.array(actions), infos=infos, **steps)]
    return SimpleNamespace(
        id="made-up",
        observation_space=Masked.observation_space,
        action_space=space,
        iterate_episodes=lambda: episodes,
    )


@pytest.mark.parametrize(
    ("masks", "allowed"),
    [
        ([[1, 0, 0], [0, 1, 1], [0, 0, 0]], [[1, 0, 0], [0, 1, 1]]),
        ([[1, 0, 0], [0, 1, 1]], [[1, 0, 0], [0, 1, 1]]),  # without the last info
        ([[0, 1, 1], [1, 0, 0]], [[1, 1, 1], [0, 1, 1]]),  # without the first
        ([[1, 0, 1]], [[1, 0, 1]] * 2),
    ],
)
def test_minaris_masks_are_read(masks, allowed):
    log = ps.read_minari(dataset({"action_mask": np.array(masks, np.int8)}, [0, 2]))
    assert log.allowed.tolist() == allowed and not log.notes


def test_minaris_masks_that_are_absent_ignored_or_in_parts():
    assert ps.read_minari(dataset(None, [0, 2])).allowed is None
    log = ps.read_minari(dataset({"action_mask": np.array([[1, 0, 0]] * 3)}, [0, 2]))
    assert log.allowed is None and "1 of the 2" in log.notes[0]
    parts = {"_index_0": np.array([[0, 1]] * 3), "_index_1": np.array([[1, 0, 1]] * 3)}
    log = ps.read_minari(dataset({"action_mask": parts}, [[1, 0], [1, 2]], PAIR))
    assert log.allowed.tolist() == [[0, 0, 0, 1, 0, 1]] * 2


def test_specs_survive_json():
    for env in (gymnasium.make(TIGER, render_mode=None), ps.gym_env(FILES["maze"], 5)):
        again = gymnasium.make(EnvSpec.from_json(env.spec.to_json()), render_mode=None)
        assert again.reset(seed=1) == env.reset(seed=1) and again.step(0) == env.step(0)
        assert again.spec.max_episode_steps == env.spec.max_episode_steps
        assert None not in env.reset()[1].values()
    with pytest.warns(UserWarning, match="nothing is drawn"):
        gymnasium.make(TIGER, render_mode="human")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_minaris_collector_takes_our_environments(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    for env in (gymnasium.make(TIGER), ps.gym_env("tiger"), ps.gym_env(thesis_model("tiger"))):
        minari.DataCollector(env, record_infos=True).reset(seed=0)
