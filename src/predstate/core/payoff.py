"""Rewards that the user supplies, as a table that models and policies carry in their encoder.

Inside the library a reward is always the total. Logs, worlds and the user's calls of an agent
hold the reward as logged, and are converted here.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from predstate.core.arrays import Floats, Ints, checked
from predstate.core.episodes import Episodes
from predstate.core.schema import Schema, recode_rows
from predstate.core.stored import Stored
from predstate.errors import require

if TYPE_CHECKING:
    from predstate.core.encoder import Encoder


@dataclass(eq=False)
class Payoff(Stored, kind="payoff"):
    """A step pays `kept[action]` times the logged reward, plus `table[action, observation]`."""

    kept: Floats  # (actions,)
    table: Floats  # (actions, observations + 1); the last column is for one never seen
    stop: Floats | None = None  # if the last action stops: its chance of playing out each other one

    def __post_init__(self) -> None:
        self.kept = checked("the logged rewards' weights", self.kept, np.float64, None)
        self.table = checked("the supplied rewards", self.table, np.float64, len(self.kept), None)
        require(np.isfinite(self.table + self.kept[:, None]).all(), "a reward is not finite")
        if self.stop is not None:
            self.stop = checked("the stop action", self.stop, np.float64, len(self.kept) - 1)
            require(self.stop.min() >= 0 and self.stop.sum() > 0, "malformed stop action")

    @property
    def moves(self) -> int:
        """The number of actions other than stop."""
        return len(self.kept) - (self.stop is not None)

    @property
    def plays(self) -> Floats:
        """(actions, moves): the chance that each action plays out each of the world's own."""
        same = np.eye(self.moves)
        return same if self.stop is None else np.vstack([same, self.stop])


def paid(
    encoder: "Encoder", action: Ints, raw: Floats, reward: Floats, schema: Schema | None = None
) -> Floats:
    """Totals from logged rewards. Actions and raw rows are in `schema`, or else the encoder's."""
    if encoder.payoff is None:
        return reward
    kept, supplied = _terms(encoder, action, raw, schema or encoder.schema)
    return supplied + np.where(kept == 0, 0.0, kept * reward)


def as_logged(
    encoder: "Encoder", action: Ints, raw: Floats, total: Floats, schema: Schema
) -> Floats:
    """The inverse of `paid`; NaN where the logged reward was dropped."""
    if encoder.payoff is None:
        return total
    kept, supplied = _terms(encoder, action, raw, schema)
    return (total - supplied) / np.where(kept == 0, np.nan, kept)


def repaid(encoder: "Encoder", log: Episodes) -> Episodes:
    """The log with the rewards that this encoder's owner was given."""
    if encoder.payoff is None:
        return log
    reward = np.full(log.steps, np.nan) if log.reward is None else log.reward
    return replace(log, reward=paid(encoder, log.action, log.observation, reward, log.schema))


def _terms(encoder: "Encoder", action: Ints, raw: Floats, schema: Schema) -> tuple[Floats, Floats]:
    assert encoder.payoff is not None
    ours = encoder.schema.action_codes(schema.actions)[action]
    unknown = schema.actions[action[ours.argmin()]] if len(ours) else ""
    require((ours >= 0).all(), f"no reward was supplied for the action {unknown!r}")
    raw = recode_rows(raw, schema.observations, encoder.schema.observations)
    return encoder.payoff.kept[ours], encoder.payoff.table[ours, encoder.observations.encode(raw)]
