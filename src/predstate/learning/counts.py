"""Expected counts. Normalised, they are the next model, so they are all that EM keeps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from predstate.core.arrays import Floats
from predstate.core.statistics import Statistics
from predstate.learning.data import Layout

PENALTY = 2.5  # nats for each parameter in use; 1.5 overfits small logs


@dataclass(frozen=True, eq=False)
class Counts(Statistics):
    start: Floats  # (1, firsts, states)
    move: Floats  # (moves, states, states)
    emit: Floats  # (actions * observations, states, 1)
    log_likelihood: float = -np.inf  # of the model that they were expected under

    @property
    def size(self) -> int:
        return int(self.move.shape[1])

    @property
    def tables(self) -> tuple[Floats, Floats, Floats]:
        return self.start, self.move, self.emit

    @cached_property
    def occupancy(self) -> Floats:
        return self.emit.sum((0, 2)) + self.start.sum((0, 1))

    @cached_property
    def parameters(self) -> float:
        """An entry is in use once it explains a step. A sparse model pays only for those."""
        return sum(float(np.minimum(table, 1).sum()) for table in self.tables)

    def merit(self, penalty: float = PENALTY) -> float:
        return self.log_likelihood - penalty * self.parameters

    def each(self, function: Callable[..., Floats], *others: "Counts") -> "Counts":
        """Apply `function` to each table, with the same table of the others."""
        start, move, emit = map(function, self.tables, *(other.tables for other in others))
        return Counts(start, move, emit)

    def mapped(self, share: Floats) -> "Counts":
        """New states, where `share[old, new]` of each old state's counts go to each."""
        return Counts(self.start @ share, share.T @ self.move @ share, share.T @ self.emit)

    def visits(self, layout: Layout) -> Floats:
        """(actions, states): how often each action was taken in each state."""
        visits = np.zeros((layout.encoder.n_actions, self.size))
        np.add.at(visits, layout.parts[0], self.move.sum(2))
        return visits

    def probabilities(self, layout: Layout) -> tuple[Floats, Floats]:
        """P(move, next | state, action) and P(observation | next, action); 0 where never seen."""
        move = self.move / (self.visits(layout)[layout.parts[0], :, None] + 1e-300)
        emit = self.emit.reshape(-1, layout.shown, self.size)
        return move, emit / (emit.sum(1, keepdims=True) + 1e-300)
