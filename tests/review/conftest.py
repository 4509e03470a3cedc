import numpy as np
import polars as pl
import pytest

import predstate as ps


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def table():
    """A frame of episodes of one length, from a column for each step."""

    def make(length, **columns):
        episode = np.arange(len(columns["action"])) // length
        return pl.DataFrame({"episode": episode, **columns})

    return make


@pytest.fixture(scope="session")
def stops_both():
    """Asserts that train and evaluate both stop with this message, and returns train's."""

    def check(frame, policy, match, **options):
        with pytest.raises(ps.InputError, match=match):
            ps.evaluate(policy, frame, **options)
        with pytest.raises(ps.InputError, match=match) as caught:
            ps.train(frame, **options)
        return str(caught.value)

    return check
