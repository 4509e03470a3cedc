"""Any source as batches of flat columns."""

import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from predstate.io.tables import files
from predstate.io.tables.frames import read_frame
from predstate.io.tables.sheets import read_workbook
from predstate.io.tables.table import (
    BATCH_ROWS,
    LINE,
    Batches,
    Origin,
    numbered,
)
from predstate.io.tables.text import read_text
from predstate.options.log import LogOptions

_UNREADABLE = OSError, EOFError, zlib.error, zipfile.BadZipFile, pl.exceptions.PolarsError


def _scan(source: Path | bytes) -> pl.LazyFrame:
    return pl.scan_parquet(source, glob=False, hive_partitioning=False)


def _parquet(path: Path, origin: Origin, before: int = 0) -> Batches:
    scan = _scan(files.whole(path, origin) if files.is_zipped(path) else path)
    for batch in scan.collect_batches(chunk_size=BATCH_ROWS):
        yield numbered(batch, before + 1)
        before += len(batch)


def _folder(folder: Path, origin: Origin) -> Batches:
    """Parquet files in the order of their names. A subfolder `key=value` gives a column."""
    if not (paths := files.parquet_files(folder)):
        raise origin.error("the folder holds no .parquet files. Name a file")
    rows = 0
    for path in paths:
        origin.files.append((rows, str(path)))
        pairs = [part.split("=", 1) for part in path.relative_to(folder).parts[:-1] if "=" in part]
        for batch in _parquet(path, origin, rows):
            rows += len(batch)
            yield batch.with_columns(**{key: pl.lit(unquote(value)) for key, value in pairs})


def _file(path: Path, wanted: set[str], origin: Origin, options: LogOptions) -> Batches:
    if not path.exists():
        raise origin.error("no such file. Check the path")
    if path.is_dir():
        return _folder(path, origin)
    if not path.is_file():
        raise origin.error("it is not a regular file. Save the log to a file first")
    head, size = files.peek(path)
    files.refuse_bomb(path, size, origin)
    if head.startswith(files.PARQUET):
        return _parquet(path, origin)
    if re.match(rb"\s*\[\s*\{", head):  # one JSON array of objects
        frame = pl.read_json(files.whole(path, origin), infer_schema_length=None)
        return numbered(frame, 1).iter_slices(BATCH_ROWS)
    if head.startswith(files.WORKBOOKS):
        return read_workbook(files.whole(path, origin), wanted, origin, options.sheet)
    return read_text(path, wanted, origin, options.encoding)


def _without_empty_rows(batch: pl.DataFrame) -> pl.DataFrame:
    empty = batch
    for name, kind in batch.drop(LINE).schema.items():  # the first column rules out most rows
        cell = pl.col(name)
        blank = cell.str.strip_chars() == "" if kind == pl.String else pl.lit(False)
        blank = cell.is_nan() if kind.is_float() else blank
        if not len(empty := empty.filter(cell.is_null() | blank)):
            return batch
    return batch.filter(~pl.col(LINE).is_in(empty[LINE].implode()))


def _flat(batch: pl.DataFrame) -> pl.DataFrame:
    """An object's fields become the columns `name.field`."""
    while structs := [name for name, kind in batch.schema.items() if kind == pl.Struct]:
        batch = batch.unnest(structs, separator=".")
    return batch


def _regrouped(batches: Batches) -> Batches:
    """Small batches joined, since the first must be large enough to judge a column by."""
    waiting: list[pl.DataFrame] = []
    for batch in batches:
        if len(batch := _without_empty_rows(_flat(batch))):
            waiting.append(batch)
        if sum(map(len, waiting)) >= BATCH_ROWS // 4:
            yield pl.concat(waiting, how="diagonal_relaxed")
            waiting = []
    if waiting:
        yield pl.concat(waiting, how="diagonal_relaxed")


def origin_of(source: Any) -> Origin:
    is_path = isinstance(source, str | os.PathLike)
    return Origin(str(source) if is_path else f"the {type(source).__name__}")


def read_batches(source: Any, wanted: set[str], origin: Origin, options: LogOptions) -> Batches:
    """Non-empty batches. `wanted` holds the keys of the names by which to know the header."""
    try:
        if isinstance(source, str | os.PathLike):
            yield from _regrouped(_file(Path(source).expanduser(), wanted, origin, options))
        else:
            yield from _regrouped(read_frame(source, origin))
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise origin.error(f"it cannot be read ({cause}). Check it, or save it again") from error


def _rows_in(path: Path) -> int:
    head, size = files.peek(path)
    if head.startswith(files.PARQUET) and not files.is_zipped(path):
        return _scan(path).select(pl.len()).collect().item()
    if not head or head.startswith((files.PARQUET, *files.WORKBOOKS)):
        return 0
    return max(head.count(b"\n"), head.count(b"\r")) * size // len(head)


def estimated_rows(source: Any) -> int:
    """Without reading it all. 0 for a frame, and for what can only be read whole or not at all."""
    if not isinstance(source, str | os.PathLike):
        return 0
    path = Path(source).expanduser()
    try:
        return sum(
            map(_rows_in, files.parquet_files(path) if path.is_dir() else [path] * path.is_file())
        )
    except _UNREADABLE:
        return 0  # reading it will say why
