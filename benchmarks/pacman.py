"""`train pacman` with no option, beside the same learner with no model.

The goal is a mean return of 300 within 10 minutes, and 50 more than with no model.
`--episodes 10000` takes about a minute for both.
"""

import argparse
import time

import numpy as np

import predstate as ps
from predstate.core.rollout import rollout
from predstate.domains.pacman import PacMan

GAMES = 4000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["auto", "none"])
    parser.add_argument("--agent", default="auto")
    parser.add_argument("--episodes", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = vars(parser.parse_args())

    print(f"{'model':8}{'return':>13}{'length':>8}{'steps':>12}{'seconds':>9}{'CPU s':>8}")
    for model in options.pop("models"):
        wall, cpu = time.perf_counter(), time.process_time()
        run = ps.train("pacman", model=model, **options)
        times = f"{time.perf_counter() - wall:9.0f}{time.process_time() - cpu:8.0f}"
        games = rollout(PacMan(), run.policy, GAMES, run.objective.steps, np.random.default_rng(1))
        returns = run.objective.returns(games)
        value = f"{returns.mean():.1f} ± {returns.std() / GAMES**0.5:.1f}"
        print(
            f"{model:8}{value:>13}{games.steps / GAMES:8.1f}{run.log.steps:12,}{times}", flush=True
        )


if __name__ == "__main__":
    main()
