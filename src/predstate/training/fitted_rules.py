"""How the fitted loop is run: a stage for each step left, or one network that is given the time."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from predstate.control.fitted.experience import Experience
from predstate.control.fitted.least_squares import CellFit, LinearFit
from predstate.control.fitted.loop import Fit, fitted_iteration
from predstate.control.fitted.network import BATCH, NetworkFit, reading
from predstate.control.fitted.targets import CategoricalTarget, QuantileTarget, Target, mean_target
from predstate.control.fitted.transitions import Transitions, merged, separate
from predstate.core.arrays import Floats
from predstate.core.episodes import Episodes
from predstate.core.objective import Objective
from predstate.core.progress import report
from predstate.policies.features import Features
from predstate.policies.policy import Policy
from predstate.policies.regressors import Network
from predstate.policies.values import Categorical, Stage, ValueRule
from predstate.training.job import Job
from predstate.training.large import learning_rate

DISTRIBUTIONAL = ("categorical", "quantile")
_ATOMS = 64
_CELLS = 400
_COARSE_CELLS = 32  # where they only record what was tried, and the shape of returns
_MOST_ROUNDS = 1000
_MOST_STAGES = 200

_NETWORK_ROUNDS = 40
_NETWORK_DISCOUNT = 0.97
_LEAP = 6
_UPDATES = (100, 1000)  # in a round: one pass over the steps, within these bounds
_MATCHING_STEPS = 5000


@dataclass(eq=False)
class Learner:
    job: Job
    log: Episodes  # the part of the job's log to learn from
    blank: Policy  # has the trackers, and acts at random
    features: Features
    regressor: Any
    large: bool
    rng: np.random.Generator

    def learn(self, steps: Experience) -> Policy:
        rule = self._network(steps) if self.regressor == "network" else self._stagewise(steps)
        return replace(self.blank, rule=rule)

    def _stagewise(self, steps: Experience) -> ValueRule:
        """Round k values k steps, so the rounds are also the backward induction of a horizon."""
        objective, options = self.job.objective, self.job.settings.fitted
        discount = self._discount(objective.discount)
        needed = min(Objective(None, discount).steps, objective.steps, _MOST_ROUNDS)
        rounds = min(options.rounds or needed, objective.horizon or _MOST_ROUNDS**2)
        group = separate if self.large and self.regressor != "cells" else merged
        cells = options.cells or (_CELLS if group is merged else _COARSE_CELLS)
        data = group(steps, self.features, self.blank.encoder.n_actions, discount, cells, self.rng)

        kept = np.arange(1 if objective.horizon else rounds, rounds + 1)
        if len(kept) > _MOST_STAGES:  # far from the end, one more step changes little
            kept = np.unique(np.geomspace(1, rounds, _MOST_STAGES).round().astype(int))
        stages = []
        iteration = fitted_iteration(data, self._target(), self._fit(data))
        for done, stage in enumerate(islice(iteration, rounds), 1):
            report("Fitting values", done / rounds)
            if done in kept:
                stages.append(stage)
        scale = 1 / (discount ** np.arange(rounds)).sum() if objective.long_run else 1.0
        return ValueRule(
            self.features, data.coverage, tuple(stages), kept, objective.horizon, scale
        )

    def _network(self, steps: Experience) -> ValueRule:
        objective, options = self.job.objective, self.job.settings.fitted
        discount = self._discount(
            objective.discount if objective.discount < 1 else _NETWORK_DISCOUNT
        )
        features = replace(self.features, horizon=objective.horizon)
        if objective.horizon is not None:
            steps = steps.timed(objective.horizon, self._offsets(steps, objective.horizon))
        start = self._warm_start(features)
        explores = self.job.world is not None and self.job.settings.task.agent != "quantile"
        cells = options.cells or (1 if explores else _COARSE_CELLS)
        data = separate(steps, features, self.blank.encoder.n_actions, discount, cells, self.rng)

        if start is not None and self.large:
            rates = np.full(options.rounds or 1, learning_rate(self.job.log.steps))
        else:
            rates = np.geomspace(3e-3, 5e-4, options.rounds or _NETWORK_ROUNDS)
        updates = int(np.clip(len(data.pair_state) // BATCH, *_UPDATES))
        network = start and start.regressor
        assert isinstance(network, Network | None)
        fit = NetworkFit(data, network, updates, rates, self.rng)
        target = self._target(_fixed_atoms(data, start, options.atoms or _ATOMS))
        iteration = fitted_iteration(data, target, fit, start, _LEAP)
        for done in range(1, len(rates) + 1):
            stage = next(iteration)
            report("Fitting values", done / len(rates))
        scale = 1 - discount if objective.long_run else 1.0
        return ValueRule(features, data.coverage, (stage,), np.ones(1), objective.horizon, scale)

    def _discount(self, default: float) -> float:
        given = self.job.settings.fitted.learner_discount
        return float(default if given is None else given)

    def _target(self, atoms: Floats | None = None) -> Target:
        options, agent = self.job.settings.fitted, self.job.settings.task.agent
        count = options.atoms or _ATOMS
        if options.v_min is not None and options.v_max is not None:
            atoms = np.linspace(options.v_min, options.v_max, count)
        targets: dict[str, Target] = {
            "categorical": CategoricalTarget(count, atoms),
            "quantile": QuantileTarget(count),
        }
        return targets.get(agent, mean_target)

    def _fit(self, data: Transitions) -> Fit:
        if self.regressor in ("cells", "linear"):
            return CellFit(data) if self.regressor == "cells" else LinearFit(data)
        from predstate.control.fitted.estimators import EstimatorFit, extra_trees

        estimator = extra_trees() if self.regressor == "trees" else self.regressor
        return EstimatorFit(data, estimator, self.job.settings.task.seed, self.job.workers)

    def _offsets(self, steps: Experience, horizon: int) -> Floats:
        """Episodes cut off short of the horizon would never show its end, so half start later."""
        clock = steps.memory[0][:, 0]
        if clock.max() >= horizon:
            return np.zeros(len(clock))
        episode = np.zeros(len(clock), int)
        episode[steps.source] = (clock[steps.source] == 0).cumsum()
        episode[steps.successor] = episode[steps.source]
        count = episode.max() + 1
        return (self.rng.integers(horizon, size=count) * self.rng.integers(2, size=count))[episode]

    def _warm_start(self, features: Features) -> Stage | None:
        """The last epoch's network, reading the present features, whose model may be another."""
        previous = self.job.previous
        if previous is None or not isinstance(previous.rule, ValueRule):
            return None
        stage = previous.rule.stages[-1]
        if not isinstance(stage.regressor, Network) or len(stage.regressor.weights) == 1:
            return None
        sample = self.log.take(
            slice(-np.searchsorted(self.log.lengths[::-1].cumsum(), _MATCHING_STEPS) - 1, None)
        )
        old, new = (
            previous.rule.features(previous.replay(sample)[0]),
            features(self.blank.replay(sample)[0]),
        )
        if np.array_equal(old, new):
            return stage
        design = np.column_stack([new, np.ones(len(new))])
        both = np.linalg.lstsq(design, old, rcond=1e-4)[0]
        return replace(stage, regressor=reading(stage.regressor, both[:-1], both[-1]))


def _fixed_atoms(data: Transitions, start: Stage | None, count: int) -> Floats:
    """A network's outputs must keep their meaning from round to round."""
    if start is not None and isinstance(start.head, Categorical):
        return start.head.atoms
    return np.linspace(-300, 300, count)
