"""Any world or model as a Gymnasium environment."""

from typing import Any

from predstate.api.sources import open_world
from predstate.gym.envs import WorldEnv


def gym_env(world: Any, steps: int | None = None) -> WorldEnv:
    """A Gymnasium environment from a built-in's name, a `.POMDP` file, or a model.

    Episodes are cut off after `steps` steps: by default, as many as the world's objective needs.
    """
    opened = open_world(world)
    if steps is None and opened.objective is not None:
        steps = opened.objective.steps
    return WorldEnv(opened, steps)
