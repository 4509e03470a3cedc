"""predstate act"""

import sys
from pathlib import Path
from typing import Annotated

from predstate.cli.shared import Json, answer, flat
from predstate.cli.stdout import use_utf8
from predstate.options.log import LogOptions
from predstate.options.settings import changed


def act(
    policy: str,
    log: str,
    /,
    *,
    out: Path | None = None,
    reading: Annotated[LogOptions, flat("Log")] = LogOptions(),
    seed: int = 0,
    as_json: Json = False,
) -> None:
    """Give the next action for every open episode of a log.

    Parameters
    ----------
    policy
        A policy.npz, or the folder of a run.
    log
        The episodes so far. Those marked as ended are left out.
    out
        Write the table here (.csv, .tsv, .jsonl or .parquet) instead of printing it.
    seed
        For a policy that draws its actions.
    """
    from predstate.api.act import advise
    from predstate.io.outputs import check_outputs, log_files, require_outside, run_files, writing
    from predstate.io.table_writer import table_format, table_text, write_table

    if out is not None:
        table_format(out)
        check_outputs([out], run_files(policy), log_files(log))
        require_outside(out, log)
    advice = advise(policy, log, seed=seed, **changed(reading))
    table = advice.table
    for warning in advice.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if out is None:
        use_utf8()
    else:
        with writing([out]):
            write_table(table, out)
    text = table_text(table).rstrip("\n") if out is None else f"Wrote {len(table):,} rows to {out}"
    answer(as_json, advice.summary() if as_json else {}, text)
