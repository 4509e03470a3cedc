"""Bins for numbers: readings, and rewards that take many values."""

import numpy as np

from predstate.core.arrays import Floats


def bin_edges(values: Floats, most: int) -> Floats:
    """Ascending edges that cut `values` into at most `most` bins."""
    distinct = np.unique(values)
    if len(distinct) <= most:
        return (distinct[1:] + distinct[:-1]) / 2
    return np.unique(np.quantile(values, np.arange(1, most) / most))
