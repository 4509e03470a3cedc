"""What raw values mean. A raw row is float32, a cell for each column, and NaN is "not observed"."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from predstate.core.arrays import Floats, Ints
from predstate.core.labels import UNSEEN as UNSEEN
from predstate.core.labels import LabelIndex, is_missing
from predstate.core.stored import Stored
from predstate.errors import InputError, require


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
    def _index(self) -> LabelIndex:
        return LabelIndex(self.labels or ())

    def parse(self, value: Any) -> float:
        """The cell for a user's value: UNSEEN for an unknown label, NaN for what is no number."""
        if isinstance(value, str) and value in (exact := self._index.exact):
            return exact[value]
        if is_missing(value):
            return math.nan
        if self.labels is not None:
            return self._index.find(value)
        try:
            return float(value)
        except (TypeError, ValueError):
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


def row_values(columns: Columns, value: Any) -> Sequence[Any]:
    """A value for each column, from one value, a sequence of them, or a mapping by name."""
    if value is None:
        return [None] * len(columns)
    if isinstance(value, Mapping):
        return [value.get(column.name) for column in columns]
    if isinstance(value, tuple | list | np.ndarray):
        values = list(np.ravel(value) if isinstance(value, np.ndarray) else value)
    else:
        values = [value]
    if len(values) != len(columns):
        raise InputError(f"{value!r} needs one value for each of {[c.name for c in columns]}")
    return values


def parse_row(columns: Columns, value: Any) -> Floats:
    """A raw row, (1, columns)."""
    values = row_values(columns, value)
    return np.array([[c.parse(v) for c, v in zip(columns, values, strict=True)]], np.float32)


def row_text(columns: Columns, row: Floats) -> str:
    return ", ".join(column.text(cell) for column, cell in zip(columns, row, strict=True))


def paired_columns(source: Columns, target: Columns) -> list[int]:
    """The place in `source` of each column of `target`: by name, or else by position."""
    if not source:
        return []
    names = [column.name for column in source]
    index = LabelIndex(names)
    places = [index.find(column.name) for column in target]
    if UNSEEN not in places and len(set(places)) == len(places):
        return places
    require(
        len(source) == len(target),
        f"expected the columns {[column.name for column in target]}, but found {names}",
    )
    return list(range(len(target)))


def recode_rows(rows: Floats, source: Columns, target: Columns) -> Floats:
    """Raw rows of `source` as rows of `target`."""
    if source == target:
        return rows
    result = np.full((len(rows), len(target)), np.nan, np.float32)
    for i, j in enumerate(paired_columns(source, target)):
        result[:, i] = target[i].recode(rows[:, j], source[j])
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

    @cached_property
    def action_index(self) -> LabelIndex:
        return LabelIndex(self.actions)

    def action_codes(self, labels: Sequence[str]) -> Ints:
        """This schema's code for each label as it is spelled, or UNSEEN."""
        codes = self.action_index.exact
        return np.array([codes.get(label, UNSEEN) for label in labels], np.int32)
