"""From users' options to an objective."""

from dataclasses import replace

from predstate.core.objective import Objective
from predstate.errors import InputError, require
from predstate.options.task import Goal


def risk_level(risk: str) -> float:
    """1 for the mean."""
    name, _, level = risk.lower().partition(":")
    try:
        return 1.0 if risk.lower() == "mean" else {"cvar": float(level)}[name]
    except (KeyError, ValueError):
        raise InputError(f"--risk {risk}: give mean or cvar:LEVEL, such as cvar:0.1") from None


def is_stated(goal: Goal) -> bool:
    return goal.long_run or goal.horizon is not None or goal.discount is not None


def objective_for(goal: Goal, default: Objective | None) -> Objective:
    risk = risk_level(goal.risk)
    if not is_stated(goal):
        if default is None:
            raise InputError(
                "nothing says what to maximise: give --horizon, --discount or --long-run"
            )
        return default if goal.risk == Goal().risk else replace(default, risk=risk)
    if goal.long_run:
        alone = goal.horizon is None and goal.discount is None
        require(alone, "--long-run has no horizon or discount: give one or the other")
    endless = goal.discount == 1 and goal.horizon is None
    require(not endless, "--discount 1 needs a --horizon. For the reward a step, give --long-run")
    return Objective(goal.horizon, 1.0 if goal.discount is None else goal.discount, risk)
