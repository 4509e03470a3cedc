"""Did the logger see more than the log holds? Two signs of it; no log can rule it out."""

from dataclasses import fields, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, xlogy

from predstate.core.arrays import Floats, Ints, normalised
from predstate.core.episodes import Episodes
from predstate.learning.counts import Counts
from predstate.learning.data import Data, Layout
from predstate.learning.em import converge, expect
from predstate.pomdp.model import POMDP

_PASSES = 50
_CLEAR = 30.0  # nats: more than luck, or a fit that has not quite converged, accounts for
_LEAST_SEEN = 0.002  # nats a step that the state must tell of the action, beyond the history


class _Peeking(Layout):
    """All moves compete as one action's, so the hidden state itself emits the action."""

    @cached_property
    def parts(self) -> tuple[Ints, ...]:
        action, *others = super().parts
        return np.zeros_like(action), *others


def state_explains_choices(counts: Counts, data: Data, chances: Floats) -> bool:
    """Whether a logger that reads the hidden state fits the log as well as one with habits.

    `chances` are the fitted habits' for the actions in `data`. Real habits follow the observations
    themselves, noise and all, so the hidden state explains them far worse.
    """
    layout, habits = data.layout, float(np.log(chances).sum())
    honest = expect(counts, data)
    taken = honest.visits(layout).sum(1)
    pattern = habits - xlogy(taken, taken / taken.sum()).sum()
    if pattern < _CLEAR:
        return False  # choices that look random are explained equally by anything
    peeking = _Peeking(*(getattr(layout, field.name) for field in fields(layout)))
    joint = converge(counts, replace(data, layout=peeking), _PASSES, 0.01)
    explained = joint.log_likelihood - converge(honest, data, 3).log_likelihood
    visits = joint.visits(layout).T
    seen = xlogy(visits, normalised(visits)).sum() - max(habits, explained)
    as_good = habits - explained < min(_CLEAR, pattern / 20)
    return bool(as_good and seen > max(_CLEAR, _LEAST_SEEN * data.steps))


def chances_foretell_events(model: POMDP, log: Episodes, chances: Floats) -> bool:
    """Whether the logged probabilities know what follows an action better than the model does.

    A score test of what the fitted habits (`chances`) and the state leave of the probabilities,
    against the model's errors. An honest logger's are a function of the history alone.
    """
    if log.probability is None:
        return False
    state, steps = model.follow(log, keep=True).before, model.encoder.encode(log).steps
    event = steps.observation * model.operators.reward_codes + steps.reward_code * model.see_rewards
    usable = (steps.observation >= 0) & ~np.isnan(log.probability)
    statistic = freedom = 0.0
    for action in np.unique(steps.action[usable]):
        rows = np.flatnonzero(usable & (steps.action == action))
        known, stated = np.column_stack([state[rows], chances[rows]]), log.probability[rows]
        extra = stated - known @ np.linalg.lstsq(known, stated)[0]
        if extra.std() < 1e-6:
            continue
        # Linear in the state, so each state's own prediction serves every step.
        by_state = model.outcomes(np.eye(model.rank), np.full(model.rank, action, np.int32))
        by_state = by_state.sum(3).reshape(model.rank, -1)
        counts = np.bincount(event[rows], minlength=by_state.shape[1])
        common = np.argsort(-counts, kind="stable")[: min(16, np.count_nonzero(counts >= 20))]
        errors = (event[rows, None] == common) - state[rows] @ by_state[:, common]
        scores = extra[:, None] * errors
        # Regressing ones on the scores gives the statistic with their own covariance.
        weights, _, rank, _ = np.linalg.lstsq(scores, np.ones(len(rows)), rcond=0.01)
        statistic, freedom = statistic + scores.sum(0) @ weights, freedom + rank
    large = statistic - freedom > 0.0005 * log.steps
    return bool(freedom and large and chdtrc(freedom, statistic) < 1e-6)
