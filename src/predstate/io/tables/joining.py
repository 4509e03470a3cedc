"""Several files, sheets or blocks as one table."""

from collections.abc import Iterable

import polars as pl

from predstate.io.tables.table import BATCH_ROWS, LINE, Batches, Origin, as_text, name_key


def chained(parts: Iterable[tuple[Origin, Batches]], origin: Origin) -> Batches:
    """Each part's lines are numbered on from those of the part before."""
    before = 0
    for part, batches in parts:
        origin.parts.append((start := before, part))
        for batch in batches:
            origin.separator = ";" if origin.separator == ";" else part.separator
            origin.workbook = part.workbook
            if len(batch := _flat(batch).with_columns(pl.col(LINE) + start)):
                part.columns |= set(map(name_key, batch.columns))
                before = batch[LINE][-1]
                yield batch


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


def _of_one_type(pieces: list[pl.Series]) -> list[pl.Series]:
    """Pieces of a column, as text unless their types fit together."""
    kinds = {piece.dtype.base_type() for piece in pieces} - {pl.Null}
    fit = len(kinds) < 2 or all(kind.is_numeric() for kind in kinds)
    return pieces if fit or all(k.is_nested() for k in kinds) else list(map(as_text, pieces))


def _spelled_alike(batch: pl.DataFrame, spellings: dict[str, list[str]]) -> pl.DataFrame:
    """Names that differ in case or spacing are one column, unless some row fills both."""
    for name in batch.columns:
        known = spellings.setdefault(name_key(name), [])
        if name in known:
            continue
        if len(known) == 1 and known[0] not in batch:
            batch = batch.rename({name: known[0]})
        elif len(known) == 1 and (batch[name].is_null() | batch[known[0]].is_null()).all():
            both = _of_one_type([batch[known[0]], batch[name]])
            batch = batch.with_columns(pl.coalesce(both).alias(known[0])).drop(name)
        else:
            known.append(name)
    return batch


def _stacked(batches: list[pl.DataFrame]) -> pl.DataFrame:
    if any(batch.schema != batches[0].schema for batch in batches):
        names = {name for batch in batches for name in batch.columns}
        pieces = {
            name: iter(_of_one_type([b[name] for b in batches if name in b])) for name in names
        }
        batches = [pl.DataFrame([next(pieces[name]) for name in b.columns]) for b in batches]
    return pl.concat(batches, how="diagonal_relaxed")


def regrouped(batches: Batches) -> Batches:
    """Small batches joined, since the first must be large enough to judge a column by."""
    waiting: list[pl.DataFrame] = []
    spellings: dict[str, list[str]] = {}
    for batch in batches:
        if len(batch := _without_empty_rows(_flat(batch))):
            waiting.append(_spelled_alike(batch, spellings))
        if sum(map(len, waiting)) >= BATCH_ROWS // 4:
            yield _stacked(waiting)
            waiting = []
    if waiting:
        yield _stacked(waiting)
