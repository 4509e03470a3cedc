"""Importing this registers each built-in world with Gymnasium, as `predstate/NAME-v0`."""

from functools import cache

import gymnasium

from predstate.domains.registry import NAMES, builtin
from predstate.gym.envs import WorldEnv

_world = cache(builtin)  # environments share a world, which holds no episode's state


def make(name: str, render_mode: str | None = None) -> WorldEnv:
    return WorldEnv(_world(name), render_mode=render_mode)


for _name in NAMES:
    _objective = _world(_name).objective
    gymnasium.register(
        f"predstate/{_name}-v0",
        f"{__name__}:make",  # by name, since `EnvSpec.to_json` refuses a function
        max_episode_steps=None if _objective is None else _objective.steps,
        kwargs={"name": _name},
    )
