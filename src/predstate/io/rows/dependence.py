"""How well small codes predict each other, judged by count tables that leave each row out."""

from collections.abc import Sequence

import numpy as np

from predstate.core.arrays import Floats, Ints

_RADIX, _SLOTS = 131, 65_521  # codes are below the radix; combinations beyond the slots collide
_PRIOR = 4.0  # the weight, in rows, of the table with one parent fewer

_Table = tuple[Floats, Ints]  # each row's chance of its target, and its parents' combination


def _others(keys: Ints) -> Ints:
    return np.bincount(keys)[keys] - 1


def _with_parent(table: _Table, parent: Ints, target: Ints) -> _Table:
    keys = (table[1] * _RADIX + parent) % _SLOTS
    hits = _others((keys * _RADIX + target) % _SLOTS)
    return (hits + _PRIOR * table[0]) / (_others(keys) + _PRIOR), keys


def log_chances(target: Ints, given: Sequence[Ints], optional: Sequence[Ints] = ()) -> Floats:
    """Each row's leave-one-out log chance, from the `given` parents and the best of the others."""
    table = (_others(target) + 0.5) / len(target), np.zeros_like(target)
    for parent in given:
        table = _with_parent(table, parent, target)
    best, optional = np.log(table[0]), list(optional)
    while optional:
        tables = [_with_parent(table, parent, target) for parent in optional]
        scores = [np.log(chances) for chances, _ in tables]
        chosen = int(np.argmax([score.sum() for score in scores]))
        table, best = tables[chosen], max(best, scores[chosen], key=np.sum)
        del optional[chosen]
    return best


def information(target: Ints, source: Ints, given: Sequence[Ints]) -> Floats:
    """For each row, the nats that `source` adds about `target`."""
    return log_chances(target, [*given, source]) - log_chances(target, given)


def clearly_above(nats: Floats, level: float = 0.0) -> bool:
    """Whether the mean is above `level` beyond reasonable doubt."""
    return bool(nats.sum() > level * len(nats) + 3 * nats.std() * len(nats) ** 0.5 + 4)
