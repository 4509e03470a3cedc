"""The point-based planner."""

import numpy as np

from predstate.control.dynamics import Meter
from predstate.control.search import Search
from predstate.control.staged import Staged
from predstate.control.stationary import Stationary
from predstate.core.arrays import offsets_of
from predstate.core.objective import Objective
from predstate.core.parallel import generator
from predstate.policies.policy import Policy
from predstate.policies.vectors import Vectors, vector_policy
from predstate.pomdp.model import POMDP


def plan(model: POMDP, objective: Objective, seed: int = 0, effort: float = 1.0) -> Policy:
    meter, rng, horizon = Meter(), generator(seed, "plan"), objective.horizon
    discount = min(objective.discount, 1 - 1 / (1 + horizon) if horizon else 0.999)
    head = Stationary(Search(model, discount, rng, meter))
    while meter.work < effort * (5e7 if horizon else 1.5e8) or head.rounds < 4:
        head.improve()
    stages = [head.best]
    if horizon:
        discount = objective.discount
        tail = Staged(Search(model, discount, rng, meter), min(horizon, 300), head.best.points[:40])
        tail.improve()
        while meter.work < effort * 1.5e8:
            tail.improve()
        stages = tail.stages
    action, vectors = (np.concatenate([stage[i] for stage in stages]) for i in (0, 2))
    offsets = offsets_of(np.array([len(stage.action) for stage in stages]))
    return vector_policy(
        Vectors(model, vectors, action, offsets, horizon or 0, discount), objective
    )
