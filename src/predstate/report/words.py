"""A result in plain words, for the terminal and for the top of the page."""

import math

from predstate.core.objective import LONG_RUN_WINDOW
from predstate.core.returns import Interval
from predstate.training.result import Result

TAIL = 0.1  # the share of episodes that "the bad tail" means, unless --risk names another
_MOST_CONTEXTS = 12


def number(value: float, digits: int = 3) -> str:
    """To this many significant digits, but with a whole number's all kept."""
    if 10**digits - 0.5 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:z,.{digits}g}"


def _within(value: float, interval: Interval) -> str:
    """With the decimals that show two digits of the interval's width, and of its mean."""
    width, size = interval.high - interval.low, abs(interval.mean)
    width = max(min(width, size), width / 10, size / 1e3)
    if interval.high == interval.low or not 1e-7 < width < 1e10:
        return number(value, 4)
    return f"{value:z,.{max(0, 1 - math.floor(math.log10(width)))}f}"


def estimate(interval: Interval) -> str:
    return _within(interval.mean, interval)


def span(interval: Interval) -> str:
    return f"{_within(interval.low, interval)} to {_within(interval.high, interval)}"


def quoted(label: str) -> str:
    return f"“{label}”"


def percent(share: float) -> str:
    """Never rounds the possible to 0%, or the uncertain to 100%."""
    if 1e-9 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def returns_known(result: Result) -> bool:
    """With no fresh episodes and no model to run the policy in, `returns` only copies the log's."""
    return result.measured or result.judge is not None


def gain_shown(result: Result) -> bool:
    return result.gain.low > 0


def tail_level(result: Result) -> float:
    return TAIL if result.objective.risk == 1 else result.objective.risk


def baseline_name(result: Result) -> str:
    """What the policy is compared with. A world has no logger, so random play stands in."""
    return "random play" if result.from_world else "the logged behaviour"


def baseline_title(result: Result) -> str:
    return baseline_name(result).removeprefix("the ").capitalize()


def verdict(result: Result) -> str:
    on_average = "" if result.objective.risk == 1 else " on average"
    if gain_shown(result):
        return f"The new policy beats {baseline_name(result)}{on_average}."
    return f"No gain over {baseline_name(result)} can be shown{on_average}."


def objective_sentence(result: Result) -> str:
    return f"The aim is to maximise {result.objective.describe()}."


def evidence_sentence(result: Result) -> str:
    if result.settings.task.model == "exact":
        return "The policy was found and judged in the world's own model."
    log, whole = result.log, result.whole_steps or 0
    data = f"{counted(log.steps, 'step')} in {counted(len(log), 'episode')}"
    data = counted(whole, "step") if whole > log.steps else data
    source = "measured on fresh episodes" if result.measured else "estimated from that data"
    return f"Learned from {data}. The policy's return is {source}."


def tail_sentence(result: Result) -> str:
    if not returns_known(result):
        return "The policy's bad tail could not be estimated."
    level = tail_level(result)
    ours, theirs = result.returns.cvar(level), result.baseline_returns.cvar(level)
    runs = f"{LONG_RUN_WINDOW:,}-step stretches" if result.objective.long_run else "episodes"
    return (
        f"The worst {100 * level:g}% of {runs} average {number(ours)}, "
        f"against {number(theirs)} for {baseline_name(result)}."
    )


def answer_text(result: Result) -> str:
    """The short answer that `train` ends with."""
    opening = [objective_sentence(result), verdict(result)]
    if not gain_shown(result) and result.advice:
        opening.append(result.advice)
    figures = {
        "Expected return": result.value,
        baseline_title(result): result.baseline,
        "Gain": result.gain,
    }
    width = max(len(estimate(interval)) for interval in figures.values())
    lines = [" ".join(opening), ""]
    for name, interval in figures.items():
        lines.append(f"  {name:<17} {estimate(interval):>{width}}  (90% interval {span(interval)})")
    lines += ["", tail_sentence(result), evidence_sentence(result), *_context_lines(result)]
    if result.warnings:
        lines += ["", *(f"Warning: {warning}" for warning in result.warnings)]
    return "\n".join(lines)


def _context_lines(result: Result) -> list[str]:
    lines = [
        f"  {context}: expected {estimate(part['value'])} against {estimate(part['baseline'])}, "
        f"gain {estimate(part['gain'])} ({span(part['gain'])})"
        for context, part in result.by_context.items()
    ]
    if len(lines) > _MOST_CONTEXTS:
        lines[_MOST_CONTEXTS:] = [f"  and {len(lines) - _MOST_CONTEXTS} more, in the report"]
    return ["", "By context:", *lines] if lines else []
