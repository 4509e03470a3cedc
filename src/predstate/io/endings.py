"""What a log's endings say about the objective."""

from predstate.core.episodes import Episodes
from predstate.core.objective import MAX_HORIZON, Objective

_LONGEST_FIXED = 1000  # episodes of one length beyond this are pieces of a process that goes on


def log_objective(log: Episodes) -> Objective:
    """The objective that a log suggests."""
    lengths = log.lengths
    longest = int(lengths.max())
    if len(log) == 1 or longest > MAX_HORIZON:
        return Objective()
    if log.terminated is not None and log.terminated.any():
        return Objective(longest)
    if lengths.min() == longest:
        return Objective(longest if longest <= _LONGEST_FIXED else None)
    return Objective()
