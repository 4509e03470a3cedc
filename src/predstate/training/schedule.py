"""How many episodes each epoch of online training samples, and how it explores."""

import math
from typing import NamedTuple

from predstate.options.settings import Settings

PILOT = 100  # episodes that show how long episodes are, and whether the problem is large
_ROUND_ENDS = (0.3, 0.6, 1.0)  # the share of the budget sampled by the end of each default round
_ROUND_EPSILON = 0.5
_EPOCHS, _EPOCH_EPSILON, _FIRST_EPOCH_SHARE = 10, 0.3, 0.25
_PLANNING_STEPS, _FITTED_STEPS = 100_000, 500_000  # the default budgets
_FEWEST_EPISODES, _MOST_EPISODES = 200, 20_000


class Epoch(NamedTuple):
    episodes: int
    epsilon: float | None  # None explores where the near-best models disagree


def plans(settings: Settings) -> bool:
    """Whether a small problem is solved by planning in models that are fitted by likelihood."""
    return settings.task.agent in ("auto", "plan") and settings.task.model in ("auto", "refined")


def default_budget(settings: Settings, mean_length: float) -> int:
    steps = _PLANNING_STEPS if plans(settings) else _FITTED_STEPS
    return min(max(round(steps / mean_length), _FEWEST_EPISODES), _MOST_EPISODES)


def growing_rounds(settings: Settings, budget: int, done: int, sampled: int) -> Epoch | None:
    """The default: the next round, after `done` rounds of `sampled` episodes in all."""
    task = settings.task
    nothing_to_learn = task.model == "exact" and task.agent in ("auto", "plan")
    ends = (1.0,) if nothing_to_learn else _ROUND_ENDS
    if done >= len(ends):
        return None
    episodes = math.ceil(ends[done] * _for_training(settings, budget, len(ends))) - sampled
    return Epoch(max(episodes, 1), None if plans(settings) else _ROUND_EPSILON)


def equal_epochs(settings: Settings, budget: int, done: int, sampled: int) -> Epoch | None:
    """Zhou (2020), Chapter 7. Sizes that are not given share out the budget."""
    options = settings.online
    epochs = options.epochs or _EPOCHS
    epsilon = _EPOCH_EPSILON if options.epsilon is None else options.epsilon
    training = _for_training(settings, budget, epochs)
    if done == 0:
        share = 1 if epochs == 1 else _FIRST_EPOCH_SHARE
        return Epoch(options.initial_episodes or max(math.ceil(share * training), 1), epsilon)
    until_spent = options.epoch_episodes and settings.task.episodes and not options.epochs
    if done >= epochs and not until_spent:
        return None
    return Epoch(options.epoch_episodes or max((training - sampled) // (epochs - done), 1), epsilon)


def _for_training(settings: Settings, budget: int, epochs: int) -> int:
    return budget - epochs * (settings.online.evaluation or 0)
