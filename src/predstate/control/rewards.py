"""Applies the user's rewards and stop action to a log, an encoder or a model."""

from dataclasses import replace
from numbers import Real

import numpy as np

from predstate.control.repricing import repriced
from predstate.core.arrays import Floats
from predstate.core.encoder import Encoder
from predstate.core.episodes import Episodes
from predstate.core.functions import call, distinct_rows, users_function, users_value
from predstate.core.payoff import Payoff
from predstate.core.schema import Schema
from predstate.errors import InputError, require
from predstate.options.rewards import RewardOptions
from predstate.pomdp.model import POMDP


def reward_log(log: Episodes, options: RewardOptions) -> Episodes:
    """The log with the user's rewards. Nobody stopped in it, so it gets no stop action."""
    if not options.given:
        return log
    rows, which = distinct_rows(log.observation)
    table = _listed(options, log.schema, rows) + _computed(options, log.schema, rows)
    reward = table[log.action, which]
    if log.reward is not None and options.logged_rewards:
        return replace(log, reward=reward + log.reward)
    return replace(log, reward=reward)


def reward_model(model: POMDP, options: RewardOptions) -> POMDP:
    """The model with the user's rewards and stop action, in place of any supplied before."""
    if not options.given:
        return model
    before = model.encoder.payoff
    actions = model.encoder.schema.actions[: None if before is None else before.moves]
    schema = replace(model.encoder.schema, actions=actions)
    encoder = replace(model.encoder, schema=schema, rewards=None, payoff=None)
    logged = model.encoder.rewards is not None and (before is None or before.kept[0] != 0)
    supplied = _supplied(
        encoder, replace(options, logged_rewards=logged and options.logged_rewards)
    )
    change = supplied
    if before is not None:
        change = replace(
            supplied, table=supplied.table - supplied.kept[0] * before.table[: len(actions)]
        )
    return _changed(model, encoder, change, supplied, options)


def with_stop(model: POMDP, options: RewardOptions) -> POMDP:
    """Finishes a model learned from `reward_log`'s log: it has the rewards, but cannot stop."""
    if not options.stops:
        return replace(model, encoder=marked(model.encoder, options)) if options.given else model
    supplied = _supplied(model.encoder, options)
    unchanged = Payoff(np.ones_like(supplied.kept), np.zeros_like(supplied.table))
    return _changed(model, model.encoder, unchanged, supplied, options)


def marked(encoder: Encoder, options: RewardOptions) -> Encoder:
    """An encoder fitted to `reward_log`'s log, now able to work those rewards out in service."""
    require(not options.stops, "a stop action needs a model to plan in: use --agent plan")
    return replace(encoder, payoff=_supplied(encoder, options)) if options.given else encoder


def paying(encoder: Encoder, options: RewardOptions) -> Encoder:
    """An encoder that holds only the rewards and the stop action, for a world or a log."""
    payoff = _stopping(_supplied(encoder, options), encoder, options)
    return replace(encoder, schema=_schema(encoder.schema, options), rewards=None, payoff=payoff)


def _changed(
    model: POMDP, encoder: Encoder, change: Payoff, supplied: Payoff, options: RewardOptions
) -> POMDP:
    """`change` is relative to the model's rewards, and `supplied` to the logged ones."""
    schema, payoff = _schema(encoder.schema, options), _stopping(supplied, encoder, options)
    target = replace(encoder, schema=schema, rewards=None, payoff=payoff)
    return repriced(model, _stopping(change, encoder, options), target)


def _schema(schema: Schema, options: RewardOptions) -> Schema:
    if not options.stops:
        return schema
    label = options.stop_label
    require(label not in schema.actions, f"{label!r} is already an action: give --stop-label")
    return replace(schema, actions=(*schema.actions, label))


def _supplied(encoder: Encoder, options: RewardOptions) -> Payoff:
    schema, rows = encoder.schema, encoder.observations.rows
    computed = _computed(options, schema, rows)
    table = _listed(options, schema, _with_unseen(rows))
    table += np.column_stack([computed, computed.mean(1)])
    return Payoff(np.full(len(table), float(options.logged_rewards)), table)


def _stopping(payoff: Payoff, encoder: Encoder, options: RewardOptions) -> Payoff:
    """Stopping plays out one last step of another action, and pays by what that step brings."""
    if not options.stops:
        return payoff
    schema, rows = encoder.schema, _with_unseen(encoder.observations.rows)
    chances, kept, table = np.ones(len(payoff.kept)), 0.0, np.ones(len(rows))
    if options.stop_test is not None:
        test = _action(schema, options.stop_test, "--stop-test")
        chances = np.eye(len(chances))[test]
        kept, table = payoff.kept[test], payoff.table[test] + options.step_cost
    if options.stop_observation is not None:
        kept, table = 0.0, _shows(schema, rows, options.stop_observation, "--stop-observation")
    scale = 1.0 if options.stop_reward is None else options.stop_reward
    weights = np.append(payoff.kept, scale * kept)
    return Payoff(weights, np.vstack([payoff.table, scale * table]), chances / chances.sum())


def _with_unseen(rows: Floats) -> Floats:
    return np.vstack([rows, np.full((1, rows.shape[1]), np.nan, np.float32)])


def _listed(options: RewardOptions, schema: Schema, rows: Floats) -> Floats:
    """(actions, rows): the step cost, and the values given for labels."""
    table = np.full((len(schema.actions), len(rows)), 0.0 - options.step_cost)
    for label, value in options.pairs("action_reward"):
        table[_action(schema, label, "--action-reward")] += value
    for label, value in options.pairs("observation_reward"):
        table += value * _shows(schema, rows, label, "--observation-reward")
    return table


def _computed(options: RewardOptions, schema: Schema, rows: Floats) -> Floats:
    """(actions, rows): what the user's function returns."""
    table = np.zeros((len(schema.actions), len(rows)))
    if options.reward_function is None:
        return table
    function = users_function(options.reward_function)
    for i, row in enumerate(rows):
        seen = users_value(schema.observations, row)
        for a, action in enumerate(schema.actions):
            value = call(function, action, seen)
            require(
                isinstance(value, Real | np.bool_) and np.isfinite(float(value)),
                f"the reward function gave {value!r} for the action {action!r} and the "
                f"observation {seen!r}. Return a finite number",
            )
            table[a, i] = value
    return table


def _action(schema: Schema, label: str, option: str) -> int:
    known = list(schema.actions)
    require(str(label) in known, f"{option}: {label!r} is not an action. Choose one of {known}")
    return known.index(str(label))


def _shows(schema: Schema, rows: Floats, label: str, option: str) -> Floats:
    """1 for each row that holds the label, which is written COLUMN:LABEL where that is needed."""
    spellings = [
        (i, cell, text, f"{column.name}:{text}")
        for i, column in enumerate(schema.observations)
        for cell, text in enumerate(column.labels or ())
    ]
    found = [(i, cell, full) for i, cell, text, full in spellings if str(label) in (text, full)]
    if not found:
        known = [text for _, _, text, _ in spellings[:20]]
        cure = f"Choose among {known}" if known else "For readings, use --reward-function"
        raise InputError(f"{option}: {label!r} is not the label of an observation. {cure}")
    choices = " or ".join(full for _, _, full in found)
    require(len(found) == 1, f"{option}: several columns have {label!r}. Write {choices}")
    return (rows[:, found[0][0]] == found[0][1]).astype(float)
