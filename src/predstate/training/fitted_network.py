"""Fitted iteration with one network, which reads the time left and goes on from epoch to epoch."""

from dataclasses import replace

import numpy as np

from predstate.control.fitted.experience import Experience
from predstate.control.fitted.loop import fitted_iteration
from predstate.control.fitted.network import BATCH, NetworkFit, reading
from predstate.control.fitted.targets import even_atoms
from predstate.control.fitted.transitions import separate
from predstate.core.arrays import Floats
from predstate.core.progress import report
from predstate.policies.features import Features
from predstate.policies.policy import Policy
from predstate.policies.regressors import Network
from predstate.policies.values import Categorical, Stage, ValueRule
from predstate.training.fitted_learner import COARSE_CELLS, Learner
from predstate.training.large import recent

_DISCOUNT = 0.97  # for an undiscounted objective: longer sums are too noisy to regress on
_LEAP = 6
_RATE = 2e-3
_SETTLING_STEPS = 1_000_000  # on a world, the rate falls as the log grows past this
_ROUNDS = 30
_PASSES = 5  # over the steps, in all of those rounds: more would learn their noise
_UPDATES = (30, 1000)  # the fewest and the most in a round
_MATCHING_STEPS = 5000


def has_network(policy: Policy) -> bool:
    rule = policy.rule
    return isinstance(rule, ValueRule) and isinstance(rule.stages[-1].regressor, Network)


def network_rule(learner: Learner, steps: Experience) -> ValueRule:
    job, objective = learner.job, learner.job.objective
    discount = learner.discount(objective.discount if objective.discount < 1 else _DISCOUNT)
    features = replace(learner.features, horizon=objective.horizon)
    if objective.horizon is not None:
        steps = steps.timed(objective.horizon, learner.rng)
    # Exploration tries every action everywhere, so only quantiles need cells on a world.
    explores = job.world is not None and job.settings.task.agent != "quantile"
    cells = learner.options.cells or (1 if explores else COARSE_CELLS)
    data = separate(steps, features, learner.blank.encoder.n_actions, discount, cells, learner.rng)

    start = learner.previous and _carried_over(learner, learner.previous, features)
    if start and isinstance(start.head, Categorical):
        atoms = start.head.atoms  # the outputs must keep their meaning
    else:
        span = (discount ** np.arange(objective.steps)).sum()
        atoms = even_atoms(data, span, learner.atoms)
    updates, rates = _effort(learner, len(data.pair_state))
    network = start and start.regressor
    assert isinstance(network, Network | None)
    fit = NetworkFit(data, network, updates, rates, learner.rng)
    iteration = fitted_iteration(data, learner.target(atoms), fit, start, _LEAP)
    for done in range(1, len(rates) + 1):
        stage = next(iteration)
        if len(rates) > 1:
            report("Fitting values", done / len(rates))
    scale = 1 / (discount ** np.arange(objective.steps)).sum() if objective.long_run else 1.0
    return ValueRule(features, data.coverage, (stage,), np.ones(1), objective.horizon, scale)


def _effort(learner: Learner, pairs: int) -> tuple[int, Floats]:
    """The updates in a round, and each round's learning rate."""
    if learner.previous is not None and learner.large:
        rate = _RATE / (1 + learner.job.log.steps / _SETTLING_STEPS) ** 0.5
        passes, rates = 1.0, np.full(learner.options.rounds or 1, rate)
    else:
        passes = _PASSES / _ROUNDS
        rates = np.geomspace(2 * _RATE, _RATE / 2, learner.options.rounds or _ROUNDS)
    return int(np.clip(passes * pairs / BATCH, *_UPDATES)), rates


def _carried_over(learner: Learner, previous: Policy, features: Features) -> Stage:
    """The last epoch's network, made to read the present features: their model may be a new one."""
    assert isinstance(previous.rule, ValueRule)
    stage, sample = previous.rule.stages[-1], recent(learner.log, _MATCHING_STEPS)
    old = previous.rule.features(previous.replay(sample)[0])
    new = features(learner.blank.replay(sample)[0])
    if np.array_equal(old, new):
        return stage
    assert isinstance(stage.regressor, Network)
    both = np.linalg.lstsq(np.column_stack([new, np.ones(len(new))]), old, rcond=1e-4)[0]
    return replace(stage, regressor=reading(stage.regressor, both[:-1], both[-1]))
