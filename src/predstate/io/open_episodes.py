"""A log of episodes under way, in which a last row without an action awaits one."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from predstate.core.arrays import Bools, Floats
from predstate.core.episodes import Episodes
from predstate.core.labels import merged
from predstate.core.schema import Schema
from predstate.io.logs import joined, log_options
from predstate.io.rows.assemble import assemble, prepare
from predstate.io.rows.codes import Codes
from predstate.io.rows.order import first_rows, keep
from predstate.io.rows.reader import RowReader
from predstate.io.rows.review import _remarks, check_alignment


class Open(NamedTuple):
    """E episodes with steps, and K that have only a first row."""

    log: Episodes | None  # None if E is 0
    schema: Schema
    names: Any  # (K,), or None without an episode column
    first: Floats  # (K, observation columns)
    context: Floats  # (K, context columns)
    allowed: Bools | None  # (E + K, actions): what may come next; all false where no row says
    unused: tuple[str, ...]
    notes: tuple[str, ...]  # what the reader wants the user to know


def _respelled(codes: Codes, known: Schema) -> Codes:
    """Comes before the check that each action was allowed, where `Run` must count as `run`."""
    labels, places = known.action_index.respell(codes.schema.actions)
    return replace(
        codes,
        schema=replace(codes.schema, actions=labels),
        action=np.where(codes.action < 0, codes.action, places[codes.action]),
        allowed=merged(codes.allowed, places),
    )


def read_open(source: Any, known: Schema | None = None, /, **options: Any) -> Open:
    """Actions take the spellings in `known`, the schema of the policy that will act."""
    reader = RowReader(source, log_options(**options))
    rows, codes = joined(reader), reader.settle()
    codes = codes if known is None else _respelled(codes, known)
    if "allowed" in rows:
        rows["offered"] = codes.allowed[rows["allowed"]]
    prepare(rows, reader, codes)
    first = first_rows(rows)
    waiting = np.roll(first, -1) & (rows["action"] < 0)
    new = {role: cells[waiting & first] for role, cells in rows.items()}
    offers = {}
    if "allowed" in rows:
        offers = dict(zip(rows["episode"][waiting], rows["offered"][waiting], strict=True))
    keep(rows, ~(waiting & first))
    log, keys, remarks = None, list(new["episode"]), []
    # Two of the reader's notes are untrue here: spellings are matched, and a last row that only
    # says what is allowed is used.
    untrue = ["were read as different labels"]
    if np.isnan(rows["observation"][waiting[~(waiting & first)]]).all():
        untrue.append("last rows have no action")
    if len(rows["action"]):
        log = assemble(rows, reader, codes)
        check_alignment(log, reader)
        remarks = _remarks(log, reader)
        keys = [*rows["episode"][log.offsets[:-1]], *keys]
    notes = dict.fromkeys(reader.origin.notes + remarks)
    unsaid = np.zeros(len(codes.schema.actions), bool)
    return Open(
        log,
        codes.schema,
        reader.names_of(new["episode"]),
        np.where(np.isnan(new["observation"]), new.get("before", np.nan), new["observation"]),
        new["context"],
        np.array([offers.get(key, unsaid) for key in keys]) if "allowed" in rows else None,
        tuple(name.strip() for name in reader.roles.unused),
        tuple(note for note in notes if not any(words in note for words in untrue)),
    )
