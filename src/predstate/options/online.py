"""Settings of online training."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class OnlineOptions:
    pass
