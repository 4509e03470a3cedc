"""Settings of TPSR and CPSR."""

from dataclasses import dataclass
from numbers import Integral

from predstate.errors import require

MOST_RANK, MOST_LENGTH, MOST_PROJECTION_SIZE = 128, 8, 2048
_CHOICES = {"projection": ("spherical", "rademacher", "hashed"), "starts": ("fixed", "random")}


@dataclass(frozen=True, kw_only=True)
class SpectralOptions:
    rank: int | None = None
    """The size of the state (svdDim). The default is chosen on held-out episodes."""
    history_length: int | None = None
    """The most events in a history (maxHistLen). The default is chosen on held-out episodes."""
    test_length: int | None = None
    """The most events in a test (maxTestLen). The default is chosen on held-out episodes."""
    projection: str = "spherical"
    """CPSR's random projection: spherical, rademacher or hashed."""
    projection_size: int = 250
    """The length of a projected test or history in CPSR (projDim)."""
    starts: str = "fixed"
    """fixed: episodes begin in a state of their own. random: anywhere (RandomInit)."""

    def __post_init__(self) -> None:
        limits = {
            "rank": MOST_RANK,
            "history_length": MOST_LENGTH,
            "test_length": MOST_LENGTH,
            "projection_size": MOST_PROJECTION_SIZE,
        }
        for name, most in limits.items():
            value = getattr(self, name)
            require(
                value is None or (isinstance(value, Integral) and 1 <= int(value) <= most),
                f"--{name.replace('_', '-')} {value}: give a whole number from 1 to {most:,}",
            )
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            require(value in choices, f"--{name} {value}: choose one of {', '.join(choices)}")
