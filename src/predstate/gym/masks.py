"""Action masks, in the forms that Gymnasium's `Space.sample(mask=...)` and sb3-contrib take."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from predstate.core.arrays import Bools
from predstate.errors import InputError, require
from predstate.gym.spaces import cell_values

MASK = "action_mask"  # its key in an info, or in a Dict observation


def allowed_by(space: Space[Any], mask: Any) -> Bools:
    """A flag for each combination of a discrete space's cells, the last cell varying fastest."""
    factors = _factors(space, mask)
    if not all(offers := [np.count_nonzero(flags) for flags in factors]):
        if not any(offers):  # as at the end of an episode
            return np.ones(math.prod(map(len, factors)), bool)
        # Gymnasium gives a part with nothing allowed its first value.
        factors = [flags if flags.any() else np.arange(len(flags)) == 0 for flags in factors]
    return functools.reduce(np.logical_and.outer, factors).ravel()


def _factors(space: Space[Any], mask: Any) -> list[Bools]:
    """Flags for each part of the action that the mask restricts on its own."""
    if isinstance(mask, Mapping):
        keys = list(space.keys()) if isinstance(space, spaces.Dict) else []
        require(
            set(mask) <= set(keys),
            f"the action mask has the keys {list(mask)}, but the actions are {space}",
        )
        mask = tuple(mask.get(key) for key in keys)
    if _is_nested(mask):
        if len(parts := _parts(space)) == len(mask):
            return [f for part, own in zip(parts, mask, strict=True) for f in _factors(part, own)]
        mask = np.hstack(mask)
    sizes = _sizes(space)
    if mask is None:
        return [np.ones(math.prod(sizes), bool)]
    flags = np.asarray(mask).ravel()
    if isinstance(space, spaces.MultiBinary) and flags.size == len(sizes):
        return [np.array([cell != 1, cell != 0]) for cell in flags]  # 0, 1, or 2 for either
    if flags.size == math.prod(sizes) and (len(sizes) == 1 or flags.size != sum(sizes)):
        return [flags.astype(bool)]
    if flags.size == sum(sizes):
        return np.split(flags.astype(bool), np.cumsum(sizes)[:-1])
    raise InputError(
        f"the environment's action mask has {flags.size} flags for the {math.prod(sizes)} "
        f"actions of {space}: give one for each"
    )


def _is_nested(mask: Any) -> bool:
    """A tuple of masks, or a list of them that is no rectangular table."""
    if not isinstance(mask, tuple | list) or all(map(np.isscalar, mask)):
        return False
    lengths = {len(part) if isinstance(part, list | np.ndarray) else None for part in mask}
    return isinstance(mask, tuple) or len(lengths) > 1 or None in lengths


def _parts(space: Space[Any]) -> Sequence[Space[Any]]:
    if isinstance(space, spaces.Dict):
        return list(space.values())
    if isinstance(space, spaces.Tuple):
        return space.spaces
    if isinstance(space, spaces.MultiDiscrete):
        return [spaces.MultiDiscrete(n) if np.ndim(n) else spaces.Discrete(n) for n in space.nvec]
    return ()


def _sizes(space: Space[Any]) -> list[int]:
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return [size for part in _parts(space) for size in _sizes(part)]
    return [len(values or ()) for values in cell_values(space)]


class EpisodeMasks:
    """One episode's masks, of which some may be missing.

    A mask that is given only at reset holds for the whole episode. Once the steps give masks, a
    step without one allows everything.
    """

    def __init__(self, space: Space[Any], first: Any) -> None:
        self._space, self._only_at_reset = space, True
        self.allowed = None if first is None else allowed_by(space, first)

    def update(self, mask: Any) -> None:
        self._only_at_reset &= mask is None
        if not self._only_at_reset:
            self.allowed = allowed_by(self._space, mask)
