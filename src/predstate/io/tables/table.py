"""What every format is turned into."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from predstate.errors import InputError

LINE = "\0line"  # each batch's extra column: where the user finds the row
BATCH_ROWS = 250_000
TITLE_ROWS = 100  # the header is among this many first rows
MAX_COLUMNS = 1000
MAX_UNPACKED_BYTES = 2 << 30


@dataclass
class Origin:
    """Where rows come from, for messages."""

    name: str
    unit: str = "row"
    separator: str = ""
    files: list[tuple[int, str]] = field(default_factory=list)  # a folder's: rows before, name
    notes: list[str] = field(default_factory=list)

    def at(self, line: int) -> str:
        before, name = max((f for f in self.files if f[0] < line), default=(0, self.name))
        return f"{name}, {self.unit} {line - before}"

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.name if line is None else self.at(int(line))}: {message}")


Batches = Iterator[pl.DataFrame]


def refuse_wide(columns: int, origin: Origin) -> None:
    if columns > MAX_COLUMNS:
        raise origin.error(f"it has over {MAX_COLUMNS:,} columns. Keep those that matter")


def name_key(name: str) -> str:
    """What is left of a column's name without its case, spacing and joining marks."""
    return re.sub(r"[\s_.\-\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def header_score(row: Sequence[str | None], wanted: set[str]) -> tuple[int, int]:
    """The header is the row with most of the wanted names or, failing any, the widest."""
    keys = {name_key(cell) for cell in row if cell} - {""}
    hits = len(keys & wanted)
    return hits, 0 if hits else len(keys)


def named(cells: pl.DataFrame, header: Sequence[str | None]) -> pl.DataFrame:
    """Text cells under their header. Repeats of the header, as in joined files, are dropped."""
    names: list[str] = []
    for position, cell in enumerate(header):
        name = (cell or "").strip() or f"unnamed {position + 1}"
        names.append(name + " " * sum(name == other.strip() for other in names))
    cells = cells.rename(dict(zip(cells.columns, names, strict=False)))
    repeats = [pl.nth(i).eq_missing(cell) for i, cell in enumerate(header) if cell]
    return cells.filter(~pl.all_horizontal(repeats)) if len(repeats) > 1 else cells


def numbered(frame: pl.DataFrame, first: int) -> pl.DataFrame:
    lines = pl.int_range(first, first + len(frame), dtype=pl.UInt32, eager=True)
    return frame.hstack([lines.alias(LINE)])


def shown(value: object) -> str:
    """A cell as a message quotes it."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:37] + "...")
