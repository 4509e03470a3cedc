"""Importing this registers each built-in world with Gymnasium, as `predstate/NAME-v0`."""

from functools import partial

import gymnasium

from predstate.domains.registry import NAMES, builtin
from predstate.gym.envs import WorldEnv


def _register(name: str) -> None:
    world = builtin(name)
    limit = None if world.objective is None else world.objective.steps
    gymnasium.register(f"predstate/{name}-v0", partial(WorldEnv, world), max_episode_steps=limit)


for _name in NAMES:
    _register(_name)
