from dataclasses import replace

import numpy as np
import pytest

from benchmarks.problems import PROBLEMS
from predstate.core.rollout import rollout
from predstate.policies.simple import random_policy

ARRAYS = ("offsets", "action", "observation", "reward", "first", "context", "terminated", "allowed")


@pytest.fixture(scope="session")
def same():
    """Asserts that two logs hold the same episodes."""

    def check(one, other):
        assert one.schema == other.schema
        for name in ARRAYS:
            np.testing.assert_array_equal(getattr(one, name), getattr(other, name), name)

    return check


@pytest.fixture(scope="session")
def random_log():
    def run(problem, episodes=300, steps=50, seed=0):
        world = PROBLEMS[problem]().environment()
        rng = np.random.default_rng(seed)
        log = rollout(world, random_policy(world.schema), episodes, steps, rng)
        return replace(log, terminated=None, probability=None)

    return run


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and returns its path."""

    def save(content, name="log.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save
