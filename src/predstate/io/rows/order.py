"""Rows in order: episodes as they first appear, and each episode's rows by their step."""

from itertools import pairwise

import numpy as np
import polars as pl

from predstate.core.arrays import Bools, Ints
from predstate.io.rows.codes import Rows
from predstate.io.rows.reader import RowReader

_SORTED_AT_ONCE = 4096  # rows, rounded to whole episodes: it all stays in the cache


def keep(rows: Rows, chosen: Ints | Bools) -> None:
    """In place and a column at a time, so that a large log is never held twice."""
    for role in rows:
        rows[role] = rows[role][chosen]


def first_rows(rows: Rows) -> Bools:
    return np.concatenate([[True], rows["episode"][1:] != rows["episode"][:-1]])


def _by_first_appearance(rows: Rows) -> Ints:
    """Each row's episode, numbered from 0."""
    starts = first_rows(rows)
    keys = pl.Series(rows["episode"][starts])
    distinct = keys.unique(maintain_order=True)
    rank = keys.replace_strict(distinct, np.arange(len(distinct), dtype=np.int32))
    return rank.to_numpy()[starts.cumsum(dtype=np.int32) - 1]


def _stable_order(keys: Ints) -> Ints:
    """For keys below 2^31. Sorting them with their positions attached beats a stable argsort."""
    packed = keys.astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(keys), dtype=np.int32)
    packed.sort()
    return packed.astype(np.int32)


def _sort(rows: Rows) -> bool:
    """Returns whether each episode's rows were in order already."""
    episode = _by_first_appearance(rows)
    if (episode[1:] < episode[:-1]).any():
        keep(rows, _stable_order(episode))
        episode.sort()
    step = rows.get("step")
    if step is None or not ((step[1:] < step[:-1]) & (episode[1:] == episode[:-1])).any():
        return True
    bounds = np.unique(np.searchsorted(episode, episode[::_SORTED_AT_ONCE]))
    for low, high in pairwise([*bounds, len(step)]):
        order = np.lexsort((step[low:high], episode[low:high]))
        for cells in rows.values():
            cells[low:high] = cells[low:high][order]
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
    elif reader.steps.dated and in_order and (has_episodes or not reader.roles.unused):
        origin.notes.append("Rows of one episode and one date were taken in the file's order.")
    else:
        row = later[copies.argmin()]
        raise origin.error(
            f"it repeats the step of {origin.unit} {line[row - 1]} in the column "
            f"{reader.roles.single['step']!r}, so their order is unknown. "
            + ("Remove one" if has_episodes else "Name the column of episodes with --episode")
            + ", name a finer --step, or give --step none for the file's order",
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
