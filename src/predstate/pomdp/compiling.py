"""What large kernels need to compile quickly, and once."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba.extending import register_jitable

from predstate.core.arrays import FASTMATH

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Indices of mixed widths would each compile another copy of a callee, and a signed one is tested
# for wrapping round at every use.
signed: Callable[[Any], Any] = np.int64
unsigned: Callable[[Any], Any] = np.uint64


def inner(function: _Function) -> _Function:
    """A part of a kernel that makes no arrays: it needs no wrapper, and counts no references."""
    options = {"error_model": "numpy", "fastmath": FASTMATH, "_nrt": False}
    return register_jitable(**options)(function)
