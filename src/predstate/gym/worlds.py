"""A Gymnasium environment as one of our worlds."""

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from predstate.core.arrays import Bools, Ints
from predstate.core.objective import MAX_HORIZON, Objective
from predstate.core.rollout import Environment, Outcome, Reset
from predstate.errors import InputError, require
from predstate.gym.spaces import Spaces
from predstate.policies.given import action_code

Env = gymnasium.Env[Any, Any]


class GymWorld(Environment):
    """From an ID (`gym:ID`, `gym:module:ID`), a function that makes one, or one to copy.

    Steps a list of plain environments, since a vector environment's autoreset invents a step.
    """

    batch = 128  # making an environment costs as much as a hundred steps

    def __init__(self, source: str | Env | Callable[[], Env]) -> None:
        self._make: Callable[[], Env]
        if isinstance(source, str):
            self._make = partial(_registered, source.removeprefix("gym:"))
        elif isinstance(source, gymnasium.Env):
            self._make = partial(copy.deepcopy, source)
        else:
            self._make = source
        env = self._make()
        require(
            isinstance(env, gymnasium.Env),
            f"{type(env).__name__} is not a single Gymnasium environment: give one, or its ID",
        )
        self._spaces = Spaces(env.observation_space, env.action_space)
        self._has_mask_method = env.has_wrapper_attr("action_masks")
        self._pools = {threading.get_ident(): [env]}  # threads must not step each other's
        self.schema = self._spaces.schema
        limit = _step_limit(env)
        self.objective = Objective(limit) if limit and limit <= MAX_HORIZON else None

    def action(self, label: str) -> Any:
        """What the environment's `step` takes for one of our action labels."""
        return self._spaces.actions[action_code(self.schema, label)]

    def reset(self, episodes: int, rng: np.random.Generator) -> Reset:
        pool = self._pools.setdefault(threading.get_ident(), [])
        pool += [self._make() for _ in range(episodes - len(pool))]
        require(
            len({id(env.unwrapped) for env in pool}) == len(pool),
            "the function returned the same environment twice: make a new one on each call",
        )
        envs = np.fromiter(pool, object, episodes)
        seeds = rng.integers(2**31, size=episodes).tolist()
        results = [env.reset(seed=seed) for env, seed in zip(envs, seeds, strict=True)]
        seen, infos = zip(*results, strict=True)
        no_context = np.empty((episodes, 0), np.float32)
        return Reset(
            envs, self._spaces.rows(seen, episodes), no_context, self._allowed(envs, seen, infos)
        )

    def step(self, hidden: NDArray[Any], action: Ints, rng: np.random.Generator) -> Outcome:
        actions = self._spaces.actions
        results = [env.step(actions[a]) for env, a in zip(hidden, action.tolist(), strict=True)]
        seen, rewards, terminated, truncated, infos = zip(*results, strict=True)
        reward = np.array(rewards, float).reshape(len(hidden))
        require(np.isfinite(reward).all(), "the environment gave a reward that is not a number")
        return Outcome(
            hidden,
            self._spaces.rows(seen, len(hidden)),
            reward,
            np.array(terminated, bool),
            np.array(truncated, bool),
            self._allowed(hidden, seen, infos),
        )

    def _allowed(
        self, envs: NDArray[Any], seen: Sequence[Any], infos: Sequence[Mapping[str, Any]]
    ) -> Bools | None:
        """Masks come in the info, in a Dict observation, or from an `action_masks` method."""
        if self._has_mask_method:
            masks = [env.get_wrapper_attr("action_masks")() for env in envs]
        else:
            in_observation = isinstance(seen[0], dict) and "action_mask" in seen[0]
            masks = [holder.get("action_mask") for holder in (seen if in_observation else infos)]
        if all(mask is None for mask in masks):
            return None
        return np.array([self._spaces.allowed(mask) for mask in masks])


def _registered(name: str) -> Env:
    try:
        return gymnasium.make(name, disable_env_checker=True)
    except (gymnasium.error.Error, ImportError, ValueError, TypeError) as error:
        raise InputError(
            f"gym:{name}: {str(error).rstrip('.')}. Write gym:ID, or gym:module:ID to import "
            "the module that registers it"
        ) from error


def _step_limit(env: Env) -> int | None:
    if env.spec is not None:
        return env.spec.max_episode_steps
    # A TimeLimit around an unregistered environment has no spec to put its limit in.
    limited = env.has_wrapper_attr("_max_episode_steps")
    return env.get_wrapper_attr("_max_episode_steps") if limited else None
