"""Reading logs: time and memory, and the errors of the alignment check."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.problems import OTHERS, PROBLEMS, THESIS
from predstate import POMDP
from predstate.core.rollout import rollout
from predstate.io.log_writer import log_frame
from predstate.io.logs import read_log
from predstate.io.rows.alignment import sign_of_late_rewards, sign_of_observed_before
from predstate.io.stream import stream_log
from predstate.io.table_writer import write_table
from predstate.options.log import LogOptions

LOGGERS = ("random", "sticky", "reactive")


class Logger:
    """Acts at random, tends to repeat itself, or has favourite replies to each observation."""

    def __init__(self, schema, kind, rng):
        self.schema, self.kind = schema, kind
        actions, observations = len(schema.actions), len(schema.observations[0].labels)
        self.table = np.full((max(actions, observations) + 1, actions), 1 / actions)
        if kind == "sticky":
            self.table[:actions] = 0.3 / actions + 0.7 * np.eye(actions)
        elif kind == "reactive":
            self.table = 0.15 * self.table + 0.85 * rng.dirichlet([0.5] * actions, len(self.table))

    def start(self, observation, context):
        return (np.full(len(observation), -1),)

    def probabilities(self, memory, allowed=None):
        return self.table[memory[0]]

    def update(self, memory, action, observation, reward):
        return (action if self.kind == "sticky" else observation[:, 0].astype(int),)


def random_model(paid_for, seed):
    """Pays for the state left or reached alone, which is what a shifted log looks like."""
    rng = np.random.default_rng(seed)
    states, actions, observations = rng.integers([3, 2, 2], [12, 5, 7])
    move = rng.dirichlet([0.2] * states, (actions, states))
    shown = [rng.dirichlet([0.3] * observations, states)] * actions
    shape = (states, 1) if paid_for == "left" else (1, states)
    reward = np.broadcast_to(rng.choice([-5.0, 0, 0, 0, 1, 5], shape), move.shape)
    return POMDP.from_arrays(move, shown, reward, np.eye(states)[0])


AWKWARD = {
    f"{paid_for}-{seed}": partial(random_model, paid_for, seed)
    for paid_for in ("left", "reached")
    for seed in range(8)
}


def logged(problem, logger, episodes, seed):
    world, rng = (PROBLEMS | AWKWARD)[problem]().environment(), np.random.default_rng(seed)
    return rollout(world, Logger(world.schema, logger, rng), episodes, 50, rng)


def observed_before(log):
    """Each observation a row late. First rows get ordinary ones, which give nothing away."""
    seen = log.observation_before
    seen[log.offsets[:-1]] = np.random.default_rng(0).permutation(log.observation)[: len(log)]
    return replace(log, observation=seen)


def rewarded_late(log):
    return replace(log, reward=np.where(log.time > 0, np.roll(log.reward, 1), 0))


def alignment(episodes, seeds):
    print("\n| Problems | Logs | False alarms | Observations caught | Rewards caught | ms |")
    print("| --- " * 6 + "|")
    families = {"thesis": THESIS, "others": OTHERS, "awkward": AWKWARD}
    for family, logger in product(families, LOGGERS):
        counts, seconds = [], 0
        for problem in families[family]:
            for seed in range(seeds):
                log, began = logged(problem, logger, episodes, seed), time.process_time()
                false = sign_of_observed_before(log) or sign_of_late_rewards(log)
                seconds += time.process_time() - began
                before = sign_of_observed_before(observed_before(log))
                late = sign_of_late_rewards(rewarded_late(log))
                counts.append([bool(false), bool(before), bool(late)])
        cells = [
            f"{family}, {logger}",
            len(counts),
            *np.sum(counts, 0),
            round(1000 * seconds / len(counts)),
        ]
        print("|", " | ".join(map(str, cells)), "|")


def _write(path, steps, shuffled):
    frame = log_frame(logged("maze", "random", steps // 50, 0)).drop("terminated", "probability")
    write_table(frame.sample(fraction=1, shuffle=shuffled, seed=0), path)


def _read(path, streamed):
    wall, cpu = time.perf_counter(), time.process_time()
    stream_log(path, LogOptions(), most_held=0) if streamed else read_log(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    return f"{time.perf_counter() - wall:.1f} | {time.process_time() - cpu:.1f} | {peak}"


def _alone(function, *arguments):
    """In a fresh process, whose peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def reading(steps):
    print(f"| {steps:,} steps | Call | Seconds | CPU seconds | Peak MB |\n" + "| --- " * 5 + "|")
    for name in "log.csv", "log.parquet", "shuffled.parquet":
        with tempfile.TemporaryDirectory() as folder:
            _alone(_write, path := Path(folder, name), steps, name.startswith("shuffled"))
            for call in "read_log", "stream_log":
                print(f"| {name} | {call} | {_alone(_read, path, call == 'stream_log')} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000_000, help="0 skips the timing")
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=1, help="0 skips the alignment")
    options = parser.parse_args()
    if options.steps:
        reading(options.steps)
    if options.seeds:
        alignment(options.episodes, options.seeds)


if __name__ == "__main__":
    main()
