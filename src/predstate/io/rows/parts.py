"""Columns that only some of a log's batches, files or sheets have."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from predstate.io.rows.roles import Roles, find_roles
from predstate.io.tables.table import LINE, Origin, name_key
from predstate.options.log import LogOptions


def _way_round(roles: Roles, column: str) -> str:
    for role, name in roles.single.items():
        if name == column:
            return f"give --{role} none to do without it"
    option = "context" if column in roles.contexts.values() else "observation"
    return f"name the other columns with --{option}"


def with_late_columns(
    roles: Roles, columns: Sequence[str], late: pl.DataFrame, origin: Origin, options: LogOptions
) -> Roles:
    """Columns that the first rows lack are unused. Asks if one of them has a part to play."""
    names = [cells.name for cells in late.drop(LINE) if not cells.name.startswith("unnamed ")]
    wider = find_roles([*columns, *names], replace(origin, notes=[]), options)
    for name in names:
        if name not in wider.unused:
            raise origin.error(
                f"the column {name!r} first appears here, after the rows that settle the columns. "
                f"Add it to the first rows too, or {_way_round(wider, name)}",
                late[LINE][late[name].is_not_null().arg_max() or 0],
            )
    return replace(roles, unused=(*roles.unused, *names))


def refuse_unlike_parts(roles: Roles, origin: Origin) -> None:
    """A part may lack a column, unless it has another in its place or observes nothing."""
    parts = [part for _, part in origin.parts if part.columns]
    seen = list(roles.observations.values())

    def holds(part: Origin, name: str) -> bool:  # the columns of a list are numbered later
        return bool({name_key(name), name_key(name.rstrip("0123456789"))} & part.columns)

    for name in *roles.single.values(), *seen, *roles.before, *roles.contexts.values():
        usual = set().union(*(part.columns for part in parts if holds(part, name)))
        for part in parts:
            if usual and not holds(part, name):
                blind = not any(holds(part, column) for column in seen)
                if blind or part.columns - usual:
                    raise part.error(
                        f"it has no column {name!r}, as the log's other parts do. Name its columns "
                        f"alike, move it out if it is no part, or {_way_round(roles, name)}"
                    )
