"""`solve` beside SARSOP on one core, and its time and memory on a large sparse model."""

import argparse
import re
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import predstate as ps
from benchmarks.solver_models import simulated, sparse

HARD = "hallway hallway2 aloha.10 mit machine tag_avoid rock_sample_5_6.v2"
SHARED = Path(__file__).parents[2] / "shared" / "pomdps"
COLUMNS = "file lower upper earned +- | SARSOP: lower upper | seconds: ours SARSOP ratio | checks"


def sarsop(program, path, seconds):
    """Its rows of (seconds, lower bound, upper bound)."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(path, Path(folder) / "model.pomdp")
        command = [program, copy, "--timeout", str(seconds), "-o", Path(folder) / "out.policy"]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return np.array(re.findall(r"^ *([\d.]+) +\d+ +\d+ +(\S+) +(\S+)", text, re.M), float)


def time_to(trace, goal):
    return next((row[0] for row in trace if row[1] >= goal - 0.001 * abs(goal)), np.inf)


def compare(path, options):
    """Prints a row, and returns how many times sooner we were."""
    model = ps.read_pomdp(path)
    found = ps.solve(model, time=options.seconds, jobs=1, seed=options.seed)
    lower, upper = found.lower_bound, found.upper_bound
    steps = min(model.objective.steps, 100)
    earned, error = simulated(model, found.policy, options.episodes, steps=steps)
    checks, ratio = {"earns less than its bound": earned < lower - 4 * error - 1e-9}, None
    row = f"{path.stem:19} {lower:9.4f} {upper:9.4f} {earned:9.4f} {error:7.4f} |"
    if options.sarsop:
        trace = sarsop(options.sarsop, path, options.seconds)
        _, low, high = trace[-1]
        ours, theirs = time_to(found.trace, low), time_to(trace, low)
        ratio, rounding = theirs / ours, 1e-5 * max(abs(low), abs(high))
        checks["bounds cross"] = lower > high + rounding or upper < low - rounding
        checks["wider gap"] = found.stopped == "time" and upper - lower > high - low
        row += f" {low:9.4f} {high:9.4f} | {ours:7.3f} {theirs:6.2f} {ratio:6.1f} |"
    print(row, ", ".join(name for name, failed in checks.items() if failed) or "ok", flush=True)
    return ratio


def large(states, seconds):
    with tempfile.TemporaryDirectory() as folder:
        ps.write_pomdp(sparse(states), path := Path(folder) / "large.POMDP")
        start = time.process_time()
        model = ps.read_pomdp(path)
        print(f"{path.stat().st_size / 1e6:.0f} MB read in {time.process_time() - start:.1f} CPU s")
        start = time.perf_counter()
        found = ps.solve(model, time=seconds, out=Path(folder) / "policy.npz")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{found} solved and written in {time.perf_counter() - start:.1f} s; peak {peak:.2f} GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="by default, the seven hard files")
    parser.add_argument("--sarsop", help="the path of its pomdpsol")
    parser.add_argument("--seconds", type=float, default=20, help="for each solver and file")
    parser.add_argument("--episodes", type=int, default=12, help="simulated, of 100 steps")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--large", type=int, metavar="STATES", help="time a generated model instead"
    )
    options = parser.parse_args()
    if options.large:
        return large(options.large, options.seconds)
    print(COLUMNS)
    files = options.files or [next(SHARED.glob(f"{name}.*")) for name in HARD.split()]
    ratios = [compare(path, options) for path in files]
    if options.sarsop:
        print(f"geometric mean {np.exp(np.log(ratios).mean()):.0f}, least {min(ratios):.1f}")


if __name__ == "__main__":
    main()
