from pathlib import Path
from typing import Annotated

from predstate.cli.progress import progress_bars
from predstate.cli.shared import Json, answer, flat
from predstate.options.fitted import FittedOptions
from predstate.options.gradient import GradientOptions
from predstate.options.log import LogOptions
from predstate.options.online import OnlineOptions
from predstate.options.rewards import RewardOptions
from predstate.options.settings import changed
from predstate.options.spectral import SpectralOptions
from predstate.options.task import Goal, Task


def train(
    source: str,
    /,
    *,
    out: Path,
    goal: Annotated[Goal, flat("Objective")] = Goal(),
    task: Annotated[Task, flat("Method")] = Task(),
    log: Annotated[LogOptions, flat("Reading a log")] = LogOptions(),
    rewards: Annotated[RewardOptions, flat("Rewards")] = RewardOptions(),
    online: Annotated[OnlineOptions, flat("Sampling a world")] = OnlineOptions(),
    spectral: Annotated[SpectralOptions, flat("TPSR and CPSR")] = SpectralOptions(),
    fitted: Annotated[FittedOptions, flat("Fitted learners")] = FittedOptions(),
    gradient: Annotated[GradientOptions, flat("Policy gradient")] = GradientOptions(),
    as_json: Json = False,
) -> None:
    """From a log or a world to a model, a policy, its value and a report.

    Parameters
    ----------
    source
        A log, a built-in's name, a .POMDP file or gym:ID.
    out
        The folder for model.npz, policy.npz, summary.json and report.html.
    """
    from predstate.api.train import train
    from predstate.report.words import answer_text

    options = changed(goal, task, log, rewards, online, spectral, fitted, gradient)
    with progress_bars():
        run = train(source, out, **options)
    answer(as_json, run.summary(), f"Report: {out / 'report.html'}\n\n{answer_text(run)}")
