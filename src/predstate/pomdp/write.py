"""Writes Cassandra's `.POMDP` format, at full precision."""

import gzip
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from predstate.core.arrays import Ints, owners, ranges
from predstate.core.encoder import Encoder
from predstate.core.files import replacing
from predstate.core.schema import Column, Schema
from predstate.errors import require
from predstate.pomdp.factors import Factor
from predstate.pomdp.model import POMDP

_RESERVED = re.compile(
    "discount|values|states|actions|observations|start|include|exclude|reward|cost"
    "|uniform|identity|reset|T|O|OO|R"
)


def write_text(path: str | Path, lines: Iterator[str]) -> None:
    """Whole or not at all, and gzipped if the name ends in .gz."""
    opener = gzip.open if str(path).lower().endswith(".gz") else open
    with replacing(path) as scratch, opener(scratch, "wt", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def number_text(value: float) -> str:
    """Every digit, with one on each side of the point and no exponent, as old parsers need."""
    text = repr(float(value))
    return np.format_float_positional(value, trim="0") if "e" in text else text


def write_pomdp(model: POMDP, path: str | Path, discount: float | None = None) -> None:
    """`discount` defaults to the model's or, for a horizon or the long run, to one like it."""
    require(isinstance(model, POMDP), "only a POMDP can be written as a .POMDP file")
    require(discount is None or 0 <= discount <= 1, f"--discount {discount}: give one from 0 to 1")
    discount = model.discount if discount is None else discount
    if discount is None and (goal := model.objective) is not None:
        discount = goal.discount if goal.discount < 1 else min(0.99, 1 - 1 / (1 + goal.steps))
    write_text(path, _lines(standard_form(model)[0], discount))


def standard_form(model: POMDP) -> tuple[POMDP, Ints]:
    """The same problem as the format can say it, and the state that each of its own stands for.

    The format has no seen rewards and no endings. So a reward becomes part of the observation,
    a state is split by how it was reached, and episodes end in a state (-1) that pays nothing.
    """
    ops, size, move = model.operators, model.rank, model.move
    distinct = len(np.unique(move.row.astype(np.int64) * size + model.target[move.column]))
    if ops.reward_codes == 1 and not model.ends.any() and distinct == len(move.column):
        return model, np.arange(size)
    action, going_on = owners(ops.arrival_offsets), ~ops.ends
    # Within an action, the arrivals that lead to one state each get a copy of it.
    group = np.where(going_on, action * size + ops.target, -1)
    order = np.argsort(group, kind="stable")
    copy = np.empty(len(group), np.int64)
    copy[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    wanted = np.concatenate([np.arange(size), (copy * size + ops.target)[going_on]])
    keys = np.unique(wanted)
    ending = int(not going_on.all())
    origin, count = np.append(keys % size, [-1] * ending).astype(int), len(keys) + ending
    reached = np.where(going_on, np.searchsorted(keys, copy * size + ops.target), count - 1)
    names = [model.states[k % size] + f"-{k // size}" * int(k >= size) for k in keys]
    labels, emit = _standard_emissions(model, action * count + reached, count, ending)
    schema = Schema(model.encoder.schema.actions, (Column("observation", labels),))
    starts = np.pad(model.starts, ((0, 0), (0, count - size)))
    standard = POMDP(
        Encoder.of_labels(schema),
        (*names, *["ended"] * ending),
        np.arange(len(starts)).clip(max=len(labels)),
        model.first_weights,
        starts,
        _standard_moves(model, origin, action * count + reached),
        np.tile(np.arange(count), len(ops.reward)),
        np.zeros(len(emit), bool),
        emit,
        see_rewards=False,
    )
    return standard, origin


def _standard_moves(model: POMDP, origin: Ints, arrival: Ints) -> Factor:
    ops, count = model.operators, len(origin)
    action, state = np.indices((len(ops.reward), count)).reshape(2, -1)
    rows, over = np.flatnonzero(origin[state] >= 0), np.flatnonzero(origin[state] < 0)
    old = action[rows] * model.rank + origin[state[rows]]
    lengths = np.diff(ops.move_offsets)[old]
    entry = ranges(ops.move_offsets[old], lengths)
    row = np.concatenate([np.repeat(rows, lengths), over])
    column = np.concatenate([arrival[ops.move_arrival[entry]], over])
    keys, merged = np.unique(row * len(state) + column, return_inverse=True)
    chance = np.bincount(merged, np.concatenate([ops.move_probability[entry], np.ones(len(over))]))
    row, column = np.divmod(keys, len(state))
    reward = np.where(origin[state] >= 0, ops.reward[action, origin[state]], 0.0)
    return Factor.of_entries(len(state), row, column, chance, reward[row])


def _standard_emissions(
    model: POMDP, arrival: Ints, count: int, ending: int
) -> tuple[tuple[str, ...], Factor]:
    """Rows are action * count + state. One that is never reached shows the last observation."""
    ops, names = model.operators, model.encoder.observations.labels
    source = owners(ops.emit_offsets)
    kept = ~ops.ends[source]
    events, column = np.unique(ops.emit_event[kept], return_inverse=True)
    codes = ops.reward_codes
    labels = [names[e // codes] + f"-reward{e % codes}" * (codes > 1) for e in events]
    labels += ["ended"] * ending
    rows, width = len(ops.reward) * count, len(labels)
    others = np.setdiff1d(np.arange(rows), arrival[source[kept]])
    cells = np.concatenate([arrival[source[kept]] * width + column, others * width + width - 1])
    keys, merged = np.unique(cells, return_inverse=True)
    chance = np.bincount(merged, np.concatenate([ops.emit_probability[kept], np.ones(len(others))]))
    return tuple(labels), Factor.of_entries(rows, keys // width, keys % width, chance)


def _declaration(kind: str, labels: Sequence[str]) -> Iterator[str]:
    """Labels that the format forbids are respelled, and given in comments as they were."""
    if list(labels) == [str(i) for i in range(len(labels))]:
        yield f"{kind}: {len(labels)}"
        return
    names: dict[str, None] = {}
    for index, label in enumerate(labels):
        name = re.sub(r"[^A-Za-z0-9_-]", "_", label)
        if not name[:1].isalpha() or _RESERVED.fullmatch(name):
            name = f"{kind[0]}_{name}"
        while name in names:
            name += f"_{index}"
        names[name] = None
        if name != label:
            yield f"# {name} is {json.dumps(label)}"
    yield f"{kind}: {' '.join(names)}"


def _is_mdp(model: POMDP) -> bool:
    """Whether each observation, the first included, names the state."""
    shown = np.array_equal(model.emit.column, model.target)
    begun = (
        np.array_equal(model.starts.argmax(1) + 1, model.firsts) and model.starts.max(1).min() == 1
    )
    return shown and begun and model.encoder.observations.labels == model.states


def _lines(model: POMDP, discount: float | None) -> Iterator[str]:
    observed = _is_mdp(model)
    if discount is not None:
        yield f"discount: {number_text(discount)}"
    yield "values: reward"
    yield from _declaration("states", model.states)
    yield from _declaration("actions", model.encoder.schema.actions)
    if not observed:
        yield from _declaration("observations", model.encoder.observations.labels)
        if len(model.starts) > 1:
            yield "# The format has no first observation or context. This is the average start."
    yield f"start: {' '.join(map(number_text, model.average_start))}"
    move = model.move
    action, state = np.divmod(move.row, model.rank)
    moves = [
        f"{a} : {s} : {n}" for a, s, n in zip(action, state, model.target[move.column], strict=True)
    ]
    for cell, chance in zip(moves, move.probability, strict=True):
        yield f"T: {cell} {number_text(chance)}"
    if not observed:
        yield from _observation_lines(model, action, moves)
    yield from _reward_lines(model, moves)


def _observation_lines(model: POMDP, action: Ints, moves: list[str]) -> Iterator[str]:
    emit, arrival = model.emit, model.move.column

    def entries(row: int) -> list[str]:
        span = range(emit.offsets[row], emit.offsets[row + 1])
        return [f"{emit.column[k]} {number_text(emit.probability[k])}" for k in span]

    reached = action.astype(np.int64) * model.rank + model.target[arrival]
    usual = np.full(len(model.move), -1)
    usual[reached] = arrival
    for row, example in enumerate(usual):
        for entry in entries(example) if example >= 0 else ["0 1.0"]:
            yield f"O: {row // model.rank} : {row % model.rank} : {entry}"
    for k in np.flatnonzero(usual[reached] != arrival):
        if entries(arrival[k]) != entries(usual[reached[k]]):
            yield f"OO: {moves[k]} : * 0.0"
            yield from (f"OO: {moves[k]} : {entry}" for entry in entries(arrival[k]))


def _reward_lines(model: POMDP, moves: list[str]) -> Iterator[str]:
    move, emit = model.move, model.emit
    late = (np.bincount(emit.row, emit.reward != 0) > 0)[move.column]
    first = move.reward[move.offsets[:-1]]
    for row in np.flatnonzero(first):
        yield f"R: {row // model.rank} : {row % model.rank} : * : * {number_text(first[row])}"
    for k in np.flatnonzero(~late & (move.reward != first[move.row])):
        yield f"R: {moves[k]} : * {number_text(move.reward[k])}"
    for k in np.flatnonzero(late):
        for e in range(emit.offsets[move.column[k]], emit.offsets[move.column[k] + 1]):
            yield f"R: {moves[k]} : {emit.column[e]} {number_text(move.reward[k] + emit.reward[e])}"
