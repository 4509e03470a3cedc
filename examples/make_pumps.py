"""Writes pumps.csv: 400 simulated pumps, each followed for 40 weeks of rule-of-thumb upkeep."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import predstate as ps
from predstate.core.rollout import rollout
from predstate.policies.policy import Rule
from predstate.policies.trackers import LastStep

HERE = Path(__file__).parent
# The chances of run, inspect and service after quiet, rattle, leak, clean, scored and nothing.
HABITS = np.array(
    [
        [0.85, 0.1, 0.05],
        [0.7, 0.2, 0.1],
        [0.2, 0.1, 0.7],
        [0.9, 0.05, 0.05],
        [0.5, 0.05, 0.45],
        [0.9, 0.05, 0.05],
    ]
)


@dataclass
class RuleOfThumb(Rule):
    def probabilities(self, memory, allowed):
        return HABITS[memory[0][:, 0].astype(int)]


world = ps.read_pomdp(HERE / "pumps.POMDP")
crew = ps.Policy(world.encoder, (LastStep(),), RuleOfThumb())
log = rollout(world.environment(), crew, 400, 40, np.random.default_rng(0))
ps.write_log(replace(log, probability=None, terminated=None), HERE / "pumps.csv")
