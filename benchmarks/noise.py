"""What noisy rewards, noisy readings and the other layout cost in score."""

import argparse
from dataclasses import dataclass, replace

import numpy as np

import predstate as ps
from benchmarks.logs import logged, observed_before
from benchmarks.problems import PROBLEMS, THESIS
from benchmarks.scoring import score
from predstate.core.schema import Schema, recode_rows
from predstate.io.log_writer import log_frame

# The rewards' noise, in sizes of the smallest reward, and the readings' spacing, in their noise.
FORMS = {"clean": (0, 0), "rewards": (1 / 3, 0), "readings": (0, 10), "before": (0, 0)}


@dataclass
class Noise:
    reward_spread: float
    spacing: float
    rng: np.random.Generator

    def rewards(self, reward):
        return reward + self.reward_spread * self.rng.normal(size=len(reward))

    def readings(self, cells):
        return (self.spacing * cells + self.rng.normal(size=cells.shape)).astype(np.float32)


@dataclass
class ThroughNoise:
    """A policy that meets the world through the same noise as its log did."""

    policy: ps.Policy
    world: Schema
    noise: Noise

    @property
    def schema(self):
        return replace(self.world, actions=self.policy.schema.actions)

    def _seen(self, cells):
        if self.noise.spacing:
            return self.noise.readings(cells)
        return recode_rows(cells, self.world.observations, self.policy.schema.observations)

    def start(self, observation, context):
        return self.policy.start(self._seen(observation), context)

    def probabilities(self, memory, allowed=None):
        return self.policy.probabilities(memory, allowed)

    def update(self, memory, action, observation, reward):
        seen, paid = self._seen(observation), self.noise.rewards(reward)
        return self.policy.update(memory, action, seen, paid)


def trial(problem, world, form, seed, jobs):
    log, (share, spacing) = logged(problem, "random", 1000, seed), FORMS[form]
    smallest = np.abs(log.reward[log.reward != 0]).min()
    noise = Noise(share * smallest, spacing, np.random.default_rng([seed, 1]))
    frame = log_frame(observed_before(log) if form == "before" else log)
    frame = frame.with_columns(reward=noise.rewards(log.reward))
    if spacing:
        frame = frame.with_columns(observation=noise.readings(log.observation[:, 0]))
    read = ps.read_log(frame, observed="before" if form == "before" else None)
    return score(world, ThroughNoise(ps.train(read, jobs=jobs).policy, log.schema, noise))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=list(THESIS), choices=PROBLEMS)
    parser.add_argument("--forms", nargs="+", default=list(FORMS), choices=FORMS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    print(
        "| Problem |", " | ".join(options.forms), "|\n" + "| --- " * (1 + len(options.forms)) + "|"
    )
    for problem in options.problems:
        world = PROBLEMS[problem]()
        scores = [trial(problem, world, form, options.seed, options.jobs) for form in options.forms]
        print(f"| {problem} |", " | ".join(f"{s:.3f}" for s in scores), "|", flush=True)


if __name__ == "__main__":
    main()
