"""Functions that make single environments, from whatever the user gave."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
from gymnasium.vector import SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

from predstate.errors import InputError, require

Env = gymnasium.Env[Any, Any]
Vector = VectorEnv[Any, Any, Any]
Maker = Callable[[], Any]

_ONLY_REPORTING = (DictInfoToList, RecordEpisodeStatistics)
_VECTOR_OPTIONS = ("num_envs", "vectorization_mode")


def makers_of(source: Any) -> list[Maker]:
    """One maker, or one for each sub-environment of a vector. An instance is only ever copied."""
    if isinstance(source, str):
        return [partial(_registered, source.removeprefix("gym:"))]
    if isinstance(source, gymnasium.Env):
        return [partial(_copied, source)]
    if isinstance(source, VectorEnv):
        makers = sub_makers(source)
        # The instances may have been changed since they were made, as by `set_attr`.
        if isinstance(vector := source.unwrapped, SyncVectorEnv):
            return [partial(_copied, env) for env in vector.envs]
        return makers
    require(
        callable(source),
        f"{type(source).__name__} is not a Gymnasium environment: give one, or its ID",
    )
    return [source]


def sub_makers(vector: Vector) -> list[Maker]:
    """Makers of a vector's sub-environments that outlast the vector."""
    while isinstance(vector, VectorWrapper):
        require(
            isinstance(vector, _ONLY_REPORTING),
            f"the vector wrapper {type(vector).__name__} cannot be applied to single environments: "
            "wrap each of them instead, as make_vec(wrappers=[...]) does, or give env.unwrapped",
        )
        vector = vector.env
    if hasattr(vector, "env_fns"):
        return list(vector.env_fns)
    if (spec := vector.spec) is None or spec.entry_point is None:
        raise InputError(
            f"{type(vector).__name__} has no single environments inside it, and no registered "
            "one: give a function that makes a single environment"
        )
    options = {key: value for key, value in spec.kwargs.items() if key not in _VECTOR_OPTIONS}
    return [partial(gymnasium.make, replace(spec, kwargs={}), disable_env_checker=True, **options)]


def _registered(name: str) -> Env:
    try:
        return gymnasium.make(name, disable_env_checker=True)
    except (gymnasium.error.Error, ImportError, ValueError, TypeError) as error:
        raise InputError(
            f"gym:{name}: {str(error).rstrip('.')}. Write gym:ID, or gym:module:ID to import "
            "the module that registers it"
        ) from error


def _copied(env: Env) -> Env:
    problem = "the environment cannot be copied: give its ID, or a function that makes one"
    try:
        made = copy.deepcopy(env)
    except TypeError as error:  # such as a lock or an open file
        raise InputError(f"{problem} ({error})") from error
    require(made.unwrapped is not env.unwrapped, problem)
    return made
