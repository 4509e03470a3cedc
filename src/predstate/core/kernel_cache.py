"""Numba's disk cache, keyed on the package's source.

Numba keys a function on its own file, but its machine code also holds callees and constants from
other files. After an upgrade that changed only those, the old code would run.
"""

import hashlib
import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache

_PACKAGE = Path(__file__).parents[1]
# Imports point down, so no kernel reaches these layers, and an edit there recompiles nothing.
ABOVE_KERNELS = ("cli", "api", "experiments", "report", "training")


@cache
def _sources() -> frozenset[Path]:
    """Data files too: a kernel may hold a constant that was read from one."""
    found: set[Path] = set()
    for folder, below, names in os.walk(_PACKAGE):
        skipped = ("__pycache__", *(ABOVE_KERNELS if Path(folder) == _PACKAGE else ()))
        below[:] = [name for name in below if name not in skipped]
        found.update(Path(folder, name) for name in names if not name.startswith("."))
    return frozenset(found)


@cache
def _key() -> str:
    digest = hashlib.sha256()
    for path in sorted(_sources()):
        digest.update(path.relative_to(_PACKAGE).as_posix().encode())
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


class _SourceCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # The key is in the name as well as the stamp. Numba writes an index before its code, so
        # under a reused name a second process could load the old code through the new index.
        name = f"{self._impl.filename_base}.{_key()}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, _key())

    def save_overload(self, sig: Any, data: Any) -> None:
        # Numba has a cache folder for each source folder, so all that is in this one is ours.
        for path in Path(self.cache_path).glob("*.nb[ic]"):
            if _key() not in path.name:
                with suppress(OSError):  # another process was first
                    path.unlink()
        super().save_overload(sig, data)


def cache_for(function: Callable[..., Any]) -> FunctionCache | NullCache:
    """No cache for a function that the key does not cover."""
    if Path(inspect.getfile(function)) in _sources():
        with suppress(RuntimeError):  # no folder is writable, not even the user's
            return _SourceCache(function)
    return NullCache()
