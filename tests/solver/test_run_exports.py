"""The files exported from one source fit one another."""

import pytest

import predstate as ps


def earned(policy, world):
    return ps.evaluate(policy, world, horizon=50, episodes=2000, jobs=1).policies[0].returns.mean


def test_a_learned_tiger_goes_to_another_solver_and_back(tmp_path):
    run, file = tmp_path / "run", tmp_path / "m.POMDP"
    ps.train(ps.collect("tiger", 400), out=run, jobs=1)
    assert "names the reward" in ps.export(run, file)
    ps.solve(file, precision=0.1, out=tmp_path / "theirs.policy", jobs=1)
    ps.export(tmp_path / "theirs.policy", tmp_path / "p.npz", model=run)
    assert earned(tmp_path / "p.npz", "tiger") == pytest.approx(48, abs=8)
    for name in ("p.pg", "p.alpha"):
        ps.export(run, tmp_path / name)
        assert earned(tmp_path / name, file) > 30
    ps.export(run / "model.npz", file)
    ps.solve(run / "model.npz", discount=0.95, precision=0.1, out=tmp_path / "p.alpha", jobs=1)
    assert earned(tmp_path / "p.alpha", file) > 30


def test_a_world_without_rewards_cannot_be_trained_on(command, tmp_path):
    path = tmp_path / "m.POMDP"
    path.write_text("discount: 0.9 states: 2 actions: 2 T: * identity\n")
    for model in ("auto", "exact"):
        code, _, error = command("train", path, "--model", model, "--out", tmp_path / "run")
        assert code == 2 and "no rewards" in error
