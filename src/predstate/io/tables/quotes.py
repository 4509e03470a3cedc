"""Quotes in separated text: those that enclose a cell, and stray ones that would swallow rows."""

import csv
import io
import re
from collections.abc import Iterator

import polars as pl

from predstate.io.tables.table import LINE, Origin

_ONE_LINE = "--quotes one-line if every line is a row"


def _alone(line: str, separator: str) -> list[str]:
    """One line's cells. A quote that does not enclose a whole cell is an ordinary character."""
    mark = re.escape(separator)
    cell = rf'{mark}(?: *"((?:[^"]|"")*)"(?={mark}|$)|([^{mark}]*))'
    cells = re.findall(cell, separator + line)
    return [quoted.replace('""', '"') or plain for quoted, plain in cells]


def _strictly(block: str, line: int, origin: Origin) -> Iterator[list[str]]:
    rows = csv.reader(
        io.StringIO(block), delimiter=origin.separator, skipinitialspace=True, strict=True
    )
    done = 0
    try:
        for row in rows:
            yield row
            done = rows.line_num
    except csv.Error as error:
        raise origin.error(
            f"a quoted cell is malformed ({error}). Mend it, or give {_ONE_LINE}", line + done
        ) from error


def requoted(block: str, line: int, origin: Origin, one_line: bool = False) -> str:
    """The same cells with regular quoting: people write `5" nail` and `a, "b"`."""
    separator, text = origin.separator, io.StringIO()
    lines = (_alone(each, separator) for each in block.removesuffix("\n").split("\n"))
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows(lines if one_line else _strictly(block, line, origin))
    return text.getvalue()


def _shape(cell: str) -> tuple[bool, bool]:
    """Whether it is a number, and whether it follows a space, as the clauses of prose do."""
    return bool(re.fullmatch(r" *[-+(]?\d[\d.,:/ T-]*\)?", cell)), cell.startswith(" ")


def _is_row(cells: list[str], model: list[str], width: int) -> bool:
    """Whether a line has a row's cells, mostly of the same shapes as in the row `model`."""
    pairs = [
        (_shape(one), _shape(other))
        for one, other in zip(model, cells, strict=False)
        if one and other and not one.lstrip().startswith('"')
    ]
    numbers = [one == other for one, other in pairs if one[0]]
    if numbers:  # a last empty cell is often left off
        return min(len(cells), len(model)) >= width - 1 and 2 * sum(numbers) > len(numbers)
    alike = all(one[1] == other[1] for one, other in pairs) if width > 1 else model == ['"']
    return len(cells) == len(model) == width and alike


def refuse_swallowed(cells: pl.DataFrame, block: str, first: int, origin: Origin) -> None:
    """`cells` are those of a block whose first line is `first`, with a surplus column and LINE."""
    separator, width, text = origin.separator, cells.width - 2, pl.col(pl.String)
    holds_row = text.str.count_matches(separator, literal=True) >= max(width - 2, int(width > 1))
    suspects = cells.filter(pl.any_horizontal(text.str.contains("\n", literal=True) & holds_row))
    breaks = pl.sum_horizontal(text.str.count_matches("\n", literal=True))
    lines = block.split("\n") if len(suspects) else []
    for line, count in suspects.select(LINE, breaks.alias("breaks")).iter_rows():
        own = lines[line - first : line - first + count + 1]
        model, *rest = (_alone(each, separator) for each in own)
        if any(_is_row(row, model, width) for row in rest):
            raise origin.error(
                f"a quote opens here and closes on line {line + count}, taking in what looks like "
                f"rows. Give {_ONE_LINE}, or --quotes multi-line if it is one cell",
                line,
            )
