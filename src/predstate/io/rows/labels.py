"""Labels: as typed, and coded in an order that does not depend on the order of the rows."""

import re
from typing import Any

import numpy as np
import polars as pl

from predstate.core.arrays import Ints
from predstate.io.table_writer import unescaped
from predstate.io.tables.table import as_text as as_text


def tidy(text: pl.Series) -> pl.Series:
    """Without the differences that nobody can see."""
    if not text.str.contains(r"[^!-&(-~]").any():  # visible ASCII, with no apostrophe
        return text
    text = text.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
    return unescaped(text.str.replace_all(r"^[\s\x00\ufeff\u200b]+|[\s\x00\u200b]+$", ""))


def label_order(label: str) -> tuple[Any, ...]:
    """Numbers by value, then text with its runs of digits by value."""
    if re.fullmatch(r"[+-]?[0-9]*[.,]?[0-9]+", label):
        return 0, float(label.replace(",", ".")), label
    return 1, re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), label.casefold()), label


class Vocabulary:
    """Gives each spelling a provisional code, the same in every batch. A null is -1."""

    def __init__(self) -> None:
        self._categories = pl.Categories.random()
        self._alive: pl.Series | None = None  # Polars forgets categories that no series uses

    def codes(self, cells: pl.Series) -> Ints:
        self._alive = as_text(cells).cast(pl.Categorical(self._categories))
        return self._alive.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()

    def spellings(self) -> pl.Series:
        return tidy(self._categories.to_series())

    def __len__(self) -> int:
        return len(self._categories.to_series())

    def settled(self, extra: tuple[str, ...] = ()) -> tuple[tuple[str, ...], Ints]:
        """The sorted labels, and the final code for each provisional one: -1 for an empty cell."""
        spellings = self.spellings().to_list()
        labels = tuple(sorted({*spellings, *extra} - {"", None}, key=label_order))
        codes = {label: code for code, label in enumerate(labels)}
        return labels, np.array([*(codes.get(text, -1) for text in spellings), -1], np.int32)
