"""Settings of the fitted learners."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class FittedOptions:
    pass
