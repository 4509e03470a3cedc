"""The whole `train` process: its time and memory as a log grows in each direction."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import predstate as ps
from benchmarks.problems import sparse
from predstate.core.rollout import rollout
from predstate.policies.simple import random_policy

USUAL = {"steps": 50_000, "length": 50, "observations": 4, "actions": 3, "states": 8}
GROWTH = {"usual": {}, **{name: {name: 10 * size} for name, size in USUAL.items()}}
GROWTH |= {"million": {"steps": 1_000_000}, "ten-million": {"steps": 10_000_000}}


def write_log(path, steps, length, observations, actions, states):
    world = sparse(states, actions, observations, seed=7).environment()
    rng = np.random.default_rng(0)
    ps.write_log(rollout(world, random_policy(world.schema), steps // length, length, rng), path)


def process(*arguments):
    """The seconds and the peak megabytes of one command."""
    # A child's peak starts at its parent's, so a small process in between starts it.
    relay = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", relay, sys.executable, "-m", "predstate", *map(str, arguments)]
    began = time.perf_counter()
    peak = int(subprocess.check_output(command))
    return time.perf_counter() - began, peak / (2**20 if sys.platform == "darwin" else 2**10)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(GROWTH))
    parser.add_argument("--jobs", type=int, nargs="+", default=[os.cpu_count()])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        for case in given.cases:
            write_log(log, **USUAL | GROWTH[case])
            for jobs in given.jobs:
                seconds, peak = process("train", log, "--out", Path(folder, "run"), "--jobs", jobs)
                print(f"{case:14}{jobs} jobs {seconds:6.1f} s {peak:6.0f} MB", flush=True)


if __name__ == "__main__":
    main()
