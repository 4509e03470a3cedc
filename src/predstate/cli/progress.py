"""Progress bars on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from predstate.core.progress import listener


@contextmanager
def progress_bars() -> Iterator[None]:
    """A bar on standard error for each stage that reports, cleared at the end.

    Nothing is shown, or imported, when standard error is not a terminal.
    """
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        SpinnerColumn,
        TaskID,
        TextColumn,
        TimeElapsedColumn,
    )

    name = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(finished_text="✓"), name, BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    stages: dict[str, TaskID] = {}

    def show(stage: str, share_done: float) -> None:
        if stage not in stages:
            stages[stage] = bars.add_task(stage, total=1.0)
        bars.update(stages[stage], completed=share_done)

    token = listener.set(show)
    try:
        with bars:
            yield
    finally:
        listener.reset(token)
