"""What a log's endings say about the objective."""

import numpy as np

from predstate.core.arrays import Ints
from predstate.core.encoder import Encoder
from predstate.core.episodes import Episodes
from predstate.core.objective import MAX_HORIZON, Objective
from predstate.errors import InputError

_LONGEST_FIXED = 1000  # episodes of one length beyond this are pieces of a process that goes on
_SAMPLE_STEPS = 500_000


def _telling_event(event: Ints, last: Ints, expected: Ints) -> int | None:
    """An event after which episodes stop at least three times as often as after the others."""
    seen, due = np.bincount(event, last), np.bincount(event, expected) + 1e-9
    total = seen.sum()
    rest, rest_due = total - seen + 1e-9, np.maximum(total - due, 1e-9)
    evidence = seen * np.log((seen + 1e-9) / due) + rest * np.log(rest / rest_due)
    evidence[(seen * rest_due < 3 * due * rest) | (seen < 0.1 * total)] = 0
    return int(evidence.argmax()) if evidence.max() > 10 + np.log(len(seen)) else None


def predicted_ending(log: Episodes) -> str | None:
    """In words, an event that tends to be an episode's last, beyond what its time explains."""
    log = log.take(slice(None, None, -(-log.steps // _SAMPLE_STEPS)))
    time, last = log.time, np.zeros(log.steps)
    last[log.offsets[1:] - 1] = 1
    expected = (np.bincount(time, last) / np.bincount(time))[time]
    encoder = Encoder.fit(log)
    steps, actions = encoder.encode(log).steps, log.schema.actions
    # Where observations come before actions, what followed the last action is empty.
    known = ~np.isnan(log.observation).all(1)
    if (code := _telling_event(steps.observation + 1, last * known, expected * known)) and known[
        last > 0
    ].any():
        return f"the observation {encoder.observations.labels[code - 1]!r}"
    if (code := _telling_event(steps.action, last, expected)) is not None:
        return f"the action {actions[code]!r}"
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
