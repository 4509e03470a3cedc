"""A log of episodes under way, in which a last row without an action awaits one."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from predstate.core.arrays import Bools, Floats
from predstate.core.episodes import Episodes
from predstate.core.schema import Schema
from predstate.io.logs import joined, log_options
from predstate.io.rows.assemble import assemble, prepare
from predstate.io.rows.order import first_rows, keep
from predstate.io.rows.reader import RowReader
from predstate.io.rows.review import check_alignment


class Open(NamedTuple):
    """E episodes with steps, and K that have only a first row."""

    log: Episodes | None  # None if E is 0
    schema: Schema
    names: Any  # (K,), or None without an episode column
    first: Floats  # (K, observation columns)
    context: Floats  # (K, context columns)
    allowed: Bools | None  # (E + K, actions): what may come next; all false where no row says
    unused: tuple[str, ...]


def read_open(source: Any, **options: Any) -> Open:
    reader = RowReader(source, log_options(**options))
    rows, codes = joined(reader), reader.settle()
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
    log, keys = None, list(new["episode"])
    if len(rows["action"]):
        log = assemble(rows, reader, codes)
        check_alignment(log, reader)
        log = replace(log, notes=tuple(reader.origin.notes))
        keys = [*rows["episode"][log.offsets[:-1]], *keys]
    unsaid = np.zeros(len(codes.schema.actions), bool)
    return Open(
        log,
        codes.schema,
        reader.names_of(new["episode"]),
        np.where(np.isnan(new["observation"]), new.get("before", np.nan), new["observation"]),
        new["context"],
        np.array([offers.get(key, unsaid) for key in keys]) if "allowed" in rows else None,
        tuple(name.strip() for name in reader.roles.unused),
    )
