"""The planner's inner loops: backups at beliefs, walks, and the step of a controller.

A *node* is an action, a link to a node for each of the action's branches, and a vector: what
following it earns from each state. Numba's cache misses edits to a callee in another file, so
these stay together.
"""

from typing import NamedTuple

import numpy as np

from predstate.control.dynamics import Dynamics
from predstate.core.arrays import Bools, Floats, Ints, kernel

LANES = 32  # the search's loops are padded to whole rounds of unrolled SIMD
PLANNED, INFORMED, HOPEFUL = -1, -2, -3  # guides of a walk; any other number is an action


class Table(NamedTuple):
    """Nodes, with room for more, laid out for search."""

    count: Ints  # (1,)
    action: Ints  # (room,)
    links: Ints  # (room, branches)
    vectors: Floats  # (room, states)
    points: Floats  # (room, states) float32: the belief that each was made for
    uses: Floats  # (room,): how much backups have relied on each
    top: Floats  # (states,): the most that any vector has
    centre: Floats  # (states,)
    regret: Floats  # (states, padded room) float32: the centre less each vector


class Fan(NamedTuple):
    """Scratch for one sparse belief, and for what it becomes on each branch of an action."""

    state: Ints
    weight: Floats
    mass: Floats  # (arrivals,), zero between calls
    reached: Ints
    size: Ints  # (width,): branch b fills `size[b]` cells from its `branch_room` on
    next_state: Ints
    next_weight: Floats  # P(next state, branch)


def new_fan(dyn: Dynamics) -> Fan:
    states, arrivals, entries = dyn.reward.shape[1], len(dyn.target), len(dyn.emit_chance)
    return Fan(
        np.zeros(states, np.uint32),
        np.zeros(states),
        np.zeros(arrivals),
        np.zeros(arrivals + 1, np.uint32),
        np.zeros(dyn.width, np.int64),
        np.zeros(entries, np.uint32),
        np.zeros(entries),
    )


@kernel
def load_belief(fan: Fan, belief: Floats) -> int:
    """Returns the size of its support."""
    size = 0
    for s in range(len(belief)):
        if belief[s] > 1e-30:
            fan.state[size], fan.weight[size] = s, belief[s]
            size += 1
    return size


@kernel
def _arrive(dyn: Dynamics, fan: Fan, size: int, action: int) -> tuple[int, int]:
    """Move the loaded belief's mass to arrivals. Returns how many it reached, and the work."""
    count, work = np.uint64(0), 0
    for i in range(size):
        row, weight = action * dyn.reward.shape[1] + np.int64(fan.state[i]), fan.weight[i]
        low, high = dyn.move_offsets[row], dyn.move_offsets[row + 1]
        work += np.int64(high - low) + 4
        for k in range(low, high):
            m = dyn.move_arrival[k]
            fan.reached[count] = m
            count += np.uint64(fan.mass[m] == 0)
            fan.mass[m] += weight * dyn.move_chance[k] + 1e-300
    return np.int64(count), work


@kernel
def _emit(dyn: Dynamics, fan: Fan, count: int, action: int) -> int:
    """Move the arrivals' mass on to the action's branches. Returns the work."""
    first, work = dyn.branch_offsets[action], 0
    branches = dyn.branch_offsets[action + 1] - first
    for b in range(branches):
        fan.size[b] = 0
    for j in range(count):
        m = fan.reached[j]
        mass, target = fan.mass[m], dyn.target[m]
        fan.mass[m] = 0.0
        low, high = dyn.emit_offsets[m], dyn.emit_offsets[m + np.uint32(1)]
        work += 4 * np.int64(high - low) + 4
        for k in range(low, high):
            branch = dyn.emit_branch[k]
            at = np.uint64(dyn.branch_room[np.uint64(first) + branch] + fan.size[branch])
            fan.next_state[at], fan.next_weight[at] = target, mass * dyn.emit_chance[k]
            fan.size[branch] += 1
    return work + 4 * branches


