import json

import gymnasium
import pytest

import predstate as ps

OPEN = set()


class Coin(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, reward=1.0):
        self.reward = reward
        OPEN.add(self)

    def reset(self, *, seed=None, options=None):
        OPEN.add(self)
        return 0, {}

    def step(self, action):
        return action, self.reward * action, True, False, {}

    def close(self):
        OPEN.discard(self)


RUNS = [
    lambda world: ps.train(world, episodes=30, horizon=1, jobs=1),
    lambda world: ps.evaluate("random", world, episodes=3),
    lambda world: ps.collect(world, 3),
]


@pytest.mark.parametrize("call", [*RUNS, ps.inspect])
def test_every_function_closes_what_it_made(call):
    OPEN.clear()
    own = Coin()
    call(own)
    assert {own} == OPEN


@pytest.mark.parametrize(
    "call", [*RUNS, ps.solve, lambda world: ps.collect(world, policy="nobody")]
)
def test_an_error_leaves_nothing_open(call):
    OPEN.clear()
    with pytest.raises(ps.InputError):
        call(lambda: Coin(float("nan")))
    assert not OPEN


def test_the_collect_command_closes_its_world(command, tmp_path, monkeypatch):
    OPEN.clear()
    spec = gymnasium.envs.registration.EnvSpec("Coin-v0", Coin, max_episode_steps=1)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    assert command("collect", "gym:Coin-v0", "--episodes", 3, "--out", tmp_path / "a.csv")[0] == 0
    assert not OPEN


def test_the_act_command_reports_unknown_labels(command, tmp_path):
    ps.save(ps.solve("tiger", horizon=2).policy, tmp_path / "policy.npz")
    (log := tmp_path / "log.csv").write_text("action,observation\nlisten,roar\nListen,roar\n")
    code, out, error = command("act", tmp_path, log, "--json")
    found = json.loads(out)
    assert code == 0 and "'roar' (2 times)" in error
    assert error.splitlines() == [f"Warning: {warning}" for warning in found["warnings"]]
    assert found["unknown"] == [
        {"kind": "observation", "column": "observation", "value": "roar", "count": 2}
    ]
    with pytest.warns(ps.InputWarning, match="roar"):
        ps.act(tmp_path, log)
