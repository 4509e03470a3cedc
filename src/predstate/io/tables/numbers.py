"""Numbers as people and spreadsheets write them."""

from dataclasses import dataclass

import polars as pl

from predstate.io.tables.table import Origin, shown

_NO_VALUE = ["", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "missing", "-", "--", "?", "."]
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # decimal, thousands
_RESPELLINGS = (
    (r"[\u2212\u2013]", "-"),
    (r"^([+(-]?)\s*\p{Sc}\s*|\s*\p{Sc}(\)?)$", "${1}${2}"),
    (r"^\((.*\d)\)$|^(.*\d)-$", "-${1}${2}"),
    (r"(\d)[ '\u2019](\d{3})", "${1}${2}"),
    (r"^([^eE]*\d) ?%$", "${1}e-2"),
)


def _written_with(mark: str, text: pl.Series) -> pl.Series:
    decimal, thousands = _MARKS[mark]
    whole = rf"(\d*|[1-9]\d{{0,2}}({thousands}\d{{3}})+)"
    return text.str.contains(rf"^[+-]?{whole}({decimal}\d*)?([eE][+-]?\d+)?$")


def is_blank(cells: pl.Series) -> pl.Series:
    """Where a column of numbers or flags has an empty cell, or a word for one."""
    return (
        cells.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(_NO_VALUE).fill_null(True)
    )


@dataclass
class Numbers:
    """Parses one column. The first cells that show its decimal mark settle it."""

    origin: Origin
    mark: str | None

    def parse(self, cells: pl.Series) -> pl.Series:
        """Float64, null where a cell is no number."""
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64).fill_nan(None)
        text = cells.cast(pl.String)
        plain = text.cast(pl.Float64, strict=False)
        open_question = self.mark is None and self.origin.separator == ";"
        if plain.null_count() == text.null_count() and self.mark != "comma" and not open_question:
            return plain.fill_nan(None)
        distinct = text.drop_nulls().unique(maintain_order=True)
        values = self._respelled(distinct)
        return text.replace_strict(distinct, values, default=None, return_dtype=pl.Float64)

    def _respelled(self, cells: pl.Series) -> pl.Series:
        text = cells
        if text.str.contains(r"[^0-9.,eE-]|-$").any():
            text = text.str.normalize("NFKC").str.strip_chars()
            for pattern, replacement in _RESPELLINGS:
                text = text.str.replace_all(pattern, replacement)
        fits = {mark: _written_with(mark, text) for mark in _MARKS}
        self.mark = self.mark or self._mark_of(text, fits)
        mark = self.mark or "point"
        decimal, thousands = _MARKS[mark]
        bare = text.str.replace_all(thousands, "").str.replace(decimal, ".")
        return bare.cast(pl.Float64, strict=False).set(~fits[mark], None)

    def _mark_of(self, text: pl.Series, fits: dict[str, pl.Series]) -> str | None:
        either = fits["point"] & fits["comma"]
        votes = {mark: int((fit & ~either).sum()) for mark, fit in fits.items()}
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
        # Files with semicolons come from where 1.234 may well be a whole number.
        doubtful = text.filter(
            either & text.str.contains("[.,]" if self.origin.separator == ";" else ",")
        )
        if len(doubtful):
            raise self.origin.error(
                f"{shown(doubtful[0])} in the column {text.name!r} may have a decimal mark or a "
                "thousands mark. Give --decimal point or --decimal comma"
            )
        return None
