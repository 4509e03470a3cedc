"""The search for a model: start large, merge down, then grow and merge again while it pays."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from predstate.core import progress
from predstate.core.encoder import Encoder
from predstate.core.episodes import Episodes
from predstate.core.parallel import Workers, generator
from predstate.errors import require
from predstate.learning import lanes, starts
from predstate.learning.counts import PENALTY, Counts
from predstate.learning.data import Data, Layout
from predstate.learning.em import converge
from predstate.learning.fit import Fit
from predstate.learning.lanes import LENIENT, Lane
from predstate.learning.merge import SHRINK, reduce
from predstate.learning.spectral import learn_spectral
from predstate.learning.whole import fit_whole
from predstate.options.spectral import SpectralOptions

Parts = Sequence[Callable[[], Episodes]]

_START_STEPS = 60_000  # the starts see this much of the log
_SEARCH_STEPS = 400_000  # and growth this much
_WORK = 4.5  # nominal seconds, for a log of up to _START_STEPS
_GAIN = 3.0  # nats that make a round worth another
_DOUBT = (PENALTY, LENIENT, 0.7)  # the best model under each of these penalties is near-best
_STAGE = "Learning the model"


def _starts(log: Episodes, layout: Layout, seed: int) -> list[Lane]:
    options = SpectralOptions(rank=12, history_length=2, test_length=2)
    states = learn_spectral(log, "cpsr", options, seed=seed).follow(log, keep=True).before
    return [
        partial(lanes.random_start, starts.cloned, 32, False),
        partial(lanes.random_start, starts.sticky, 24, False),
        partial(lanes.spectral_start, states),
        partial(lanes.random_start, starts.sticky, 12, True),
    ]


def _best(pool: list[Counts], penalty: float = LENIENT) -> Counts:
    return max(pool, key=lambda model: model.merit(penalty))


def _round(
    data: Data, work: list[Lane], workers: Workers, *seed: int
) -> tuple[list[Counts], float]:
    tasks = [(lane, generator(*seed, i)) for i, lane in enumerate(work)]
    models, spent = zip(*workers.map(partial(lanes.run, data), tasks), strict=True)
    return list(models), sum(spent)


def _grow(pool: list[Counts], data: Data, budget: float, seed: int, workers: Workers) -> None:
    """Add to the pool until two rounds in a row gain nothing, or the work is spent."""
    spent, last, stale = 0.0, 0.0, 0
    while stale < 2 and spent + last / 2 < budget:
        best = _best(pool)
        if not lanes.fits_in_memory(data, best.size + 40):
            break
        work: list[Lane] = [partial(lane, best) for lane in lanes.GROWTH]
        models, last = _round(data, work, workers, seed, len(pool))
        pool += models
        spent += last
        stale = 0 if _best(pool).merit(LENIENT) > best.merit(LENIENT) + _GAIN else stale + 1
        progress.report(_STAGE, 0.3 + 0.6 * min(1, spent / budget))


def _search(
    log: Episodes, layout: Layout, seed: int, workers: Workers, effort: float
) -> tuple[list[Counts], Data]:
    data = layout.code(log).sample(_SEARCH_STEPS, generator(seed, "sample"))
    small = log.sample(_START_STEPS, seed)
    work = _starts(small, layout, seed)
    if lanes.fits_in_memory(data, layout.encoder.n_observations + 1):
        work.append(lanes.observed_start)
    pool, _ = _round(first := layout.code(small), work, workers, seed, 0)
    progress.report(_STAGE, 0.3)
    _grow(pool, first, _WORK * effort, seed, workers)
    if data.steps > first.steps:
        # More data justifies more states.
        leaders = list(dict.fromkeys(_best(pool, penalty) for penalty in _DOUBT))
        pool = workers.map(partial(converge, data=data, passes=10, shrink=SHRINK), leaders)
        _grow(pool, data, _WORK * effort * data.steps / _START_STEPS, seed + 1, workers)
    return pool, data


def _finish(data: Data, task: tuple[Counts, float]) -> Counts:
    """EM is slowest on the rare states that matter most, so the last passes are many."""
    model, penalty = task
    model = reduce(model, data, penalty) if penalty > LENIENT else model
    return converge(model, data, 100, max(0.01, 2e-7 * data.steps), SHRINK / 3)


def near_best_fits(
    log: Episodes, seed: int, workers: Workers, parts: Parts = (), effort: float = 1.0
) -> list[Fit]:
    """The models that the log cannot tell apart, the preferred one first.

    `parts` are the whole of a streamed log, of which `log` is a sample.
    """
    progress.report(_STAGE, 0)
    encoder = Encoder.fit(log)
    layouts = [Layout.of(log, encoder)]
    if log.reward is None and encoder.n_actions == 1 and encoder.n_observations <= 100:
        layouts.append(Layout.of(log, encoder, joint=True))
    cells = len(layouts[0].emit_action) * 32
    require(
        cells <= 3_000_000,
        f"{encoder.n_observations:,} observations are too many to fit by likelihood: "
        "use --model cpsr",
    )
    pool, data = max(
        (_search(log, layout, seed, workers, effort) for layout in layouts),
        key=lambda found: _best(found[0]).merit() / found[1].steps,
    )
    tasks: list[tuple[Counts, float]] = []
    for penalty in _DOUBT:
        model = _best(pool, penalty)
        if all(model.size != other.size for other, _ in tasks):
            tasks.append((model, penalty))
    models = sorted(workers.map(partial(_finish, data), tasks), key=lambda model: -model.merit())
    distinct = {model.size: model for model in reversed(models)}
    fits = [Fit(model, data) for model in models if distinct[model.size] is model]
    if parts or data.steps < log.steps / 1.01:
        fits = fit_whole(fits, parts or _parts(log), workers)
    progress.report(_STAGE, 1)
    return fits


def _parts(log: Episodes) -> Parts:
    cuts = np.unique(np.searchsorted(log.offsets, np.arange(0, log.steps, 250_000)))
    cuts = np.unique(np.append(cuts, len(log)))
    return [partial(log.take, slice(a, b)) for a, b in zip(cuts, cuts[1:], strict=False)]
