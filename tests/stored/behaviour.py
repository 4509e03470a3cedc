from pathlib import Path

import numpy as np

from predstate.core.rollout import rollout
from predstate.policies.policy import Policy
from predstate.policies.simple import random_policy

FILES = sorted(Path(__file__).parent.glob("v*/*.npz"))


def behaviour(thing):
    """Numbers that depend on what a model or a policy does, along one fixed episode."""
    encoder, numbers = thing.encoder, []
    rows, context = encoder.observations.rows, encoder.contexts.rows[:1]
    is_policy = isinstance(thing, Policy)
    state = thing.start(rows[:1], context) if is_policy else thing.start(np.zeros(1, np.int32))
    for time in range(6):
        action = np.array([max(2 - time, 0, time - 4) % encoder.n_actions], np.int32)
        step = encoder.step(action, rows[[(time // 2 - 1) % len(rows)]], np.array([-1.0]))
        if is_policy:
            numbers += [*thing.probabilities(state)[0], *(part.sum() for part in state)]
            values = thing.rule.values(state)
            numbers += [] if values is None else list(values[0])
            state = thing.advance(state, step)
        else:
            numbers += [
                *thing.outcomes(state, action).ravel()[:4],
                *thing.expected_rewards(state)[0],
            ]
            state = thing.update(state, step)
    return [float(number) for number in numbers]


def use(thing):
    behaviour(thing)
    if not isinstance(thing, Policy):
        world = thing.environment()
        rollout(world, random_policy(world.schema), 2, 3, np.random.default_rng(0))
