"""Array aliases, and the few index manipulations that flat arrays with offsets need."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import DTypeLike, NDArray

from predstate.core.kernel_cache import cache_for
from predstate.errors import require

Floats = NDArray[Any]
Ints = NDArray[Any]
Bools = NDArray[Any]

# Reordered sums let loops vectorise; NaN and infinity keep their meaning.
FASTMATH = {"reassoc", "contract", "nsz", "arcp"}

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _FirstRun(event.Listener):
    """Says why the first run waits. Loading a kernel from the cache raises no event."""

    told = False

    def on_start(self, compiling: Any) -> None:
        # The event is the whole process's, so it also comes for the user's own functions.
        module = str(getattr(compiling.data["dispatcher"], "__module__", ""))
        if module.startswith("predstate.") and not self.told:
            self.told = True
            logging.getLogger("predstate").warning("Compiling kernels. Later runs reuse them.")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _FirstRun())


def kernel(function: _Function) -> _Function:
    """Compile a loop over plain arrays: cached on disk, and free to run on any thread."""
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy", fastmath=FASTMATH)
    compiled._cache = cache_for(function)  # `cache=True` would put Numba's own here
    return cast(_Function, compiled)


def checked(name: str, values: Any, dtype: DTypeLike, *shape: int | None) -> NDArray[Any]:
    """`values` as a contiguous array of this type and shape, where None is any length."""
    array = np.require(values, dtype, ["C", "W"])
    fits = array.ndim == len(shape) and all(
        want in (None, got) for want, got in zip(shape, array.shape, strict=True)
    )
    require(fits, f"{name} has shape {array.shape}, but needs {shape}")
    return array


def indices(name: str, values: Any, limit: int, *shape: int | None) -> Ints:
    """Like `checked`, for indices below `limit`: kernels do not check bounds."""
    array = checked(name, values, np.int32, *shape)
    inside = array.size == 0 or (array.min() >= 0 and array.max() < limit)
    require(inside, f"{name} has an index outside 0 to {limit - 1}")
    return array


def offsets_of(lengths: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def owners(offsets: Ints) -> Ints:
    """The group that each flat position belongs to."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The ranges `start .. start + length`, joined."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def group_sums(values: Floats, offsets: Ints) -> Floats:
    return np.bincount(owners(offsets), values, len(offsets) - 1)


def normalised(weights: Floats) -> Floats:
    """Rows scaled to sum to 1. A row of zeros becomes uniform."""
    total = weights.sum(-1, keepdims=True)
    return np.where(total > 0, weights / np.where(total > 0, total, 1), 1 / weights.shape[-1])


def draw(probabilities: Floats, rng: np.random.Generator) -> Ints:
    """One index from each row."""
    cumulative = probabilities.cumsum(1)
    level = rng.random((len(probabilities), 1)) * cumulative[:, -1:]
    return (cumulative <= level).sum(1, dtype=np.int32)
