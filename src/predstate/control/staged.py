"""Planning for a horizon: a stage of nodes for each step, rebuilt from the last step back."""

import numpy as np

from predstate.control.search import Nodes, Search
from predstate.core.arrays import Floats


class Staged:
    def __init__(self, search: Search, horizon: int, pool: Floats) -> None:
        self.search, self.pool = search, pool
        self.least = 1e-9 * np.abs(search.dyn.reward).max()
        self._rebuild([search.model.starts] + [pool[:0]] * (horizon - 1))

    def _rebuild(self, points: list[Floats]) -> None:
        search, stages = self.search, []
        following = np.zeros((1, search.size))
        for own in reversed(points):
            own = np.concatenate([own, self.pool])
            stages.append(search.back_up(own, np.full(len(own), self.least), following)[0])
            following = stages[-1].vectors
        self.stages: list[Nodes] = stages[::-1]
        self.value = search.start_value(following)

    def improve(self) -> None:
        search, stages = self.search, self.stages
        path = search.walk(search.starts(4), len(stages), stages.__getitem__)
        visits, edges, points = search.start_visits(stages[0].vectors), search.model.starts, []
        for time, nodes in enumerate(stages):
            weight = visits.sum(1)
            used = np.argsort(-weight)[: np.count_nonzero(weight > 1e-9)]
            beliefs = visits[used] / weight[used, None]
            points.append(np.concatenate([beliefs, edges, path[time]]))
            if time + 1 < len(stages) and len(used):
                chosen = search.pick(weight[used], 8 + len(used))
                edges = search.successors(beliefs[chosen], nodes.action[used[chosen]])
                visits = search.step_on(
                    nodes.action, nodes.links, visits, len(stages[time + 1].action)
                )
        self._rebuild(points)
