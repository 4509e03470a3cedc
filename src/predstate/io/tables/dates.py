"""Dates and times as people and spreadsheets write them, as seconds."""

from dataclasses import dataclass

import polars as pl

from predstate.io.tables.table import Origin, shown

_CLOCK = (
    r"(?i)^(?<day>.*?)[t ,]*(?:(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt)? ?(?:(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)
# Each form of the day, once its words are cut to three letters and parted by single spaces.
_FORMS = {
    "%Y %m %d": r"^\d{4} \d\d? \d\d?$",
    "%d %m %Y": r"^\d\d? \d\d? \d{4}$",
    "%m %d %Y": r"^\d\d? \d\d? \d{4}$",
    "%d %m %y": r"^\d\d? \d\d? \d\d$",
    "%m %d %y": r"^\d\d? \d\d? \d\d$",
    "%d %b %Y": r"^\d\d? \pL+ \d{4}$",
    "%d %b %y": r"^\d\d? \pL+ \d\d$",
    "%b %d %Y": r"^\pL+ \d\d? \d{4}$",
    "%Y %b %d": r"^\d{4} \pL+ \d\d?$",
    "%Y%m%d": r"^\d{8}$",
}
_TIDYING = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)\pL*", ""),
    (r"(\d)(st|nd|rd|th)\b", "${1}"),
    (r"(\pL{3})\pL*", "${1}"),
    (r"[^\w]+|[年月日]", " "),
    (r"^ | $", ""),
    (r"^(\d{4} \d\d?)$", "${1} 1"),
    (r"^(\pL+) (\d{4})$", "${1} 1 ${2}"),
    (r"^(\d\d?) (\d{4})$", "${2} ${1} 1"),
    (r"^$", "1970 1 1"),  # a time of day alone
)
_RULED_OUT = {"day-first": "%m %d", "month-first": "%d %m"}


def _time_of_day(parts: pl.DataFrame) -> pl.Series:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    afternoon = 12 * (half == "pm").cast(pl.Float64)
    hour = (number("hour") % 12 + afternoon).fill_null(number("hour"))
    zone = (60 * number("hours") + number("minutes")) * (1 - 2 * pl.col("sign").eq_missing("-"))
    return parts.select(3600 * hour + 60 * (number("minute") - zone) + number("second")).to_series()


def _midnights(days: pl.Series, form: str) -> pl.Series:
    dates = days.set(~days.str.contains(_FORMS[form]), None).str.to_date(form, strict=False)
    return dates.cast(pl.Float64) * 86400


@dataclass
class Dates:
    """Parses one column. The first batch settles whether the day or the month comes first."""

    origin: Origin
    order: str | None

    def parse(self, cells: pl.Series) -> pl.Series:
        """Seconds, null where a cell is no date."""
        distinct = cells.drop_nulls().unique(maintain_order=True)
        parts = distinct.str.strip_chars().str.extract_groups(_CLOCK).struct.unnest()
        days = parts["day"].unique(maintain_order=True).drop_nulls().alias(cells.name)
        midnight = parts["day"].replace_strict(
            days, self._days(days), default=None, return_dtype=pl.Float64
        )
        seconds = (midnight + _time_of_day(parts)).set(distinct.str.strip_chars() == "", None)
        return cells.replace_strict(distinct, seconds, default=None, return_dtype=pl.Float64)

    def _days(self, written: pl.Series) -> pl.Series:
        days = written.str.to_lowercase()
        for pattern, replacement in _TIDYING:
            days = days.str.replace_all(pattern, replacement)
        parsed = pl.DataFrame({form: _midnights(days, form) for form in _FORMS})
        readings = {
            order: parsed.select(
                pl.coalesce(f for f in _FORMS if other not in f or "%Y %" in f)
            ).to_series()
            for order, other in _RULED_OUT.items()
        }
        self.order = self.order or self._order_of(written, readings)
        return readings[self.order or "day-first"]

    def _order_of(self, written: pl.Series, readings: dict[str, pl.Series]) -> str | None:
        one, other = readings.values()
        if one.null_count() != other.null_count():
            return min(readings, key=lambda order: readings[order].null_count())
        if not one.rank().equals(other.rank(), check_names=False):
            raise self.origin.error(
                f"dates such as {shown(written.filter(one != other)[0])} in the column "
                f"{written.name!r} can be read two ways. Give --dates day-first or month-first"
            )
        return None
