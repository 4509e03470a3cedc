"""The search for a model: start large, merge down, then grow and merge again while it pays."""

from collections.abc import Callable
from functools import partial

import numpy as np

from predstate.core import progress
from predstate.core.encoder import Encoder
from predstate.core.episodes import Episodes
from predstate.core.parallel import Workers, generator
from predstate.learning import starts
from predstate.learning.counts import Counts
from predstate.learning.data import Data, Layout
from predstate.learning.em import anneal, converge
from predstate.learning.fit import Fit
from predstate.learning.merge import SHRINK, reduce


def near_best_fits(log: Episodes, seed: int, workers: Workers) -> list[Fit]:
    data = Layout.of(log, Encoder.fit(log)).code(log)
    rng = generator(seed, "starts")
    model = converge(anneal(starts.sticky(data, 24, rng), data, 200, rng), data, 10, shrink=SHRINK)
    return [Fit(converge(reduce(model, data)[-1], data, 30), data)]
