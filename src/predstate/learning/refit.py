"""The same states, fitted to a resample or to a part of the log."""

from predstate.core.arrays import Floats
from predstate.learning.em import converge
from predstate.learning.fit import Fit

_PASSES = 10


def refit(fit: Fit, weights: Floats, passes: int = _PASSES) -> Fit:
    """With a weight for each episode of the log that `fit` was learned from; 0 leaves one out."""
    data = fit.data.weighted(weights[fit.data.episode[fit.data.used]])
    return Fit(converge(fit.counts, data, passes), data)
