"""Settings of policy gradient."""

import math
from dataclasses import dataclass

from predstate.errors import require

CRITICS = ("auto", "model", "table")
MAX_NODES = 64


@dataclass(frozen=True, kw_only=True)
class GradientOptions:
    critic: str = "auto"
    """For psr-policy and fsc: model, table (sampled histories), or auto (the table if it fills)."""
    nodes: int = 24
    """The most core histories, or controller nodes."""
    natural_gradient: bool = True
    """Follow the natural gradient rather than the plain one."""
    gradient_effort: float = 1.0
    """Multiplies the work spent on restarts."""

    def __post_init__(self) -> None:
        require(self.critic in CRITICS, f"--critic {self.critic}: choose one of {list(CRITICS)}")
        require(
            self.nodes in range(1, MAX_NODES + 1),
            f"--nodes {self.nodes}: give a whole number from 1 to {MAX_NODES}",
        )
        require(
            0 < self.gradient_effort < math.inf,
            f"--gradient-effort {self.gradient_effort}: give a number above 0",
        )
