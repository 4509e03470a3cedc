"""Separated text and JSON Lines, a block at a time, so that size does not matter."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import charset_normalizer
import polars as pl

from predstate.io.tables.files import open_bytes
from predstate.io.tables.table import (
    LINE,
    TITLE_ROWS,
    Batches,
    Origin,
    header_score,
    named,
    numbered,
    refuse_wide,
)

MAX_LINE = 1 << 20  # characters
_BLOCK = 8 << 20
_ENCODINGS = [  # those that spreadsheets write and that can be told apart
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1251", "cp932", "gb18030", "cp949", "cp950"),
]
_SEPARATORS = ",;\t| "


def _encoding(path: Path, origin: Origin) -> str:
    with open_bytes(path) as file:
        head = file.read(_BLOCK)
    if len(head) == _BLOCK:  # stop at a line's end, on an even byte for UTF-16
        head = head[: (head.rfind(b"\n") + 1) & ~1]
    matches = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=0.6)
    # Short labels make poor evidence: the best-rated match can be wrong even for valid UTF-8.
    if any(match.encoding in ("ascii", "utf_8") for match in matches):
        return "utf_8"
    if (guess := matches.best()) is None:
        raise origin.error(
            "it is not text in a known encoding. Save it as UTF-8 or give --encoding"
        )
    if not guess.encoding.startswith("utf"):
        origin.notes.append(f"The text was read as {guess.encoding}; --encoding names another.")
    return guess.encoding


def _blocks(path: Path, origin: Origin, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Whole lines of text, each block with the number of its first line."""
    encoding, line = encoding or _encoding(path, origin), 1
    try:
        with open_bytes(path) as raw, io.TextIOWrapper(raw, encoding) as file:
            while block := file.read(_BLOCK):
                block += file.readline(MAX_LINE)
                if '"' in block and block.count('"') % 2:  # a quoted cell may hold line breaks
                    block += _rest_of_quote(file)
                _refuse_long_lines(block, line, origin)
                yield line, block.removeprefix("\ufeff")
                line += block.count("\n")
    except (UnicodeError, LookupError) as error:
        raise origin.error(
            f"it cannot be read as {encoding} text. Save it as UTF-8, or name its --encoding"
        ) from error


def _rest_of_quote(file: IO[str]) -> str:
    lines, size = [], 0
    while size < MAX_LINE and (line := file.readline(MAX_LINE)):
        lines.append(line)
        size += len(line)
        if line.count('"') % 2:
            break
    return "".join(lines)


def _refuse_long_lines(block: str, line: int, origin: Origin) -> None:
    start = 0
    while start + MAX_LINE <= len(block):
        end = block.rfind("\n", start, start + MAX_LINE)
        if end < 0:
            raise origin.error(
                f"it is longer than {MAX_LINE:,} characters. A log has a line for each step",
                line + block.count("\n", 0, start),
            )
        start = end + 1


def _find_header(block: str, wanted: set[str]) -> tuple[int, str, list[str]]:
    """The number of lines above the header, the separator and the header's cells."""
    candidates = [
        (index, separator, next(csv.reader([line[:100_000]], delimiter=separator), []))
        for separator in _SEPARATORS
        for index, line in enumerate(block.split("\n", TITLE_ROWS)[:TITLE_ROWS])
    ]

    def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, int]:
        hits, width = header_score([cell.strip(' "') for cell in candidate[2]], wanted)
        # Any title splits at spaces, so they count as the separator only on good evidence.
        return (0, 0) if candidate[1] == " " and hits < 2 else (hits, width)

    index, separator, header = max(candidates, key=merit)
    return index, separator, [cell.strip(' "') for cell in header]


def _requoted(block: str, line: int, origin: Origin) -> str:
    """The same cells with regular quoting: people write `5" nail` and `a, "b"`."""
    separator, text = origin.separator, io.StringIO()
    rows = csv.reader(io.StringIO(block), delimiter=separator, skipinitialspace=True, strict=True)
    writer, done = csv.writer(text, delimiter=separator, lineterminator="\n"), 0
    try:
        for row in rows:
            writer.writerow(row)
            done = rows.line_num
    except csv.Error as error:
        raise origin.error(f"a quoted cell is malformed ({error}). Mend it", line + done) from error
    return text.getvalue()


def _cells(block: str, line: int, width: int, origin: Origin) -> pl.DataFrame:
    """Text columns: `width` of them, one more to catch a line with too many, and LINE."""

    def parse(text: str) -> pl.DataFrame:
        return pl.read_csv(
            text.encode(),
            has_header=False,
            separator=origin.separator,
            schema={f"\0{i}": pl.String for i in range(width + 1)},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )

    try:
        padded = '"' in block and origin.separator + ' "' in block
        cells = parse(_requoted(block, line, origin) if padded else block)
    except pl.exceptions.ComputeError:
        cells = parse(_requoted(block, line, origin))
    cells = numbered(cells, line)
    if '"' in block and block.count("\n") > len(cells):
        breaks = pl.sum_horizontal(pl.col(pl.String).str.count_matches("\n", literal=True))
        cells = cells.with_columns(pl.col(LINE) + breaks.cum_sum() - breaks)
    return cells


def _separated(blocks: Iterator[tuple[int, str]], wanted: set[str], origin: Origin) -> Batches:
    _, block = next(blocks)
    above, origin.separator, header = _find_header(block, wanted)
    refuse_wide(len(header), origin)
    body = "".join(block.split("\n", above + 1)[above + 1 :])
    for line, block in itertools.chain([(above + 2, body)], blocks):
        if origin.separator == " ":
            block = re.sub(r"(?m)^ +| +$|(?<= ) +", "", block)
            header = [cell for cell in header if cell]
        cells, surplus = _cells(block, line, len(header), origin), f"\0{len(header)}"
        if len(long := cells.filter(pl.col(surplus).str.strip_chars() != "")):
            raise origin.error(
                f"it has more cells than the header's {len(header)}. "
                f"Put a cell that holds {origin.separator!r} in quotes",
                long[LINE][0],
            )
        yield named(cells.drop(surplus), header)


def _json_error(text: str, line: int, origin: Origin) -> Exception | None:
    try:
        json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        return origin.error(f"it is not JSON ({getattr(error, 'msg', 'too deep')}). Mend it", line)
    return None


def _json_lines(blocks: Iterator[tuple[int, str]], origin: Origin) -> Batches:
    for line, block in blocks:
        # Python and pandas write NaN, which JSON lacks. A blank line keeps its number as {}.
        block = re.sub(r'(?<=":) ?NaN(?=\s*[,}])', "null", block) if "NaN" in block else block
        lines = [text.strip() or "{}" for text in block.split("\n")]
        try:
            frame = pl.read_ndjson("\n".join(lines).encode(), infer_schema_length=None)
        except pl.exceptions.PolarsError as error:
            faults = (_json_error(text, at, origin) for at, text in enumerate(lines, line))
            raise next(filter(None, faults), error) from None
        yield numbered(frame, line)


def read_text(path: Path, wanted: set[str], origin: Origin, encoding: str | None) -> Batches:
    """The content decides between JSON and separated text: extensions are often wrong."""
    origin.unit = "line"
    blocks = _blocks(path, origin, encoding)
    line, block = next(blocks, (1, ""))
    blocks = itertools.chain([(line, block)], blocks)
    if re.match(r"(\s*(//|```).*\n)?\s*\{\s*\"", block):
        yield from _json_lines(blocks, origin)
    elif block.strip():
        yield from _separated(blocks, wanted, origin)
