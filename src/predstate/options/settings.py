"""All the settings of a job. Python takes them as flat keywords, the command as flat options."""

import dataclasses
import difflib
from dataclasses import dataclass, field
from typing import Any

from predstate.errors import InputError
from predstate.options.fitted import FittedOptions
from predstate.options.gradient import GradientOptions
from predstate.options.log import LogOptions
from predstate.options.online import OnlineOptions
from predstate.options.rewards import RewardOptions
from predstate.options.spectral import SpectralOptions
from predstate.options.task import Goal, Task
from predstate.options.values import plain


@dataclass(frozen=True)
class Settings:
    """No two groups share a field's name."""

    goal: Goal = field(default_factory=Goal)
    task: Task = field(default_factory=Task)
    log: LogOptions = field(default_factory=LogOptions)
    rewards: RewardOptions = field(default_factory=RewardOptions)
    spectral: SpectralOptions = field(default_factory=SpectralOptions)
    fitted: FittedOptions = field(default_factory=FittedOptions)
    online: OnlineOptions = field(default_factory=OnlineOptions)
    gradient: GradientOptions = field(default_factory=GradientOptions)

    def updated(self, **options: Any) -> "Settings":
        groups = {name: _updated(group, options) for name, group in vars(self).items()}
        known = [key for group in groups.values() for key in vars(group)]
        for key in options.keys() - set(known):
            hint = "".join(f" Did you mean {k}?" for k in difflib.get_close_matches(key, known, 1))
            raise InputError(f"{key} is not an option.{hint}")
        return Settings(**groups)


def _updated(group: Any, options: dict[str, Any]) -> Any:
    given = [field for field in dataclasses.fields(group) if field.name in options]
    return dataclasses.replace(
        group, **{field.name: plain(field.name, options[field.name], field.type) for field in given}
    )


def changed(*groups: Any) -> dict[str, Any]:
    """The options of these groups that differ from their defaults, as flat keywords."""
    return {
        key: value
        for group in groups
        for key, value in vars(group).items()
        if value != getattr(type(group)(), key)
    }
