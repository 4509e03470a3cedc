"""Long work announces its stages; whoever shows them, such as the command line, listens."""

from collections.abc import Callable
from contextvars import ContextVar

Listener = Callable[[str, float], None]
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(stage: str, share_done: float) -> None:
    if listen := listener.get():
        listen(stage, share_done)
