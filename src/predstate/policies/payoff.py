"""Rewards that the user supplies, as a table that a policy carries into service."""

from dataclasses import dataclass, replace

import numpy as np

from predstate.core.arrays import Floats, Ints, checked
from predstate.core.encoder import Alphabet
from predstate.core.episodes import Episodes
from predstate.core.schema import Schema, recode_rows
from predstate.core.stored import Stored
from predstate.errors import require


@dataclass(eq=False)
class Payoff(Stored, kind="payoff"):
    """A step pays `kept[action]` times the logged reward, plus `table[action, observation]`."""

    schema: Schema
    observations: Alphabet
    kept: Floats  # (actions,)
    table: Floats  # (actions, observations + 1); the last column is for one never seen
    stop: Floats | None = (
        None  # the last action stops: it plays one of the others, by these chances
    )

    def __post_init__(self) -> None:
        actions = len(self.schema.actions)
        self.kept = checked("the logged rewards' weights", self.kept, np.float64, actions)
        shape = actions, len(self.observations) + 1
        self.table = checked("the supplied rewards", self.table, np.float64, *shape)
        require(np.isfinite(self.table).all(), "a supplied reward is not finite")
        if self.stop is not None:
            self.stop = checked("the stop action", self.stop, np.float64, actions - 1)

    def paid(self, action: Ints, raw: Floats, reward: Floats | None) -> Floats:
        """Each step's reward as the user defines it, from the reward as a log would hold it."""
        supplied = self.table[action, self.observations.encode(raw)]
        if reward is None:
            reward = np.full(len(action), np.nan)
        return supplied + np.where(self.kept[action] == 0, 0.0, self.kept[action] * reward)

    def applied(self, log: Episodes) -> Episodes:
        """The log with these rewards."""
        action = self.schema.action_codes(log.schema.actions)[log.action]
        unknown = log.schema.actions[log.action[action.argmin()]]
        require(action.min() >= 0, f"the policy has no reward for the log's action {unknown!r}")
        raw = recode_rows(log.observation, log.schema.observations, self.schema.observations)
        return replace(log, reward=self.paid(action, raw, log.reward))
