"""How to read a log."""

from dataclasses import dataclass

from predstate.errors import require

_CHOICES = {
    "observed": ("before", "after"),
    "rewarded": ("before", "after"),
    "ends": ("terminated", "cut-off"),
    "order": ("sorted", "reversed"),
    "repeats": ("drop", "keep", "separate"),
    "context_value": ("first",),
    "decimal": ("point", "comma"),
    "dates": ("day-first", "month-first", "year-first"),
    "quotes": ("one-line", "multi-line"),
}


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    """In Python, an option that repeats takes one name or a list of them."""

    episode: str | None = None
    """The column that names each row's episode. Without one the log is one long episode."""
    step: str | None = None
    """The column of numbers or dates that orders an episode's rows; none for the file's order."""
    action: str | None = None
    """The column of actions."""
    observation: tuple[str, ...] = ()
    """A column of observations. Repeat it for several."""
    reward: str | None = None
    """The column of rewards."""
    terminated: str | None = None
    """The column that is true where the process itself ended."""
    probability: str | None = None
    """The column of the logger's chance of the action it took."""
    observation_before: tuple[str, ...] = ()
    """The column of what was seen before the action, one for each --observation."""
    seen_before: tuple[str, ...] = ()
    """A further column to observe, which was seen before its row's action. It may repeat."""
    context: tuple[str, ...] = ()
    """A column known before the first action, such as a segment. Repeat it for several."""
    allowed: str | None = None
    """The column that lists the actions allowed at each step, such as wait|repair."""
    observed: str | None = None
    """before or after: whether a row's observation came before or after its action."""
    rewarded: str | None = None
    """after, or before if each reward is logged a row late."""
    ends: str | None = None
    """terminated if every episode's process ended, cut-off if only the recording did."""
    end_observation: tuple[str, ...] = ()
    """An observation that ends the process. Repeat it for several."""
    order: str | None = None
    """sorted to sort by steps that seem to wrap round, reversed for a file that is newest first."""
    repeats: str | None = None
    """drop or keep rows that come again, or separate the episodes that reuse a name."""
    context_value: str | None = None
    """first, to use each episode's first value of a context that changes."""
    since: str | None = None
    """Leave out what happened before this date."""
    labels: tuple[str, ...] = ()
    """A column of names: its numbers are never binned, and every spelling is kept apart."""
    readings: tuple[str, ...] = ()
    """A column whose numbers are measurements, to be binned."""
    flags: tuple[str, ...] = ()
    """A column of integers whose bits are separate flags."""
    decimal: str | None = None
    """point or comma, for a file that leaves it open."""
    dates: str | None = None
    """day-first, month-first or year-first, for a file that leaves it open."""
    encoding: str | None = None
    """The text encoding, such as cp1252, if the guess is wrong."""
    quotes: str | None = None
    """one-line if every line is a row, multi-line if a quoted cell may span lines like rows."""
    sheet: tuple[str, ...] = ()
    """The sheet of a workbook, if several hold a log's columns. Repeat it to join them."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if getattr(LogOptions, name) == ():
                values = value if isinstance(value, list | tuple) else [value]
                object.__setattr__(self, name, tuple(str(v) for v in values if v is not None))
            if name in _CHOICES and value is not None:
                choices, option = _CHOICES[name], name.replace("_", "-")
                require(value in choices, f"--{option} {value}: give {' or '.join(choices)}")
