"""Does a column that was left out explain both the logger's choices and their results?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from predstate.core.arrays import Floats, Ints, owners
from predstate.core.episodes import Episodes
from predstate.core.objective import Objective
from predstate.core.parallel import generator
from predstate.core.returns import Interval
from predstate.core.schema import Column
from predstate.errors import InputError
from predstate.learning.em import converge
from predstate.learning.fit import Fit
from predstate.policies.policy import Policy
from predstate.trust.ensemble import try_in
from predstate.trust.interval import Prepare

_MOST_GROUPS = 8
_MOST_COLUMNS = 6
_STEPS = 60_000


def _groups(column: Column, cells: Floats) -> Ints:
    """The commonest labels and the rest, or ranges of numbers."""
    cells = np.nan_to_num(cells, nan=-np.inf)
    distinct, where, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if len(distinct) <= _MOST_GROUPS:
        return where
    if column.labels is None:
        return np.unique((counts.cumsum() - counts) * 5 // len(cells), return_inverse=True)[1][
            where
        ]
    return np.argsort(np.argsort(-counts, kind="stable")).clip(max=_MOST_GROUPS - 1)[where]


def _steering(log: Episodes, groups: Ints) -> float:
    """The p-value of a G-test that the actions do not depend on the group."""
    actions = len(log.schema.actions)
    cells = groups[owners(log.offsets)] * actions + log.action
    table = np.bincount(cells, minlength=(groups.max() + 1) * actions).reshape(-1, actions)
    expected = np.outer(table.sum(1), table.sum(0)) / log.steps
    g = 2 * (table * np.log((table + 1e-300) / (expected + 1e-300))).sum()
    return float(chdtrc(max(1, (len(table) - 1) * (actions - 1)), max(g, 0)))


def _within(fit: Fit, groups: Ints) -> Iterator[Fit]:
    """The model refitted in each group. Where a group shows nothing, the whole log stands in."""
    layout, (start, move, emit) = fit.data.layout, fit.counts.tables
    prior = replace(
        fit.counts,
        start=start / start.sum() * 1e-3,
        move=move / fit.visits.clip(1)[layout.parts[0], :, None],
        emit=emit / fit.counts.occupancy.clip(1),
    )
    own = groups[fit.data.episode[fit.data.used]]
    for group in range(groups.max() + 1):
        data = fit.data.weighted((own == group).astype(float))
        yield Fit(converge(fit.counts, data, 15, prior=prior), data) if data.steps else fit


def refuse_confounded(
    log: Episodes,
    fit: Fit,
    policy: Policy,
    objective: Objective,
    value: Interval,
    gain: Interval,
    ignore: Sequence[str],
    prepare: Prepare,
    seed: int,
) -> None:
    """Stop if, group by group, the policy is worth something far from `value`."""
    grouped = {
        c.name: _groups(c, cells[log.offsets[:-1]])
        for c, cells in log.covariates.items()
        if c.name not in ignore
    }
    steering = {name: _steering(log, groups) for name, groups in grouped.items()}
    suspects = sorted((name for name in grouped if steering[name] < 1e-3), key=steering.__getitem__)
    for name in suspects[:_MOST_COLUMNS]:
        share = np.bincount(grouped[name]) / len(log)
        models = [prepare(each.model) for each in (*_within(fit, grouped[name]), fit)]
        rng = generator(seed, "confounding")
        returns = try_in(models, policy, replace(objective, risk=1.0), _STEPS, rng).returns
        weights = np.append(share, -1)
        shift = float(weights @ returns.mean(1))
        noise = float(np.sqrt(weights**2 @ returns.var(1) / returns.shape[1]))
        beyond_doubt = abs(shift) > (value.high - value.low) / 2 + 2 * noise
        if beyond_doubt and abs(shift) > abs(gain.mean) / 3:
            raise InputError(
                f"the unused column {name!r} confounds the answer: it is tied both to the logged "
                f"actions and to their results. Without it the policy seems worth "
                f"{value.mean:.4g}; with it, {value.mean + shift:.4g}. If it is known before the "
                f"first action, give --context {name}. If it is an outcome, give --ignore {name}"
            )
