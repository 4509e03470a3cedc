"""Planning with no horizon: policy iteration on a finite controller that grows."""

import numpy as np

from predstate.control.search import Nodes, Search, fixed_point
from predstate.core.arrays import Floats, normalised

P = dict(
    keep=3,
    grow=1.0,
    base=24,
    depth=30,
    walkers=4,
    gain=1e-3,
    tol=0.01,
    steps=60,
    vsteps=20,
    vtol=1e-2,
)


class Stationary:
    def __init__(self, search: Search) -> None:
        self.search = search
        action = np.arange(search.actions, dtype=np.int32)
        links = np.repeat(action[:, None], search.dyn.width, 1)
        self.discount = search.dyn.discount
        self.scale = max(np.abs(search.dyn.reward).max(), 1e-9)
        self.progress = self.scale * 0.1
        points = search.starts(len(action))
        self.nodes = self._evaluated(Nodes(action, links, search.dyn.reward, points))
        self.visits = np.zeros(points.shape)
        self.idle = np.zeros(len(action))
        self.value, self.best, self.bound = -np.inf, self.nodes, -np.inf
        self.rounds = 0
        self.breadth = P["base"]
        self._record()

    def _evaluated(self, nodes: Nodes) -> Nodes:
        def step(vectors: Floats) -> Floats:
            return self.search.step_back(nodes.action, nodes.links, vectors)

        tolerance = P["tol"] * self.progress * np.sqrt(nodes.vectors.size)
        return nodes._replace(vectors=fixed_point(step, nodes.vectors, tolerance, P["steps"]))

    def _record(self) -> None:
        nodes, search = self.nodes, self.search
        value = self.now = search.start_value(nodes.vectors)
        if value > self.value:
            self.value, self.best = value, nodes

    def _visit(self) -> None:
        search, nodes = self.search, self.nodes
        start = (1 - self.discount) * search.start_visits(nodes.vectors)

        def step(visits: Floats) -> Floats:
            return start + self.discount * search.step_on(
                nodes.action, nodes.links, visits, len(visits)
            )

        visits = self.visits
        for _ in range(P["vsteps"]):
            visits = step(visits)
        self.visits = visits

    def improve(self) -> None:
        search = self.search
        self.rounds += 1
        self._visit()
        nodes, weight = self.nodes, self.visits.sum(1)
        used = weight > 1e-7 * weight.sum()
        nodes = nodes._replace(
            points=np.where(used[:, None], normalised(self.visits), nodes.points)
        )
        self.idle = np.where(used, 0, self.idle + 1)
        order = np.argsort(-weight, kind="stable")
        order = order[self.idle[order] <= P["keep"]]
        nodes, weight, idle, visits = (
            nodes.take(order),
            weight[order],
            self.idle[order],
            self.visits[order],
        )
        count = int(self.breadth + P["grow"] * used.sum())
        chosen = search.pick(weight, count)
        edges = search.successors(nodes.points[chosen], nodes.action[chosen])
        walkers = max(P["walkers"], count // P["depth"])
        origins = np.concatenate(
            [search.starts(walkers // 2), nodes.points[search.pick(weight, walkers - walkers // 2)]]
        )
        path = search.walk(origins, P["depth"], lambda time: nodes)
        points = np.concatenate(
            [path[::-1].reshape(-1, search.size), edges, search.starts(len(search.model.starts))]
        )
        least = max(P["gain"] * self.progress, 1e-9 * self.scale)
        more, _ = search.back_up(points, np.full(len(points), least), nodes.vectors, True)
        nodes = nodes.joined(more)
        better, owner = search.back_up(
            nodes.points, np.full(len(nodes.action), least), nodes.vectors
        )
        self.visits = np.zeros(better.vectors.shape)
        np.add.at(self.visits, owner[: len(visits)], visits)
        self.idle = np.zeros(len(better.action))
        np.maximum.at(self.idle, owner[: len(visits)], idle)
        self.nodes = self._evaluated(better._replace(links=owner[better.links]))
        before = self.now
        self._record()
        self.progress = max(0.5 * self.progress, 1e-7 * self.scale) * 0.7 + 0.3 * abs(
            self.now - before
        ) * (1 - self.discount)
        self.used = used.sum()
