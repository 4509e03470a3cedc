"""predstate evaluate"""

import sys
from typing import Annotated

from cyclopts import Parameter

from predstate.cli.progress import progress_bars
from predstate.cli.shared import Json, answer, flat
from predstate.errors import require
from predstate.options.log import LogOptions
from predstate.options.rewards import RewardOptions
from predstate.options.settings import changed
from predstate.options.task import Goal, Task


def evaluate(
    *names: Annotated[str, Parameter(name="POLICY... SOURCE")],
    episodes: int | None = None,
    goal: Annotated[Goal, flat("Objective")] = Goal(),
    rewards: Annotated[RewardOptions, flat("Rewards")] = RewardOptions(),
    log: Annotated[LogOptions, flat("Log")] = LogOptions(),
    ignore: tuple[str, ...] = (),
    outliers: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    as_json: Json = False,
) -> None:
    """Run policies in a world, or estimate their value from a log.

    Parameters
    ----------
    names
        One or more policies, then a world or a log. A policy is a policy's file, a run's folder,
        random, always:ACTION, a table (a file, or OBSERVATION=ACTION,...) or FILE.py:FUNCTION.
    episodes
        How many episodes each policy runs in a world.
    ignore
        A column that the review may pass over, such as an outcome. It may repeat.
    outliers
        For a few rewards far from the rest: keep them, or replace them with usual ones.
    seed
        Results depend on the seed, not on the jobs.
    jobs
        How many cores to use. The default is all.
    """
    from predstate.api.evaluate import evaluate

    require(len(names) >= 2, "give a policy, then a world or a log: evaluate POLICY SOURCE")
    with progress_bars():
        options = changed(goal, rewards, log, Task(ignore=ignore, outliers=outliers))
        found = evaluate(names[:-1], names[-1], episodes=episodes, seed=seed, jobs=jobs, **options)
    for warning in found.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    answer(as_json, found.summary(), repr(found))
