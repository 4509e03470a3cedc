"""The default `train` on test problems: its real score, and whether its interval holds that.

python -m benchmarks.quality                                     # 1,000 random episodes
python -m benchmarks.quality --episodes 200 --loggers random habits
python -m benchmarks.quality --episodes 200 --online             # it samples for itself
"""

import argparse
import time

import numpy as np

import predstate as ps
from benchmarks.loggers import LOGGERS, logged
from benchmarks.problems import PROBLEMS
from benchmarks.scoring import as_score, score

# Steps that tuned recurrent PPO (sb3-contrib 2.9.2, LSTM of 32) needs to first score 0.97.
# They were measured separately, and are not rerun here.
PPO_STEPS = {"tiger": "75,000 to 125,000", "shuttle": "50,000", "maze": "over 1,000,000"}


def trial(world, logger, episodes, seed, jobs):
    """The real score, the interval's two ends as scores, and the seconds taken."""
    source = logged(world, logger, episodes, seed) if logger in LOGGERS else world
    options = {} if logger in LOGGERS else {"episodes": episodes}
    began = time.perf_counter()
    run = ps.train(source, seed=seed, jobs=jobs, **options)
    seconds = time.perf_counter() - began
    ends = as_score(world, run.value.low), as_score(world, run.value.high)
    return score(world, run.policy), *ends, seconds


def line(label, rows):
    real, low, high, seconds = np.array(rows).T
    held = ((low - 0.005 <= real) & (real <= high + 0.005)).mean()  # the score's own noise
    figures = np.median(real), real.mean(), real.min(), held, (low - real).max()
    cells = "".join(f"{x:9.3f}" for x in (*figures, np.median(high - low)))
    return f"{label:22}{cells}{seconds.max():9.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--loggers", nargs="+", choices=LOGGERS, default=["random"])
    parser.add_argument("--online", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    headings = "median", "mean", "worst", "held", "low-real", "width", "seconds"
    print(" " * 22 + "".join(f"{heading:>9}" for heading in headings))
    for logger in ["online"] if given.online else given.loggers:
        every = []
        for name in given.problems:
            world = PROBLEMS[name]()
            rows = [trial(world, logger, given.episodes, seed, given.jobs) for seed in given.seeds]
            every += rows
            peer = f"   PPO: {PPO_STEPS[name]} steps" if given.online and name in PPO_STEPS else ""
            print(line(f"{name}, {logger}", rows) + peer, flush=True)
        print(line(f"all, {logger}", every))


if __name__ == "__main__":
    main()