@kernel
def spread(dyn: Dynamics, fan: Fan, size: int, action: int) -> int:
    """Fill in the action's branches, from the loaded belief. Returns the work."""
    count, work = _arrive(dyn, fan, size, action)
    return work + _emit(dyn, fan, count, action)


@kernel
def _fill_vector(
    dyn: Dynamics, action: int, links: Ints, following: Floats, worth: Floats, vector: Floats
) -> None:
    low, high = dyn.arrival_offsets[action], dyn.arrival_offsets[action + 1]
    k = np.uint64(dyn.emit_offsets[low])
    for m in range(low, high):
        total, target, stop = 0.0, dyn.target[m], dyn.emit_offsets[m + np.uint32(1)]
        while k < stop:
            total += dyn.emit_chance[k] * following[np.uint32(links[dyn.emit_branch[k]]), target]
            k += np.uint64(1)
        worth[m] = total
    size = len(vector)
    k = np.uint64(dyn.move_offsets[action * size])
    for s in range(size):
        total, stop = 0.0, dyn.move_offsets[np.uint64(action * size + s + 1)]
        while k < stop:
            total += dyn.move_chance[k] * worth[dyn.move_arrival[k]]
            k += np.uint64(1)
        vector[s] = dyn.reward[action, s] + dyn.discount * total


@kernel
def step_back(dyn: Dynamics, action: Ints, links: Ints, following: Floats) -> Floats:
    """The nodes' vectors, given those of the nodes that they link to."""
    vectors, worth = np.empty((len(action), following.shape[1])), np.empty(len(dyn.target))
    for i in range(len(action)):
        _fill_vector(dyn, np.int64(action[i]), links[i], following, worth, vectors[i])
    return vectors


@kernel
def step_on(
    dyn: Dynamics, fan: Fan, action: Ints, links: Ints, visits: Floats, after: Floats
) -> int:
    """From the mass on each node and state, add that on the nodes linked to. Returns the work."""
    work = 0
    for i in range(len(action)):
        a = np.int64(action[i])
        work += 2 * spread(dyn, fan, load_belief(fan, visits[i]), a) + visits.shape[1]
        for b in range(dyn.branch_offsets[a + 1] - dyn.branch_offsets[a]):
            low = dyn.branch_room[dyn.branch_offsets[a] + b]
            for k in range(low, low + fan.size[b]):
                after[links[i, b], fan.next_state[k]] += fan.next_weight[k]
    return work


@kernel
def _best(
    regret: Floats, count: int, state: Ints, weight: Floats, low: int, high: int, cut: float,
    score: Floats, order: Ints,
) -> int:  # fmt: skip
    """The best of `count` vectors at a sparse belief, leaving out weights below `cut`.

    Single precision is enough to choose; values are then worked out in double. `order` is
    `score`'s memory read as integers, whose minimum vectorises as that of floats does not.
    """
    lanes = (count + LANES - 1) // LANES * LANES
    for j in range(lanes):
        score[j] = 0
    a = b = c = d = np.uint32(0)
    u = v = w = x = zero = np.float32(0)
    held = 0
    for k in range(low, high):
        if weight[k] >= cut:
            a, b, c, d, u, v, w, x = state[k], a, b, c, np.float32(weight[k]), u, v, w
            held += 1
        if held == 4 or (held and k == high - 1):
            for j in range(lanes):
                score[j] += (
                    u * regret[a, j] + v * regret[b, j] + w * regret[c, j] + x * regret[d, j]
                )
            held, u, v, w, x = 0, zero, zero, zero, zero
    for j in range(count, lanes):
        score[j] = np.inf
    least = np.int32(0x7FFFFFFF)
    for j in range(lanes):
        order[j] ^= (order[j] >> 31) & 0x7FFFFFFF  # negative floats run backwards
        least = min(least, order[j])
    best = np.int32(0)
    for j in range(lanes):
        best = max(best, np.int32(j) if order[j] == least else np.int32(0))
    return min(np.int64(best), count - 1)


