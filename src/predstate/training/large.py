"""Problems too large for a small exact model: compressed states and a neural fitted learner."""

import numpy as np

from predstate.core.encoder import Alphabet
from predstate.core.episodes import Episodes

MOST_OBSERVATIONS = 512
_JUDGED_STEPS = 100_000
_RECENT_STEPS = 200_000


def is_large(log: Episodes) -> bool:
    """Whether there are too many distinct observations to learn an operator for each."""
    return (
        len(Alphabet.fit(log.schema.observations, log.observation[:_JUDGED_STEPS]))
        > MOST_OBSERVATIONS
    )


def recent(log: Episodes, steps: int = _RECENT_STEPS) -> Episodes:
    """The last episodes: just enough to hold this many steps."""
    first = np.searchsorted(log.offsets, max(log.steps - steps, 0), "right") - 1
    return log.take(slice(first, None))


def learning_rate(steps: int) -> float:
    return 2e-3 / (1 + steps / 1e6) ** 0.5
