"""What an experiment is: a function from a scale to measured points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from predstate.core.parallel import Workers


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


@dataclass(frozen=True)
class Experiment:
    title: str
    x_label: str
    run: Callable[[Scale], list[Point]]
    log_measures: tuple[str, ...] = ()  # drawn on a logarithmic axis