@kernel
def _action_value(
    dyn: Dynamics, fan: Fan, size: int, action: int, known: Table, rival: float, faint: float, usual: Ints,
    links: Ints, chances: Floats, score: Floats, order: Ints,
) -> tuple[float, int]:  # fmt: skip
    """The action's value at the loaded belief, and the work. Fills in its links and chances."""
    reached, work = _arrive(dyn, fan, size, action)
    reward, total, count = 0.0, 0.0, known.count[0]
    for i in range(size):
        reward += fan.weight[i] * dyn.reward[action, fan.state[i]]
    for i in range(reached):
        m = fan.reached[i]
        if dyn.emit_offsets[m] < dyn.emit_offsets[m + np.uint32(1)]:
            total += fan.mass[m] * known.top[dyn.target[m]]
    if reward + dyn.discount * total <= rival:  # it would lose even if the next state were seen
        for i in range(reached):
            fan.mass[fan.reached[i]] = 0.0
        return -np.inf, work
    work, total = work + _emit(dyn, fan, reached, action), 0.0
    state, weight, regret, vectors = fan.next_state, fan.next_weight, known.regret, known.vectors
    for b in range(dyn.branch_offsets[action + 1] - dyn.branch_offsets[action]):
        low, chance = dyn.branch_room[dyn.branch_offsets[action] + b], 0.0
        high, j = low + fan.size[b], np.uint64(usual[b])
        for k in range(np.uint64(low), np.uint64(high)):
            chance += weight[k]
        if chance > faint:
            cut = chance * min(10 * faint, 0.1 / fan.size[b])
            j = np.uint64(_best(regret, count, state, weight, low, high, cut, score, order))
            work += (fan.size[b] + 8) * (count + 2 * LANES) // 16
        for k in range(np.uint64(low), np.uint64(high)):
            total += weight[k] * vectors[j, state[k]]
        links[b], chances[b] = j, chance
    return reward + dyn.discount * total, work


@kernel
def back_up(
    dyn: Dynamics, fan: Fan, points: Floats, least_gain: Floats, faint: float, known: Table,
    into: Table, gain: Floats,
) -> int:  # fmt: skip
    """At each point in turn, make the best node that links to `known` ones.

    It joins `into`, which may be `known` itself, if it beats the nodes there by `least_gain`.
    A branch less likely than `faint` takes the link that suits it best from anywhere.
    Fills in each point's `gain`, and returns the work.
    """
    actions, states = dyn.reward.shape
    score = np.empty(max(known.regret.shape[1], into.regret.shape[1]), np.float32)
    order, worth = score.view(np.int32), np.empty(len(dyn.target))
    usual, links = (
        np.zeros((actions, dyn.width), np.int32),
        np.zeros((actions, dyn.width), np.int32),
    )
    chances, work = np.zeros((actions, dyn.width)), 0
    size = load_belief(fan, np.full(states, 1 / states))
    for a in range(actions):
        work += _action_value(
            dyn, fan, size, a, known, -np.inf, 0.0, links[a], usual[a], chances[a], score, order
        )[1]
    for p in range(len(points)):
        size, new, rival, rival_value = load_belief(fan, points[p]), into.count[0], 0, -np.inf
        value, chosen = -np.inf, 0
        if new:
            rival = _best(
                into.regret, new, fan.state, fan.weight, np.int64(0), size, 0.0, score, order
            )
            rival_value, chosen = 0.0, np.int64(into.action[rival])
            for i in range(size):
                rival_value += fan.weight[i] * into.vectors[rival, fan.state[i]]
        for turn in range(chosen, chosen + actions):
            a = turn % actions
            worth_a, spent = _action_value(
                dyn, fan, size, a, known, value, faint, usual[a], links[a], chances[a], score, order
            )
            work += spent + 300
            if worth_a > value:
                value, chosen = worth_a, a
        for b in range(dyn.branch_offsets[chosen + 1] - dyn.branch_offsets[chosen]):
            known.uses[links[chosen, b]] += chances[chosen, b]
        gain[p] = value - rival_value
        if gain[p] <= least_gain[p]:
            into.uses[rival] += 1
            continue
        _fill_vector(dyn, chosen, links[chosen], known.vectors, worth, into.vectors[new])
        for b in range(dyn.width):
            into.links[new, b] = links[chosen, b]
        for s in range(states):
            into.regret[s, new] = into.centre[s] - into.vectors[new, s]
            into.points[new, s], into.top[s] = points[p, s], max(into.top[s], into.vectors[new, s])
        into.action[new], into.uses[new], into.count[0] = chosen, 1, new + 1
        work += (len(dyn.emit_chance) + len(dyn.move_chance)) // actions + 8 * states
    return work + len(points) * (states + 1500)


