"""How often `train` stops a clean log, and how often it stops a misleading one.

python -m benchmarks.review                         # 200 clean logs, and 20 of each fault
python -m benchmarks.review --first 5000 --clean 0  # other seeds
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import predstate as ps
from benchmarks.clean_logs import clean_log
from benchmarks.faulty_logs import FAULTS


def trained(frame, jobs, **options):
    """The run, or the message that stopped it. The log goes through a file, as a user's does."""
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(path := Path(folder, "log.csv"))
        try:
            return ps.train(path, jobs=jobs, **options)
        except ps.InputError as error:
            return str(error)


def false_alarms(seeds, jobs):
    stopped = 0
    for seed in seeds:
        frame, words = clean_log(seed)
        if isinstance(found := trained(frame, jobs), str):
            stopped += 1
            print(f"seed {seed}: {words}\n  {found}", flush=True)
    print(f"{stopped} of {len(seeds)} clean logs were stopped")


def catches(make, cause, seeds, jobs):
    counts = Counter()
    for seed in seeds:
        frame, options = make(np.random.default_rng([seed, 12]))
        found = trained(frame, jobs, **options)
        if isinstance(found, str):
            outcome = "named" if cause in found else "stopped for another cause"
        else:
            outcome = "a gain claimed" if found.gain.low > 0 else "no gain claimed"
        counts[outcome] += 1
        if outcome != "named":
            print(f"  seed {seed}: {outcome}: {getattr(found, 'gain', found)}", flush=True)
    print(f"{make.__name__}: {dict(counts)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", help="only these kinds")
    parser.add_argument("--clean", type=int, default=200)
    parser.add_argument("--faulty", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    false_alarms(range(given.first, given.first + given.clean), given.jobs)
    for cause, makers in FAULTS.items():
        for make in makers:
            if given.faulty and make.__name__ in (given.faults or [make.__name__]):
                catches(make, cause, range(given.first, given.first + given.faulty), given.jobs)


if __name__ == "__main__":
    main()
