"""What a pass over a chunk of episodes yields."""

import dataclasses
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, TypeVar

from predstate.core.parallel import Item, Workers


class Statistics:
    """A dataclass whose fields add up across chunks."""

    def __add__(self: Any, other: Any) -> Any:
        names = [field.name for field in dataclasses.fields(self)]
        return type(self)(*(getattr(self, name) + getattr(other, name) for name in names))


Counted = TypeVar("Counted", bound=Statistics)


def total(count: Callable[[Item], Counted], chunks: Iterable[Item], workers: Workers) -> Counted:
    """Count each chunk and add them up in order, wherever the workers are."""
    return reduce(operator.add, workers.stream(count, chunks))
