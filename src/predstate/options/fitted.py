"""Settings of the fitted learners."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class FittedOptions:
    regressor: Any = "auto"
    """auto, cells, linear, trees or network. In Python, also any scikit-learn regressor."""
    rounds: int | None = None
    """Rounds of fitted iteration (the thesis's maxQIteration). By default, the objective's."""
    learner_discount: float | None = None
    """The discount to learn with. What is reported keeps the objective's own."""
    atoms: int | None = None
    """How many atoms or quantiles a return distribution has."""
    v_min: float | None = None
    """The lowest atom of a fixed, even grid. By default the atoms follow the returns."""
    v_max: float | None = None
    """The highest atom of that grid."""
    cells: int | None = None
    """The most groups of similar states to tell apart."""
    experience: str = "log"
    """Learn from the log, or inside the model: sampled, or expected (the backup of Eq. 4.4)."""
