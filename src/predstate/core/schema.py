"""What raw values mean. A raw row is float32, a cell for each column, and NaN is "not observed"."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from predstate.core.arrays import Floats, Ints
from predstate.core.stored import Stored
from predstate.errors import require

UNSEEN = -1  # the cell, or code, of a label that a schema does not hold


def _spellings(value: Any) -> tuple[str, ...]:
    """How a value may have been written in the log. Text keeps its own spelling."""
    text = str(value)
    if isinstance(value, bool | np.bool_):
        return text, text.lower(), text.upper(), str(int(value))
    if isinstance(value, int | float | np.number) and float(value).is_integer():
        return text, str(int(value)), str(float(value))
    return text, text.strip()


@dataclass(frozen=True)
class Column(Stored, kind="column"):
    """Cells index `labels`. Without labels they are numbers, or integers made of `bits` flags."""

    name: str
    labels: tuple[str, ...] | None = None
    bits: int = 0

    def __post_init__(self) -> None:
        require(all(isinstance(x, str) for x in self.labels or ()), "labels must be text")
        require(self.bits in range(25), "a column holds at most 24 flags")

    @cached_property
    def _cells(self) -> dict[str, int]:
        return {label: cell for cell, label in enumerate(self.labels or ())}

    def parse(self, value: Any) -> float:
        """The cell for a user's value."""
        if isinstance(value, str) and value in self._cells:
            return self._cells[value]
        if value is None or value == "" or value != value:
            return math.nan
        if self.labels is not None:
            return next((self._cells[s] for s in _spellings(value) if s in self._cells), UNSEEN)
        try:
            return float(value)
        except ValueError:
            return math.nan

    def text(self, cell: float) -> str:
        if math.isnan(cell):
            return ""
        if self.labels is None:
            return str(int(cell)) if self.bits else f"{cell:.7g}"
        return self.labels[int(cell)] if cell >= 0 else "?"

    def recode(self, cells: Floats, source: "Column") -> Floats:
        """Cells of `source` as cells of this column."""
        if source.labels == self.labels:
            return cells
        known = ~np.isnan(cells)
        distinct, where = np.unique(cells[known], return_inverse=True)
        result = np.full(len(cells), np.nan, np.float32)
        result[known] = np.array([self.parse(source.text(cell)) for cell in distinct])[where]
        return result


Columns = tuple[Column, ...]


def parse_row(columns: Columns, value: Any) -> Floats:
    """A raw row (1, columns) from one value, a sequence of them, or a mapping by column name."""
    if value is None:
        values: Sequence[Any] = [None] * len(columns)
    elif isinstance(value, Mapping):
        values = [value.get(column.name) for column in columns]
    elif isinstance(value, tuple | list | np.ndarray):
        values = list(np.ravel(value) if isinstance(value, np.ndarray) else value)
    else:
        values = [value]
    names = [column.name for column in columns]
    require(len(values) == len(columns), f"{value!r} needs one value for each of {names}")
    return np.array([[c.parse(v) for c, v in zip(columns, values, strict=True)]], np.float32)


def row_text(columns: Columns, row: Floats) -> str:
    return ", ".join(column.text(cell) for column, cell in zip(columns, row, strict=True))


def recode_rows(rows: Floats, source: Columns, target: Columns) -> Floats:
    """Raw rows of `source` as rows of `target`. Columns pair by name, or else by position."""
    if source == target:
        return rows
    result = np.full((len(rows), len(target)), np.nan, np.float32)
    names = [column.name for column in source]
    by_name = all(column.name in names for column in target)
    require(
        by_name or len(source) in (0, len(target)),
        f"expected the columns {[column.name for column in target]}, but found {names}",
    )
    for i, column in enumerate(target if source else ()):
        j = names.index(column.name) if by_name else i
        result[:, i] = column.recode(rows[:, j], source[j])
    return result


@dataclass(frozen=True)
class Schema(Stored, kind="schema"):
    """The labels of a problem. Plain sequences have the one action ""."""

    actions: tuple[str, ...]
    observations: Columns
    contexts: Columns = ()

    def __post_init__(self) -> None:
        require(self.actions and all(isinstance(a, str) for a in self.actions), "no action labels")
        columns = self.observations + self.contexts
        require(all(isinstance(column, Column) for column in columns), "malformed columns")

    def action_codes(self, labels: Sequence[str]) -> Ints:
        """This schema's code for each label, or UNSEEN."""
        codes = {label: code for code, label in enumerate(self.actions)}
        return np.array([codes.get(label, UNSEEN) for label in labels], np.int32)
