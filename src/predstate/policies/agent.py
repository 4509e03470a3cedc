"""A policy in service: one episode, in the user's own labels."""

from typing import TYPE_CHECKING, Any

import numpy as np

from predstate.core.arrays import draw
from predstate.core.schema import parse_row

if TYPE_CHECKING:
    from predstate.policies.policy import Policy


class Agent:
    def __init__(self, policy: "Policy", seed: int, context: Any, observation: Any) -> None:
        self.policy, self.rng, schema = policy, np.random.default_rng(seed), policy.schema
        first = parse_row(schema.observations, observation)
        self.memory = policy.start(first, parse_row(schema.contexts, context))

    def act(self) -> str:
        self.action = draw(self.policy.probabilities(self.memory), self.rng)
        return self.policy.schema.actions[self.action[0]]

    def observe(self, observation: Any, reward: float | None = None) -> None:
        seen = parse_row(self.policy.schema.observations, observation)
        paid = np.array([np.nan if reward is None else reward], float)
        self.memory = self.policy.update(self.memory, self.action, seen, paid)
