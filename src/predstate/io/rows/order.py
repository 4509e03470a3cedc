"""Rows in order: episodes as they first appear, and each episode's rows by their step."""

import numpy as np
import polars as pl

from predstate.core.arrays import Bools, Ints
from predstate.io.rows.codes import Rows
from predstate.io.rows.reader import RowReader


def keep(rows: Rows, chosen: Ints | Bools) -> None:
    """In place and a column at a time, so that a large log is never held twice."""
    for role in rows:
        rows[role] = rows[role][chosen]


def first_rows(rows: Rows) -> Bools:
    return np.concatenate([[True], rows["episode"][1:] != rows["episode"][:-1]])


def _by_first_appearance(keys: Ints) -> Ints:
    runs = pl.Series(keys).rle().struct.unnest()
    distinct = runs["value"].unique(maintain_order=True)
    rank = runs["value"].replace_strict(distinct, np.arange(len(distinct), dtype=np.int32))
    return np.repeat(rank.to_numpy(), runs["len"].to_numpy())


def _sort(rows: Rows) -> bool:
    """Returns whether each episode's rows were in order already."""
    episode = _by_first_appearance(rows["episode"])
    if (episode[1:] < episode[:-1]).any():
        order = pl.Series(episode).to_frame("e").select(pl.arg_sort_by("e", maintain_order=True))
        keep(rows, order.to_series().to_numpy())
        episode.sort()
    step = rows.get("step")
    if step is None or not ((step[1:] < step[:-1]) & (episode[1:] == episode[:-1])).any():
        return True
    # A complex number sorts by its real part and then its imaginary one.
    keep(rows, np.argsort(episode + 1j * step, kind="stable"))
    return False


def _are_copies(rows: Rows, later: Ints) -> Bools:
    same = np.ones(len(later), bool)
    for role in rows.keys() - {"line"}:
        one, other = rows[role][later], rows[role][later - 1]
        same &= ((one == other) | ((one != one) & (other != other))).reshape(len(later), -1).all(1)
    return same


def _settle_repeats(rows: Rows, reader: RowReader, in_order: bool) -> None:
    later = np.flatnonzero(~first_rows(rows)[1:] & (rows["step"][1:] == rows["step"][:-1])) + 1
    if not len(later):
        return
    origin, line, copies = reader.origin, rows["line"], _are_copies(rows, later)
    has_episodes = "episode" in reader.roles.single
    if copies.all():
        origin.notes.append(
            f"{len(later):,} of the rows repeat another exactly, step and all, and were left out. "
            f"The first is {origin.at(line[later].min())}."
        )
        keep(rows, np.delete(np.arange(len(line)), later))
    elif reader.steps.dated and in_order and has_episodes:
        origin.notes.append("Rows of one episode and one date were taken in the file's order.")
    else:
        row = later[copies.argmin()]
        raise origin.error(
            f"it repeats the step of {origin.unit} {line[row - 1]} in the column "
            f"{reader.roles.single['step']!r}, so their order is unknown. "
            + ("Remove one" if has_episodes else "Name the column of episodes with --episode")
            + ", or name a finer --step",
            line[row],
        )


def _note_gaps(rows: Rows, reader: RowReader) -> None:
    """Steps that go up by one nearly everywhere show where rows are missing."""
    rise, inside = np.diff(rows["step"]), ~first_rows(rows)[1:]
    gaps = np.flatnonzero((rise > 1) & inside)
    if len(gaps) and ((rise == 1) & inside).sum() > 4 * len(gaps):
        reader.origin.notes.append(
            f"Steps are missing in {len(gaps):,} of the places between rows, which were read as "
            f"neighbours. The first is before {reader.origin.at(rows['line'][gaps[0] + 1])}."
        )


def put_in_order(rows: Rows, reader: RowReader) -> None:
    in_order = _sort(rows)
    if "step" in rows:
        _settle_repeats(rows, reader, in_order)
        _note_gaps(rows, reader)
        del rows["step"]
