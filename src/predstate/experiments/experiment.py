"""What an experiment is: a function from a scale to measured points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from predstate.core.parallel import Workers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Point(NamedTuple):
    """One measurement. A plot has a pane for each panel and measure, and a line for each series."""

    panel: str  # the problem
    measure: str  # the y axis
    series: str  # the method
    seed: int
    x: float
    y: float


@dataclass(frozen=True)
class Scale:
    """How much to run."""

    quick: bool  # seconds, to check that it runs
    seeds: range
    workers: Workers
    share: float = 1.0  # of the paper's episodes
    problems: tuple[str, ...] = ()  # those of the experiment's problems to run
    options: Mapping[str, Any] = field(default_factory=dict)  # of `train`, replacing the paper's
    memo: dict[str, Any] = field(default_factory=dict)  # runs that several experiments share


@dataclass(frozen=True)
class Experiment:
    title: str
    x_label: str
    run: Callable[[Scale], list[Point]]
    log_measures: tuple[str, ...] = ()  # drawn on a logarithmic axis
    seeds: int = 5  # how many to run by default
    draw: "Callable[[Figure, list[Point]], None] | None" = None  # replaces the line plot
    problems: tuple[str, ...] = ()  # if it has any, it honours a scale's problems and options
