"""What the log hardly tried is assumed to go badly."""

from dataclasses import replace

import numpy as np

from predstate.core.arrays import Floats
from predstate.learning.counts import Counts
from predstate.learning.em import converge
from predstate.learning.fit import Fit
from predstate.pomdp.factors import Factor
from predstate.pomdp.model import POMDP

DOUBT = 0.5  # imagined bad steps for each state and action
_PASSES = 15
_DISCOUNT = 0.95
_SWEEPS = 60


def worth(fit: Fit) -> Floats:
    """Roughly what each state is worth to one who can see it, using only what was tried."""
    action, _, ends, _ = fit.data.layout.parts
    by_action = np.eye(len(fit.visits))[action].T
    moves = fit.moves / (by_action @ fit.moves.sum(2))[action, :, None]
    reward = by_action @ (moves * fit.rewards).sum(2)
    onward = np.tensordot(by_action * (1 - ends), moves, 1)
    reward = np.where(fit.visits > 0.5, reward, reward.min())
    value = np.zeros(fit.counts.size)
    for _ in range(_SWEEPS):
        value = (reward + _DISCOUNT * onward @ value).max(0)
    return value


def imagined(fit: Fit, weights: Floats) -> Counts:
    """`weights[action, state]` steps that end in the worst way the action was ever seen to."""
    action, _, ends, _ = fit.data.layout.parts
    seen = fit.counts.move.sum(1)
    paid = (fit.counts.move * fit.rewards).sum(1) / (seen + 1e-300)
    outcome = paid + _DISCOUNT * np.outer(1 - ends, worth(fit))
    outcome[seen < 0.5] = np.inf
    steps = fit.counts.each(np.zeros_like)
    for a, weight in enumerate(weights):
        own = np.where((action == a)[:, None], outcome, np.inf)
        if np.isfinite(own.min()):
            move, target = np.unravel_index(own.argmin(), own.shape)
            steps.move[move, :, target] = weight
    return steps


def doubting(fit: Fit, weights: Floats, passes: int = _PASSES) -> Fit:
    """The fit with imagined bad steps among its data.

    EM then blames real bad steps on those states too, as far as the log allows. That finds the
    danger that the likeliest model hides, such as a worn state that happens to look safe.
    """
    steps = imagined(fit, weights)
    prior = steps if fit.rest is None else steps + fit.rest
    return Fit(converge(fit.counts + steps, fit.data, passes, 0.01, prior=prior), fit.data)


def wary(model: POMDP, visits: Floats) -> POMDP:
    """Where an action has no `visits` to a state, it almost surely earns the worst reward known."""
    move, row = model.move, model.move.row
    untried = 0.99 * np.exp(-3 * visits.ravel()[row])
    untried[untried < 1e-4] = 0
    doubled = Factor.of_entries(
        len(move),
        np.tile(row, 2),
        np.tile(move.column, 2),
        np.concatenate([1 - untried, untried]) * np.tile(move.probability, 2),
        np.concatenate([move.reward, np.full(len(row), move.reward.min())]),
    )
    return replace(model, move=doubled)


def cautious(fit: Fit) -> POMDP:
    """The model to plan in."""
    return wary(doubting(fit, np.full(fit.visits.shape, DOUBT)).model, fit.visits)
