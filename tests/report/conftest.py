import numpy as np
import polars as pl
import pytest

import predstate as ps


@pytest.fixture(scope="session")
def awkward_log(tmp_path_factory):
    """A cue to be answered on the next step, with every label and name made to break something."""
    rng, shape = np.random.default_rng(0), (120, 6)
    cue, action = rng.integers(2, size=(2, *shape))
    reward = np.where(action == np.roll(cue, 1, axis=1), 1.0, -1.0)
    reward[:, 0] = 0
    frame = {
        "episode": [f"<i>{e}" for e in range(shape[0]) for _ in range(shape[1])],
        "-a 'b' $(c)": np.repeat(["$x$", "日本語 </svg><script>" + "long" * 20] * 60, shape[1]),
        "action": np.array(["<img src=x>", "=1+1"])[action.ravel()],
        "observation": np.array(["$\\frac{$", "{{ 7*7 }}&amp;"])[cue.ravel()],
        "reward": reward.ravel(),
        "</table>": 1,
    }
    path = tmp_path_factory.mktemp("log") / "it's <b>; a log.csv"
    pl.DataFrame(frame).write_csv(path)
    return path


@pytest.fixture(scope="session")
def awkward(awkward_log):
    return ps.train(awkward_log, context="-a 'b' $(c)", rewarded="after", frontier=True, jobs=1)
