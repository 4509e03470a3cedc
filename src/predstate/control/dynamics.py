"""A model in the form that planners read, and the meter that limits their work."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from predstate.core.arrays import Floats, Ints, offsets_of, owners
from predstate.pomdp.model import POMDP


class Dynamics(NamedTuple):
    """A *branch* is an action and an event that can follow it without ending the episode.

    P(next, branch | state) = sum over the branch's entries that lead to next of move x emit.
    Indices are unsigned, which spares the kernels a test for negative ones.
    """

    reward: Floats  # (actions, states)
    discount: float
    move_offsets: Ints  # (actions * states + 1,)
    move_arrival: Ints
    move_chance: Floats
    arrival_offsets: Ints  # (actions + 1,)
    branch_offsets: Ints  # (actions + 1,)
    event: Ints  # (branches,), ascending within an action
    entry_offsets: Ints  # (branches + 1,)
    entry_arrival: Ints
    entry_target: Ints
    entry_chance: Floats
    width: int  # the most branches that an action has


def dynamics_of(model: POMDP, discount: float) -> Dynamics:
    ops = model.operators
    arrival = owners(ops.emit_offsets)
    action = owners(ops.arrival_offsets)[arrival].astype(np.int64)
    events = model.encoder.n_observations * ops.reward_codes
    key = action * events + ops.emit_event
    entry = np.argsort(key, kind="stable")
    entry = entry[~ops.ends[arrival[entry]]]
    keys, sizes = np.unique(key[entry], return_counts=True)
    branches = np.bincount(keys // events, minlength=len(ops.reward))
    return Dynamics(
        ops.reward,
        float(discount),
        ops.move_offsets.astype(np.uint32),
        ops.move_arrival.astype(np.uint32),
        ops.move_probability,
        ops.arrival_offsets.astype(np.uint32),
        offsets_of(branches).astype(np.uint32),
        keys % events,
        offsets_of(sizes).astype(np.uint32),
        arrival[entry].astype(np.uint32),
        ops.target[arrival[entry]].astype(np.uint32),
        ops.emit_probability[entry],
        max(1, int(branches.max())),
    )


class OutOfTime(Exception):
    """The deadline has passed. The last finished round stands."""


@dataclass
class Meter:
    """Counts work in multiply-adds, about a nanosecond each, so that no result needs a clock."""

    work: float = 0.0
    deadline: float = math.inf  # on time.perf_counter's clock

    def spend(self, work: float) -> None:
        self.work += work + 20_000  # a call from Python, with the array operations around it
        if time.perf_counter() > self.deadline:
            raise OutOfTime
