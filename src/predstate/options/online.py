"""Settings of online training."""

from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

from predstate.errors import require


@dataclass(frozen=True, kw_only=True)
class OnlineOptions:
    epsilon: float | None = None
    """Train in epochs, taking a random action this often. In epochs the default is 0.3."""
    epochs: int | None = None
    """How many epochs, the first random one included. The default is 10."""
    initial_episodes: int | None = None
    """The random episodes of the first epoch (initialSampling)."""
    epoch_episodes: int | None = None
    """The episodes of each later epoch (samplingBatch)."""
    evaluation: int | None = None
    """Episodes without exploration after each epoch, for the learning curve."""
    fixed_after: int | None = None
    """Stop rebuilding the model after this many epochs. 1 keeps the first model."""
    checkpoint: Path | None = None
    """A folder in which each epoch is saved. The same command resumes from it."""

    def __post_init__(self) -> None:
        epsilon = self.epsilon
        require(epsilon is None or 0 <= epsilon <= 1, f"--epsilon {epsilon}: give 0 to 1")
        for name in ("epochs", "initial_episodes", "epoch_episodes", "evaluation", "fixed_after"):
            value = getattr(self, name)
            require(
                value is None or (isinstance(value, Integral) and int(value) >= 1),
                f"--{name.replace('_', '-')} {value}: give a whole number, 1 or more",
            )

    @property
    def in_epochs(self) -> bool:
        """Whether the user asked for equal epsilon-greedy epochs."""
        given = self.epsilon, self.epochs, self.initial_episodes, self.epoch_episodes
        return any(value is not None for value in given)
