"""Each model with each fitted learner, trained online on the thesis's five small domains.

The goal is a score of 0.90 within 20,000 episodes and 60 s.
"""

import argparse
import time
from itertools import product

import predstate as ps
from benchmarks.problems import PROBLEMS, THESIS
from benchmarks.scoring import score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--domains", nargs="+", default=list(THESIS), choices=THESIS)
    parser.add_argument("--models", nargs="+", default=["exact", "tpsr", "cpsr"])
    parser.add_argument("--agents", nargs="+", default=["fitted-q", "categorical", "quantile"])
    parser.add_argument("--regressor", default="auto")
    parser.add_argument("--experience", default="log")
    parser.add_argument("--episodes", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = vars(parser.parse_args())
    domains, models, agents = (options.pop(name) for name in ("domains", "models", "agents"))

    print(f"{'domain':12}{'model':8}{'learner':13}{'score':>7}{'seconds':>9}{'CPU s':>8}")
    for domain in domains:
        world = PROBLEMS[domain]()
        for model, agent in product(models, agents):
            wall, cpu = time.perf_counter(), time.process_time()
            policy = ps.train(domain, model=model, agent=agent, **options).policy
            times = f"{time.perf_counter() - wall:9.1f}{time.process_time() - cpu:8.1f}"
            print(f"{domain:12}{model:8}{agent:13}{score(world, policy):7.3f}{times}", flush=True)


if __name__ == "__main__":
    main()
