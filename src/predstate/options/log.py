"""How to read a log."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    pass
