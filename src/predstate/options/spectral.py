"""Settings of TPSR and CPSR."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SpectralOptions:
    pass
