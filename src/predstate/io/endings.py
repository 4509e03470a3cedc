"""What a log's endings say about the objective."""

import numpy as np

from predstate.core.arrays import Floats, Ints
from predstate.core.encoder import Encoder
from predstate.core.episodes import Episodes
from predstate.core.objective import MAX_HORIZON, Objective
from predstate.core.schema import UNSEEN
from predstate.errors import InputError

_LONGEST_FIXED = 1000  # episodes of one length beyond this are pieces of a process that goes on
_SAMPLE_STEPS = 500_000


def _telling_event(event: Ints, last: Floats, expected: Floats) -> int | None:
    """An event after which episodes stop at least three times as often as after the others."""
    known = event >= 0
    seen = np.bincount(event[known], last[known], 1)
    due = np.bincount(event[known], expected[known], 1) + 1e-9
    total = seen.sum()
    rest, rest_due = total - seen + 1e-9, np.maximum(due.sum() - due, 1e-9)
    evidence = seen * np.log((seen + 1e-9) / due) + rest * np.log(rest / rest_due)
    evidence[(seen * rest_due < 3 * due * rest) | (seen < 0.1 * total + 1)] = 0
    return int(evidence.argmax()) if evidence.max() > 10 + np.log(len(seen)) else None


def predicted_ending(log: Episodes) -> str | None:
    """In words, an event that tends to be an episode's last, beyond what its time explains."""
    log = log.sample(_SAMPLE_STEPS)
    time, last = log.time, np.zeros(log.steps)
    last[log.offsets[1:] - 1] = 1
    expected = (np.bincount(time, last) / np.bincount(time))[time]
    encoder = Encoder.fit(log)
    steps = encoder.encode(log).steps
    seen = steps.observation
    if (seen[last > 0] == UNSEEN).all():  # what followed each last action was never logged
        seen = np.where(time > 0, np.roll(seen, 1), UNSEEN)
    if (code := _telling_event(seen, last, expected)) is not None:
        return f"the observation {encoder.observations.labels[code]!r}"
    if (code := _telling_event(steps.action, last, expected)) is not None:
        return f"the action {log.schema.actions[code]!r}"
    paid = steps.action * encoder.n_rewards + steps.reward_code
    if encoder.rewards is not None and (code := _telling_event(paid, last, expected)) is not None:
        return f"a reward of about {encoder.rewards.means.flat[code]:.3g}"
    return None


def log_objective(log: Episodes) -> Objective:
    """The objective that a log suggests. Raises if its endings need the user's word."""
    lengths = log.lengths
    longest = int(lengths.max())
    if len(log) == 1 or longest > MAX_HORIZON:
        return Objective()
    if log.terminated is not None and log.terminated.any():
        return Objective(longest)
    if lengths.min() == longest:
        return Objective(longest if longest <= _LONGEST_FIXED else None)
    if log.terminated is None and (event := predicted_ending(log)):
        raise InputError(
            f"episodes tend to stop after {event}, but nothing marks their endings. Give "
            "--ends terminated if the process itself ended there, or --ends cut-off if only the "
            "recording did. If some did each, add a `terminated` column or give --end-observation"
        )
    return Objective()
