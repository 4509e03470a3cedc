"""Cross-examination: the likeliest model is not always the one to act on."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from predstate.core.arrays import Floats
from predstate.core.objective import Objective
from predstate.core.parallel import Workers, generator
from predstate.core.returns import Returns
from predstate.policies.policy import Policy
from predstate.pomdp.model import POMDP
from predstate.trust.ensemble import try_in

_STEPS = 40_000


def _worth(models: Sequence[POMDP], objective: Objective, seed: int, policy: Policy) -> Floats:
    trials = try_in(models, policy, objective, _STEPS, generator(seed, "select"))
    return np.array([Returns.of(row).cvar(objective.risk) for row in trials.returns])


def safest(
    models: Sequence[POMDP],
    credits: Sequence[float],
    policies: Sequence[Policy],
    objective: Objective,
    seed: int,
    workers: Workers,
) -> Policy:
    """The policy that falls least short of the best, in the model that suits it worst.

    A shortfall counts in proportion to the model's credit.
    """
    if len(policies) == 1:
        return policies[0]
    worth = np.array(workers.map(partial(_worth, models, objective, seed), policies))
    return policies[int(((worth.max(0) - worth) * credits).max(1).argmin())]
