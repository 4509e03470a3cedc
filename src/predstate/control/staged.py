"""Planning for a horizon: a stage of nodes for each step, remade from the last step back.

A pass backs up at the average belief with which the last pass's policy reached each node, so
the value never falls (Pajarinen and Peltonen 2011), and at new beliefs, so that it can rise.
"""

import numpy as np

from predstate.control.nodes import Nodes, nodes_of, table_of
from predstate.control.search import Search
from predstate.core.arrays import Floats

_MOST_BYTES = 500_000_000
_INHERITED = 8  # a stage's latest finds, which the stage before it tries too


def stage_room(search: Search, horizon: int) -> int:
    """How many nodes a stage may have."""
    return _MOST_BYTES // (horizon * (20 * search.size + 4 * search.dyn.width))


class Staged:
    """`pool` holds beliefs that may be met at any time, the likeliest first."""

    def __init__(self, search: Search, horizon: int, pool: Floats) -> None:
        self.search, self.pool, self.rounds = search, pool, 0
        self._room = max(1, stage_room(search, horizon))
        self._hints = pool[:0]
        search.faint = 1e-4
        self._remake([search.model.starts] + [pool[:0]] * (horizon - 1), [pool] * horizon)

    def visit(self, points: Floats) -> None:
        """Try these beliefs at every stage of the next pass."""
        self._hints = points[: 8 + self.rounds]

    def improve(self) -> None:
        search, stages = self.search, self.stages
        self.rounds += 1
        search.faint = 1e-4 / self.rounds**2
        table, walks = table_of(stages[0]), 2 + self.rounds
        path, times = search.walk(
            table, search.starts(walks), search.guides(walks, len(stages) - 1 or 1)
        )
        path = path[np.argsort(times, kind="stable")]
        walked = np.split(path, np.bincount(times, minlength=len(stages)).cumsum())
        visits, onward = search.start_visits(stages[0]), search.model.starts
        reached, others = [], []
        for time, nodes in enumerate(stages):
            weight = visits.sum(1)
            used = np.argsort(-weight)[: np.count_nonzero(weight > 1e-12)]
            beliefs = visits[used] / weight[used, None]
            reached.append(np.concatenate([beliefs, onward]))
            others.append(np.concatenate([walked[time], self._hints, nodes.points]))
            onward = onward[:0]
            if time + 1 < len(stages) and len(used):
                chosen = search.pick(np.sqrt(weight[used]), 4 + min(len(used), 4 * self.rounds))
                after, step = search.walk(
                    table, beliefs[chosen], nodes.action[used[chosen], None].astype(int)
                )
                onward = after[step == 1]
            if time + 1 < len(stages):
                visits = search.step_on(nodes, visits, len(stages[time + 1].action))
        others[0] = np.concatenate([others[0], self.pool])  # its rule also serves past the horizon
        self._remake(reached, others)

    def _remake(self, reached: list[Floats], others: list[Floats]) -> None:
        """Beliefs off the policy's path must gain more to earn a node."""
        search, stages = self.search, list[Nodes]()
        gains = search.scale * np.array([1e-9, 1e-3 / (1 + self.rounds) ** 2])
        table = table_of(
            search.blind()._replace(vectors=np.zeros(search.dyn.reward.shape)).take(np.arange(1))
        )
        for ours, theirs in zip(reached[::-1], others[::-1], strict=True):
            later = stages[-1].points[-_INHERITED:] if stages and self.rounds else theirs[:0]
            theirs = np.concatenate([theirs, later])
            points = np.concatenate([ours, theirs])[: self._room]
            least = np.repeat(gains, [len(ours), len(theirs)])[: self._room]
            table = search.stage_before(table, points, least)
            stages.append(nodes_of(table))
        value = search.start_value(stages[-1].vectors)
        if self.rounds == 0 or value >= self.value - 1e-6 * search.scale:
            self.stages: list[Nodes] = stages[::-1]
            self.value: float = value
