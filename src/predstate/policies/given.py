"""What users hand to an agent, as raw rows, codes and masks."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from predstate.core.arrays import Bools, Floats
from predstate.core.encoder import Encoder, Step
from predstate.core.payoff import paid
from predstate.core.schema import Columns, Schema, parse_row
from predstate.errors import InputError, require

_NESTED = dict, tuple, list, np.ndarray, Mapping


def leaf_name(path: tuple[Any, ...]) -> str:
    """Such as `arm.joints.0`, or `observation.0` where no key comes first."""
    keyed = path and isinstance(path[0], str)
    return ".".join(map(str, path if keyed else ("observation", *path)))


def leaves(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The single values inside nested mappings, sequences and arrays, each with its name."""
    if isinstance(value, np.ndarray):
        value = list(value.flat) if value.ndim else value[()]
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, (*path, str(key)))
    elif isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index))
    else:
        yield leaf_name(path), value


def raw_row(columns: Columns, value: Any) -> Floats:
    """(1, columns) from one value, or from values nested as Gymnasium nests them."""
    if not columns:  # the policy pays no heed to it
        return np.empty((1, 0), np.float32)
    if isinstance(value, _NESTED):
        named, names = dict(leaves(value)), [column.name for column in columns]
        if not isinstance(value, Mapping) and named.keys() != set(names):
            value = list(named.values())
        elif named and named.keys().isdisjoint(names):
            raise InputError(f"{value!r} has none of the columns {names}: use those as its keys")
        else:
            value = named
    return parse_row(columns, value)


def raw_rows(columns: Columns, values: Any, count: int) -> Floats:
    """(count, columns) from a value for each episode, or from a frame or mapping of columns."""
    rows = np.full((count, len(columns)), np.nan, np.float32)
    if values is None or not columns:
        return rows
    names = [column.name for column in columns]
    wrong = f"give {names} for each of the {count} episodes"
    require(np.iterable(values) and not isinstance(values, str), wrong)
    if isinstance(values, Mapping) or hasattr(values, "columns"):
        table = [values[name] if name in values else None for name in names]  # noqa: SIM401
        require(any(cells is not None for cells in table), wrong)
    elif len(names) > 1 or isinstance(next(iter(values), None), _NESTED):
        require(len(values) == count, wrong)
        return np.concatenate([raw_row(columns, value) for value in values])
    else:
        table = [values]
    for i, (column, cells) in enumerate(zip(columns, table, strict=True)):
        if cells is not None:
            require(len(cells) == count, wrong)
            rows[:, i] = [column.parse(cell) for cell in cells]
    return rows


def coded_step(encoder: Encoder, actions: list[int], raw: Floats) -> Step:
    """With its rewards not yet known."""
    return encoder.step(np.array(actions, np.int32), raw, None)


def rewarded(encoder: Encoder, step: Step, rewards: Collection[Any]) -> Step:
    """Rewards come as a log would hold them: those that were supplied as options are added here."""
    action, observation, code, _, raw = step
    total = paid(encoder, action, raw, _reward_values(rewards))
    if encoder.rewards is not None:
        code = encoder.rewards.encode(action, total)
    return Step(action, observation, code, total, raw)


def _reward_values(rewards: Collection[Any]) -> Floats:
    """NaN, "not observed", stands for a reward that is None or not finite."""
    try:
        values = [math.nan if r is None or math.isinf(x := _number(r)) else x for r in rewards]
    except (TypeError, ValueError) as error:
        raise InputError(f"a reward must be a number or None ({error})") from error
    return np.array(values)


def _number(value: Any) -> float:
    return float(value.item() if isinstance(value, np.ndarray) else value)


def action_code(schema: Schema, label: Any) -> int:
    if str(label) not in schema.actions:
        raise InputError(f"the action {label!r} is not one of the policy's, {list(schema.actions)}")
    return schema.actions.index(str(label))


def allowed_mask(schema: Schema, allowed: Iterable[Any]) -> Bools:
    """From labels, among which those that the policy does not know are ignored, or from a mask."""
    offered = [allowed] if isinstance(allowed, str) else list(allowed)
    labels = set(map(str, offered))
    flags = all(isinstance(item, bool | np.bool_) for item in offered)
    if flags and len(offered) == len(schema.actions) and not labels <= set(schema.actions):
        mask = np.array(offered)
    else:
        mask = np.array([label in labels for label in schema.actions])
    if not mask.any():
        raise InputError(
            f"allowed={offered!r} leaves none of the policy's actions, {list(schema.actions)}: "
            "allow at least one of them"
        )
    return mask
