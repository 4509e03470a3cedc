"""Rewards that the user supplies, and an action that stops the episode."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from predstate.errors import InputError, require


@dataclass(frozen=True, kw_only=True)
class RewardOptions:
    """Supplied rewards add to the logged ones. In Python, LABEL=VALUE pairs may be a dict."""

    observation_reward: tuple[str, ...] = ()
    """LABEL=VALUE: earned on seeing this observation. Repeat it for several."""
    action_reward: tuple[str, ...] = ()
    """LABEL=VALUE: earned on taking this action. Repeat it for several."""
    step_cost: float = 0.0
    """Paid at every step."""
    reward_function: str | None = None
    """FILE.py:NAME, a function of the action and the observation. In Python, the function."""
    logged_rewards: bool = True
    """Whether the source's own rewards still count."""
    stop_reward: float | None = None
    """Add an action that ends the episode and pays this."""
    stop_observation: str | None = None
    """Stopping pays only if one more step would show this observation."""
    stop_test: str | None = None
    """The action of that last step. Alone: stopping pays this action's reward."""
    stop_label: str = "stop"
    """The name of the stop action."""

    def __post_init__(self) -> None:
        for name in ("observation_reward", "action_reward"):
            given = getattr(self, name) or ()
            if isinstance(given, Mapping):
                given = [f"{label}={value}" for label, value in given.items()]
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
            self.pairs(name)
        _number(self.step_cost, f"--step-cost {self.step_cost}")
        _number(self.stop_reward or 0, f"--stop-reward {self.stop_reward}")

    def pairs(self, name: str) -> list[tuple[str, float]]:
        found = []
        for text in getattr(self, name):
            label, sign, value = str(text).rpartition("=")
            option = f"--{name.replace('_', '-')} {text}"
            require(sign, f"{option}: give LABEL=VALUE")
            found.append((label, _number(value, option)))
        return found

    @property
    def stops(self) -> bool:
        return (self.stop_reward, self.stop_observation, self.stop_test) != (None, None, None)

    @property
    def given(self) -> bool:
        return self != RewardOptions(stop_label=self.stop_label)


def _number(value: float | str, option: str) -> float:
    try:
        if math.isfinite(float(value)):
            return float(value)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{option}: the value must be a finite number")