@kernel
def _draw(chance: Floats, low: int, high: int, level: float) -> int:
    """An entry by its chance, or any entry alike if the level is negative."""
    if level < 0:
        return high - 1 - min(int(-level * (high - low)), high - 1 - low)
    while low + 1 < high and level >= chance[low]:
        level -= chance[low]
        low += 1
    return low


@kernel
def walk(
    dyn: Dynamics, fan: Fan, table: Table, seen: Floats, still: Bools, origins: Floats, guides: Ints,
    levels: Floats, faint: float, path: Floats, time: Ints,
) -> tuple[int, int]:  # fmt: skip
    """From each origin in turn, follow its row of `guides`, and list the beliefs met in `path`.

    PLANNED takes the best node's action. With `seen`, the action values if states were seen,
    INFORMED takes the best for the true state, and HOPEFUL the best for the belief. A walk stops
    when the episode ends or stands still. Returns the path's length and the work.
    """
    actions, states = dyn.reward.shape
    score, worth = np.empty(table.regret.shape[1], np.float32), np.empty(actions)
    order, length, work, zero = score.view(np.int32), 0, 0, np.int64(0)
    for i in range(len(origins)):
        size = load_belief(fan, origins[i])
        hidden = np.int64(fan.state[_draw(fan.weight, zero, size, levels[i, 0, 2])])
        for s in range(states):
            path[length, s] = origins[i, s]
        time[length], length = 0, length + 1
        for t in range(guides.shape[1]):
            a = np.int64(guides[i, t])
            if a == PLANNED:
                count = table.count[0]
                best = _best(
                    table.regret, count, fan.state, fan.weight, zero, size, 0.0, score, order
                )
                a, work = np.int64(table.action[best]), work + (size + 8) * count // 16
            elif a < 0:
                best = zero
                for other in range(actions):
                    worth[other] = seen[other, hidden] if a == INFORMED else 0.0
                    for k in range(size if a == HOPEFUL else 0):
                        worth[other] += fan.weight[k] * seen[other, fan.state[k]]
                    best = other if worth[other] > worth[best] else best
                a = best
            row = a * states + hidden
            low, high = np.int64(dyn.move_offsets[row]), np.int64(dyn.move_offsets[row + 1])
            m = np.int64(dyn.move_arrival[_draw(dyn.move_chance, low, high, levels[i, t, 0])])
            low, high = np.int64(dyn.emit_offsets[m]), np.int64(dyn.emit_offsets[m + 1])
            if low == high:
                break
            b = np.int64(dyn.emit_branch[_draw(dyn.emit_chance, low, high, levels[i, t, 1])])
            work += spread(dyn, fan, size, a) + 2 * states
            hidden, low = np.int64(dyn.target[m]), dyn.branch_room[dyn.branch_offsets[a] + b]
            belief, chance, total = path[length], 0.0, 0.0
            for k in range(low, low + fan.size[b]):
                chance += fan.next_weight[k]
            for k in range(low, low + fan.size[b]):
                if (
                    fan.next_weight[k] > chance * min(faint, 0.1 / fan.size[b])
                    or fan.next_state[k] == hidden
                ):
                    belief[fan.next_state[k]] += fan.next_weight[k]
                    total += fan.next_weight[k]
            for s in range(states):
                belief[s] /= max(total, 1e-300)
            belief[hidden] = max(belief[hidden], 1e-20)
            size, time[length], length = load_belief(fan, belief), t + 1, length + 1
            if still[hidden] and size == 1:
                break
    return length, work
