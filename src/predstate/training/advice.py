"""What to record next, when the log shows no gain."""

import numpy as np

from predstate.training.result import Result

_SAMPLE_STEPS = 50_000
_THIN = 30  # logged steps


def advice(result: Result) -> str:
    gain, log, policy = result.gain, result.log.sample(_SAMPLE_STEPS), result.policy
    if gain.low > 0:
        return ""
    own = log.recoded(policy.schema)
    wanted = policy.probabilities(policy.replay(log)[0], own.allowed)
    actions = len(policy.schema.actions)
    agreed = np.bincount(own.action, wanted[np.arange(log.steps), own.action], actions)
    logged = np.bincount(own.action, minlength=actions)
    gap = int((wanted.sum(0) / (1 + agreed)).argmax())
    rarest = int(logged[: len(log.schema.actions)].argmin())
    if gain.mean <= 0 and logged[rarest] < _THIN:
        label = policy.schema.actions[rarest]
        return f"Record episodes that try {label!r}: the log takes it only {logged[rarest]} times."
    if gain.mean <= 0:
        return "Record episodes that sometimes choose at random, so that a better way can show."
    factor = min(((gain.mean - gain.low) / gain.mean) ** 2, 10)
    return (
        f"Record about {max(10, round(len(result.log) * factor)):,} more episodes, above all ones "
        f"that take {policy.schema.actions[gap]!r} where the new policy would."
    )
