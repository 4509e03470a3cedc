"""`train`: all of it, in one call."""

from pathlib import Path
from typing import Any

from predstate.api.run import Run
from predstate.api.sources import is_world, open_parts, open_world
from predstate.core.parallel import start_workers
from predstate.options.settings import Settings
from predstate.training.train import train_on_log, train_on_world


def train(source: Any, out: str | Path | None = None, **options: Any) -> Run:
    """From a log or a world to a model, a policy, its return distribution and its value.

    Takes the command's options as keywords. With `out`, it also writes the run's folder.
    """
    settings, saving = Settings().updated(**options), out is not None
    task, own_checkpoint = settings.task, None
    with start_workers(task.jobs, task.scheduler) as workers:
        if is_world(source):
            world = open_world(source)
            if out is not None and settings.online.checkpoint is None:
                own_checkpoint = Path(out, ".checkpoint")
                settings = settings.updated(checkpoint=own_checkpoint)
            result = train_on_world(world, settings, workers, saving)
        else:
            with open_parts(source, settings.log) as (log, parts, steps):
                result = train_on_log(log, settings, workers, parts, saving)
            result.whole_steps = steps
        result.settings = Settings().updated(**options)
        run = Run(**vars(result), source=str(source) if isinstance(source, str | Path) else None)
        if out is not None:
            run.save(out)
    if own_checkpoint is not None:
        from predstate.training.checkpoint import discard

        discard(own_checkpoint)
    return run
