"""Settings of policy gradient."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class GradientOptions:
    pass
