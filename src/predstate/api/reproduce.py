"""Rerunning the papers' experiments."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from predstate.core.files import staging
from predstate.core.parallel import start_workers
from predstate.errors import require
from predstate.experiments.experiment import Experiment, Point, Scale
from predstate.experiments.output import lines, write_csv, write_plot
from predstate.experiments.registry import EXPERIMENTS
from predstate.io.outputs import check_outputs, writing
from predstate.options.settings import Settings
from predstate.options.values import plain_options

_QUICK_SEEDS = 2


@dataclass(frozen=True)
class Reproduction:
    points: dict[str, list[Point]]  # by experiment
    files: list[Path]

    def summary(self) -> dict[str, Any]:
        """The files, and where each line ends: the mean over seeds and its standard error."""
        ends = [
            {"experiment": name, "panel": panel, "measure": measure, "series": series}
            | {"x": float(x[-1]), "mean": float(mean[-1]), "error": float(error[-1])}
            for name, points in self.points.items()
            for panel, measure, series, x, mean, error in lines(points)
        ]
        return {"files": [str(path) for path in self.files], "results": ends}


def experiments() -> dict[str, str]:
    """The name and the title of each experiment."""
    return {name: experiment.title for name, experiment in EXPERIMENTS.items()}


@plain_options
def reproduce(
    experiment: str | Sequence[str],
    out: str | Path,
    *,
    quick: bool = False,
    seed: int = 0,
    seeds: int | None = None,
    share: float = 1.0,
    problems: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Reproduction:
    """Run one experiment or several, and write NAME.csv and NAME.png for each into `out`.

    It runs `seeds` seeds from `seed`, on a `share` of the paper's episodes. In the thesis's
    figures, `problems` picks panels and `options` of `train` replace the thesis's settings.
    """
    names = [experiment] if isinstance(experiment, str) else list(experiment)
    require(names, "name an experiment: --list shows them")
    require(seed >= 0, f"--seed {seed}: give 0 or more")
    require(seeds is None or seeds >= 1, f"--seeds {seeds}: give 1 or more")
    require(0 < share <= 100, f"--share {share}: give a number above 0, at most 100")
    Settings().updated(**options)
    chosen = {name: _checked(name, problems, options) for name in names}
    points: dict[str, list[Point]] = {}
    memo: dict[str, Any] = {}
    files = sorted(Path(out, name + suffix) for name in chosen for suffix in (".csv", ".png"))
    check_outputs(files)
    with start_workers(jobs, scheduler) as workers:
        for name, each in chosen.items():
            count = seeds or (_QUICK_SEEDS if quick else each.seeds)
            panels = tuple(problems) or (each.problems[:1] if quick else each.problems)
            scale = Scale(quick, range(seed, seed + count), workers, share, panels, options, memo)
            points[name] = each.run(scale)
    with writing(files), staging(out) as scratch:
        for name, each in chosen.items():
            write_csv(points[name], scratch / f"{name}.csv")
            write_plot(each, points[name], scratch / f"{name}.png")
    return Reproduction(points, files)


def _checked(name: str, problems: Sequence[str], options: dict[str, Any]) -> Experiment:
    require(
        name in EXPERIMENTS, f"{name} is not an experiment: choose from {', '.join(EXPERIMENTS)}"
    )
    experiment = EXPERIMENTS[name]
    given = [*(["problem"] if problems else []), *options]
    flags = ", ".join(f"--{option.replace('_', '-')}" for option in given)
    require(experiment.problems or not given, f"{name} has fixed settings: leave out {flags}")
    require("checkpoint" not in options, "--checkpoint applies to train alone: leave it out")
    for problem in problems:
        require(
            problem in experiment.problems,
            f"--problem {problem}: {name} has {', '.join(experiment.problems)}",
        )
    return experiment
