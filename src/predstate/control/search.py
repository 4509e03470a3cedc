"""What the searches with and without a horizon share: backups, walks and linear solves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from predstate.control import kernels
from predstate.control.dynamics import Meter, dynamics_of
from predstate.core.arrays import Floats, Ints, draw
from predstate.pomdp.model import POMDP


class Nodes(NamedTuple):
    action: Ints  # (nodes,)
    links: Ints  # (nodes, branches)
    vectors: Floats  # (nodes, states)
    points: Floats  # (nodes, states): the belief that each was made for

    def take(self, rows: Ints) -> "Nodes":
        return Nodes(*(part[rows] for part in self))

    def joined(self, more: "Nodes") -> "Nodes":
        return Nodes(*map(np.concatenate, zip(self, more, strict=True)))


class Search:
    def __init__(self, model: POMDP, discount: float, rng: np.random.Generator, meter: Meter):
        self.model, self.rng, self.meter = model, rng, meter
        dyn = self.dyn = dynamics_of(model, discount)
        self.actions, self.size = dyn.reward.shape
        self.node_work = (len(dyn.move_chance) + len(dyn.entry_chance)) / self.actions + self.size
        self.faint = 1e-7
        self.seen_values = self._seen_values()

    def _seen_values(self) -> Floats:
        """(actions, states): rough action values if the state were seen. They guide walks."""
        action = np.arange(self.actions, dtype=np.int32)
        links, values = np.zeros((self.actions, self.dyn.width), np.int32), self.dyn.reward
        for _ in range(60):
            values = self.step_back(action, links, values.max(0, keepdims=True))
        return values

    def step_back(self, action: Ints, links: Ints, following: Floats) -> Floats:
        self.meter.spend(len(action) * self.node_work)
        return kernels.node_vectors(self.dyn, action, links, following)

    def step_on(self, action: Ints, links: Ints, visits: Floats, count: int) -> Floats:
        self.meter.spend(len(action) * self.node_work)
        return kernels.node_flow(self.dyn, action, links, visits, count)

    def back_up(
        self, points: Floats, least_gain: Floats, known: Floats, chained: bool = False
    ) -> tuple[Nodes, Ints]:
        """See `kernels.back_up`."""
        action, links, vectors, owner, work = kernels.back_up(
            self.dyn, points, least_gain, known, chained, self.faint
        )
        self.meter.spend(work)
        made = np.searchsorted(
            np.maximum.accumulate(owner), np.arange(len(action)) + chained * len(known)
        )
        return Nodes(action, links, vectors.copy(), points[made]), owner

    def start_value(self, vectors: Floats) -> float:
        return float(self.model.first_weights @ (self.model.starts @ vectors.T).max(1))

    def start_visits(self, vectors: Floats) -> Floats:
        """(nodes, states): each start's mass, on its best node."""
        model, visits = self.model, np.zeros(vectors.shape)
        best = (model.starts @ vectors.T).argmax(1)
        np.add.at(visits, best, model.first_weights[:, None] * model.starts)
        return visits

    def pick(self, weights: Floats, count: int) -> Ints:
        """Indices in proportion to their weights, evenly spaced."""
        total = weights.cumsum()
        return total.searchsorted((np.arange(count) + self.rng.random()) * (total[-1] / count))

    def starts(self, count: int) -> Floats:
        return self.model.starts[self.pick(self.model.first_weights, count)]

    def successors(self, beliefs: Floats, action: Ints) -> Floats:
        """A sample of what each belief becomes, unless its episode ends."""
        after, hidden = self._sample(beliefs, draw(beliefs, self.rng), action)
        return after[hidden >= 0]

    def _sample(self, beliefs: Floats, hidden: Ints, action: Ints) -> tuple[Floats, Ints]:
        self.meter.spend(len(action) * self.node_work)
        return kernels.sample_steps(
            self.dyn, beliefs, hidden, action, self.rng.random((len(action), 2))
        )

    def walk(self, beliefs: Floats, depth: int, nodes_at: Callable[[int], Nodes]) -> Floats:
        """(depth, walkers, states): the beliefs along walks. One that ends stays where it was.

        Each walker has its own mix of guides: the nodes, the best action for the hidden state,
        the best action if the state were seen from the next step on, and chance.
        """
        rng, count, seen = self.rng, len(beliefs), self.seen_values
        path, hidden = np.empty((depth, count, self.size)), draw(beliefs, rng)
        mix = rng.dirichlet(MIX, count).cumsum(1)[:, :-1]
        guide = (rng.random((depth, count, 1)) > mix).sum(2)
        random, informed = rng.integers(self.actions, size=(depth, count)), seen.argmax(0)
        for time in range(depth):
            path[time], nodes = beliefs, nodes_at(time)
            planned = nodes.action[(beliefs @ nodes.vectors.T).argmax(1)]
            choices = planned, informed[hidden], (beliefs @ seen.T).argmax(1), random[time]
            beliefs, reached = self._sample(
                beliefs, hidden, guide[time].choose(choices).astype(np.int32)
            )
            ended = reached < 0
            if ended.any():
                beliefs[ended], reached[ended] = path[time, ended], hidden[ended]
            hidden = reached
        return path


MIX = [0.5, 0.3, 0.2, 0.15]


def fixed_point(
    step: Callable[[Floats], Floats], guess: Floats, tolerance: float, most_steps: int
) -> Floats:
    """Approach x = step(x), for an affine `step`, by restarted GMRES."""
    shape, x = guess.shape, guess.ravel()
    constant = step(np.zeros(shape)).ravel()
    memory = max(2, min(30, 20_000_000 // x.size))
    basis = np.empty((memory + 1, x.size))
    while most_steps > 0:
        residual = step(x.reshape(shape)).ravel() - x
        norm = np.sqrt(residual @ residual)
        if norm <= tolerance:
            break
        basis[0], hessenberg = residual / norm, np.zeros((memory + 1, memory))
        null = np.zeros(memory + 1)
        null[0] = 1
        for k in range(1, min(memory, most_steps) + 1):
            new = step(basis[k - 1].reshape(shape)).ravel() - constant
            column = basis[:k] @ new
            new -= column @ basis[:k]
            length = np.sqrt(new @ new)
            column[-1] -= 1
            hessenberg[:k, k - 1], hessenberg[k, k - 1] = column, length
            if length < 1e-9:
                break
            basis[k], null[k] = new / length, -(null[:k] @ column) / length
            if norm <= tolerance * np.sqrt(null @ null):
                break
        weights = np.linalg.lstsq(hessenberg[: k + 1, :k], -norm * np.eye(k + 1)[0])[0]
        x = x + weights @ basis[:k]
        most_steps -= k
        if k < memory:
            break
    return x.reshape(shape)
