"""The tables T, O and R as a `.POMDP` file gives them: entries with wildcards, the last winning."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from predstate.core.arrays import Floats, Ints, ranges
from predstate.errors import require

ALL = -1  # the wildcard
MAX_CELLS = 20_000_000  # of one table, not counting zeros


def require_room(cells: float, name: str) -> None:
    require(
        cells <= MAX_CELLS,
        f"{name} needs {cells:,.0f} cells that are not zero, and the limit is {MAX_CELLS:,}. "
        "Make the model smaller or sparser",
    )


class Table:
    """Nothing is expanded until it is asked for, so `R: * : * : * : * 1` is one entry."""

    def __init__(self, name: str, *shape: int) -> None:
        self.name, self.shape = name, shape
        self._cells, self._values, self._places = array("i"), array("d"), array("i")

    def add(self, cell: Sequence[int], value: float, place: int) -> None:
        """`place` says where the entry came from, for messages."""
        self._cells.extend(cell)
        self._values.append(value)
        self._places.append(place)

    def add_many(self, cell: Sequence[Any], values: Floats, places: Any) -> None:
        """Each part of `cell`, and `places`, is one number or an array like `values`."""
        require_room(len(self._values) + len(values), self.name)
        *parts, places, _ = np.broadcast_arrays(*cell, places, values)
        self._cells.frombytes(np.column_stack(parts).astype(np.int32).tobytes())
        self._values.frombytes(values.astype(np.float64).tobytes())
        self._places.frombytes(places.astype(np.int32).tobytes())

    @property
    def cells(self) -> Ints:
        """(entries, dimensions)."""
        return np.frombuffer(self._cells, np.int32).reshape(-1, len(self.shape))

    def _keys(self, cells: Ints) -> Ints:
        return np.ravel_multi_index(tuple(cells.T + 1), [size + 1 for size in self.shape])

    def _latest(self, cells: Ints) -> Ints:
        """The last entry that covers each cell, or -1."""
        latest, given = np.full(len(cells), -1), self.cells
        keys, from_end = np.unique(self._keys(given)[::-1], return_index=True)
        bits = 1 << np.arange(len(self.shape))
        for pattern in np.unique((given == ALL) @ bits):
            wanted = self._keys(np.where(pattern & bits, np.int32(ALL), cells))
            at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            latest = np.maximum(
                latest, np.where(keys[at] == wanted, len(given) - 1 - from_end[at], -1)
            )
        return latest

    def values(self, cells: Ints) -> Floats:
        return np.append(self._values, 0.0)[self._latest(cells)]

    def place(self, row: Ints) -> int | None:
        """Where the last entry for a row (a cell without its last part) came from."""
        given = self.cells[:, :-1]
        covering = np.flatnonzero(((given == row) | (given == ALL)).all(1))
        return self._places[covering[-1]] if len(covering) else None

    def filled(self, rows: Ints) -> tuple[Ints, Ints, Floats]:
        """The cells of these rows that are not zero: (index into rows, column, value), sorted."""
        given, width = self.cells[np.frombuffer(self._values) != 0], self.shape[-1]
        given = given[np.unique(self._keys(given), return_index=True)[1]]
        given_rows = self._keys(np.column_stack([given[:, :-1], np.full(len(given), ALL)]))
        bits = 1 << np.arange(len(self.shape) - 1)
        found, total = [np.zeros(0, np.int64)], 0
        for pattern in np.unique((given[:, :-1] == ALL) @ bits):
            masked = np.where(pattern & bits, ALL, rows)
            wanted = self._keys(np.column_stack([masked, np.full(len(rows), ALL)]))
            low, high = (np.searchsorted(given_rows, wanted, side) for side in ("left", "right"))
            require_room(total + (high - low).sum(), self.name)
            column = given[ranges(low, high - low), -1]
            first = np.repeat(np.arange(len(rows)), high - low) * width + column.clip(0)
            lengths = np.where(column == ALL, width, 1)
            total += lengths.sum()
            require_room(total, self.name)
            found.append(ranges(first, lengths))
        flat = np.sort(np.concatenate(found))
        row, column = np.divmod(flat[np.diff(flat, prepend=-1) > 0], width)
        value = self.values(np.column_stack([rows[row], column]))
        return row[value != 0], column[value != 0], value[value != 0]
