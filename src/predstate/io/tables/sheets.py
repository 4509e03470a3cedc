"""Workbooks."""

import io
import zipfile

import polars as pl

from predstate.io.tables.files import too_large
from predstate.io.tables.table import (
    MAX_UNPACKED_BYTES,
    TITLE_ROWS,
    Batches,
    Origin,
    header_score,
    named,
    numbered,
    refuse_wide,
)


def _exact(text: pl.Series, number: pl.Series) -> pl.Series:
    """The reader rounds numbers to nine places as it makes them text: put their digits back."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return number.cast(pl.String).zip_with(rounded, text).alias(text.name)


def read_workbook(data: bytes, wanted: set[str], origin: Origin, sheet: str | None) -> Batches:
    import fastexcel

    if zipfile.is_zipfile(io.BytesIO(data)):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise too_large(origin)
    try:
        book = fastexcel.read_excel(data)
        if sheet is not None and sheet not in book.sheet_names:
            raise origin.error(f"it has no sheet {sheet!r}. Give --sheet one of {book.sheet_names}")
        texts = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in ([sheet] if sheet else book.sheet_names)
        }
        scores = {
            (name, index): header_score(row, wanted)
            for name, text in texts.items()
            for index, row in enumerate(text.head(TITLE_ROWS).rows())
        }
        if not scores:
            return
        name, above = max(scores, key=scores.__getitem__)
        numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except fastexcel.FastExcelError as error:
        raise origin.error(
            "it is damaged, locked or not a workbook. Save it again, or as CSV"
        ) from error
    if rivals := {n for (n, _), score in scores.items() if score == scores[name, above]} - {name}:
        origin.notes.append(
            f"Only the sheet {name!r} was read, not {sorted(rivals)}; --sheet names another."
        )
    origin.name += f", sheet {name!r}"
    refuse_wide(numbers.width, origin)
    cells = pl.DataFrame(map(_exact, texts[name], numbers))
    yield named(numbered(cells, 1)[above + 1 :], cells.row(above))
