from pathlib import Path
from typing import Annotated

from predstate.cli.progress import progress_bars
from predstate.cli.shared import Json, answer, flat
from predstate.options.settings import changed
from predstate.options.task import Goal

_STOPS = {"bounds met": "The bounds met", "time": "Time was up", "interrupt": "Stopped"}


def solve(
    source: str,
    /,
    *,
    time: float = 60.0,
    out: Path | None = None,
    goal: Annotated[Goal, flat("Objective")] = Goal(),
    see_rewards: bool | None = None,
    precision: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    as_json: Json = False,
) -> None:
    """Plan in a known or saved model. Ctrl-C stops early, and keeps the best policy so far.

    Parameters
    ----------
    source
        A .POMDP file, a saved model or a built-in name.
    time
        Stop after this many seconds, if the bounds have not met.
    out
        Where to write the policy: .npz, .alpha, .policy, .pg, .dot or .json.
    see_rewards
        Whether rewards update the state. By default they do, except in a .POMDP file.
    precision
        Stop when the bounds are this close. The default is 0.001, or 0.002% of the value.
    seed
        Results depend on the seed and the time limit, not on the jobs.
    jobs
        How many cores to use. The default is all.
    """
    from predstate.api.solve import solve

    with progress_bars():
        found = solve(
            source,
            time=time,
            out=out,
            see_rewards=see_rewards,
            precision=precision,
            seed=seed,
            jobs=jobs,
            **changed(goal),
        )
    summary = found.summary()
    lines = [
        f"Maximised {summary['objective']['text']}. "
        f"{_STOPS[found.stopped]} after {found.seconds:.2f} s.",
        f"The policy earns at least {found.lower_bound:.7g}, "
        f"and none can earn more than {found.upper_bound:.7g}.",
        f"Wrote {out}. {found.note}".strip() if out else "Give --out FILE to keep the policy.",
    ]
    answer(as_json, summary, "\n".join(lines))
