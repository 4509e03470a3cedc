"""What to maximise, and how."""

from dataclasses import dataclass

from predstate.errors import require


@dataclass(frozen=True, kw_only=True)
class Goal:
    horizon: int | None = None
    """Sum the rewards of this many steps."""
    discount: float | None = None
    """Weigh each step this much less than the last. Alone, it has no horizon."""
    long_run: bool = False
    """Maximise the reward a step of a process that goes on."""
    risk: str = "mean"
    """mean, or cvar:LEVEL. cvar:0.1 is the mean of the worst tenth of returns."""


@dataclass(frozen=True, kw_only=True)
class Task:
    model: str = "auto"
    """auto, refined, tpsr, cpsr, compressed, exact, or none (the last observation alone)."""
    agent: str = "auto"
    """auto, plan, fitted-q, categorical, quantile, psr-policy or fsc."""
    episodes: int | None = None
    """For a world: the whole budget. From 1,000 up, a tenth goes to evaluation."""
    see_rewards: bool = True
    """Whether rewards update the state."""
    frontier: bool = False
    """Also plan for several CVaR levels, and show mean against CVaR in the report."""
    ignore: tuple[str, ...] = ()
    """A column that the review may pass over, such as an outcome. It may repeat."""
    outliers: str | None = None
    """For a few rewards far from the rest: keep them, or replace them with usual ones."""
    seed: int = 0
    """Results depend on the seed, not on the jobs."""
    jobs: int | None = None
    """How many cores to use. The default is all."""
    scheduler: str | None = None
    """The address of a Dask scheduler to spread the work over."""

    def __post_init__(self) -> None:
        names = [self.ignore] if isinstance(self.ignore, str) else self.ignore or ()
        object.__setattr__(self, "ignore", tuple(map(str, names)))
        choice = self.outliers
        require(choice in (None, "keep", "replace"), f"--outliers {choice}: give keep or replace")
