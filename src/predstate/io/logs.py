"""Reading a log into memory."""

import dataclasses
import difflib
from typing import Any

import numpy as np

from predstate.core.episodes import Episodes
from predstate.errors import InputError
from predstate.io.rows.assemble import assemble
from predstate.io.rows.reader import RowReader, Rows
from predstate.options.log import LogOptions


def log_options(**options: Any) -> LogOptions:
    known = [field.name for field in dataclasses.fields(LogOptions)]
    for key in options.keys() - set(known):
        hint = "".join(f" Did you mean {k}?" for k in difflib.get_close_matches(key, known, 1))
        raise InputError(f"{key} is not an option for reading a log.{hint}")
    return LogOptions(**options)


def joined(batches: list[Rows]) -> Rows:
    """Uses the batches up, a column at a time."""
    return {role: np.concatenate([b.pop(role) for b in batches]) for role in list(batches[0])}


def read_log(source: Any, **options: Any) -> Episodes:
    """Read a log from a file, a folder of Parquet files, a frame or a list of sequences.

    The options are the fields of `LogOptions`, such as `episode="patient"`.
    """
    reader = RowReader(source, log_options(**options))
    rows = joined(list(reader))
    return assemble(rows, reader, reader.settle())
