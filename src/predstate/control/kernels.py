"""The planner's inner loops: backups at beliefs, and steps of a controller in each direction.

A *node* is an action, a link to a node for each of the action's branches, and a vector: what
following it earns from each state.
"""

import numpy as np

from predstate.control.dynamics import Dynamics
from predstate.core.arrays import Floats, Ints, kernel

_NEGLIGIBLE = 1e-12  # of a belief
_LANES = 32  # the search's loops are padded to whole unrolled SIMD rounds


@kernel
def arrive(dyn: Dynamics, beliefs: Floats, i: int, action: int, mass: Floats) -> int:
    """Fill in the chance of each of the action's arrivals, from belief i. Returns the work."""
    size, work = beliefs.shape[1], 0
    for m in range(dyn.arrival_offsets[action], dyn.arrival_offsets[action + 1]):
        mass[m] = 0.0
    for s in range(size):
        weight = beliefs[i, s]
        if abs(weight) > _NEGLIGIBLE:
            row = np.uint64(action * size + s)
            low, high = dyn.move_offsets[row], dyn.move_offsets[row + np.uint64(1)]
            for k in range(low, high):
                mass[dyn.move_arrival[k]] += weight * dyn.move_chance[k]
            work += np.int64(high - low)
    return work + size


@kernel
def _node_vector(
    dyn: Dynamics, action: int, links: Ints, following: Floats, worth: Floats, vector: Floats
) -> None:
    for m in range(dyn.arrival_offsets[action], dyn.arrival_offsets[action + 1]):
        worth[m] = 0.0
    first = np.int64(dyn.branch_offsets[action])
    for branch in range(first, np.int64(dyn.branch_offsets[action + 1])):
        j = np.uint32(links[branch - first])
        for k in range(dyn.entry_offsets[branch], dyn.entry_offsets[branch + 1]):
            worth[dyn.entry_arrival[k]] += dyn.entry_chance[k] * following[j, dyn.entry_target[k]]
    size = len(vector)
    k = np.uint64(dyn.move_offsets[action * size])
    for s in range(size):
        total, stop = 0.0, dyn.move_offsets[np.uint64(action * size + s + 1)]
        while k < stop:
            total += dyn.move_chance[k] * worth[dyn.move_arrival[k]]
            k += np.uint64(1)
        vector[s] = dyn.reward[action, s] + dyn.discount * total


@kernel
def node_vectors(dyn: Dynamics, action: Ints, links: Ints, following: Floats) -> Floats:
    """One step back: the nodes' vectors, given those of the nodes that they link to."""
    vectors, worth = np.empty((len(action), following.shape[1])), np.empty(dyn.arrival_offsets[-1])
    for i in range(len(action)):
        _node_vector(dyn, np.int64(action[i]), links[i], following, worth, vectors[i])
    return vectors


@kernel
def node_flow(dyn: Dynamics, action: Ints, links: Ints, visits: Floats, count: int) -> Floats:
    """One step on: from the mass on each node and state, that on the `count` nodes linked to."""
    after, mass = np.zeros((count, visits.shape[1])), np.empty(dyn.arrival_offsets[-1])
    for i in range(len(action)):
        a = np.int64(action[i])
        if arrive(dyn, visits, i, a, mass) == visits.shape[1]:
            continue
        first = np.int64(dyn.branch_offsets[a])
        for branch in range(first, np.int64(dyn.branch_offsets[a + 1])):
            j = np.uint32(links[i, branch - first])
            for k in range(dyn.entry_offsets[branch], dyn.entry_offsets[branch + 1]):
                after[j, dyn.entry_target[k]] += dyn.entry_chance[k] * mass[dyn.entry_arrival[k]]
    return after


@kernel
def branch_entries(dyn: Dynamics, branch: int, mass: Floats, state: Ints, weight: Floats) -> int:
    """List P(next state, branch) in `state` and `weight`, given the arrivals' `mass`."""
    size = 0
    for k in range(dyn.entry_offsets[branch], dyn.entry_offsets[branch + 1]):
        at = np.uint64(size)
        state[at], weight[at] = (
            dyn.entry_target[k],
            dyn.entry_chance[k] * mass[dyn.entry_arrival[k]],
        )
        size += weight[at] > _NEGLIGIBLE
    return size


@kernel
def _best(regret: Floats, count: int, state: Ints, weight: Floats, size: int, score: Floats) -> int:
    """The first of `count` columns with the least regret at a sparse belief.

    Single precision is enough to choose; values are then worked out in double.
    """
    lanes = (count + _LANES - 1) // _LANES * _LANES
    for j in range(lanes):
        score[j] = 0
    for k in range(0, size - 3, 4):
        a, b, c, d = state[k], state[k + 1], state[k + 2], state[k + 3]
        u, v = np.float32(weight[k]), np.float32(weight[k + 1])
        w, x = np.float32(weight[k + 2]), np.float32(weight[k + 3])
        for j in range(lanes):
            score[j] += u * regret[a, j] + v * regret[b, j] + w * regret[c, j] + x * regret[d, j]
    for k in range(size - size % 4, size):
        a, u = state[k], np.float32(weight[k])
        for j in range(lanes):
            score[j] += u * regret[a, j]
    best, least = 0, score[0]
    for j in range(count):
        if score[j] < least:
            best, least = j, score[j]
    return best


@kernel
def back_up(
    dyn: Dynamics, points: Floats, least_gain: Floats, known: Floats, chained: bool, faint: float
) -> tuple[Ints, Ints, Floats, Ints, int]:
    """The best node at each point in turn, kept if it beats its rivals there by `least_gain`.

    Nodes link to `known` vectors, and their rivals are the nodes kept so far. If `chained`, kept
    nodes join the known, which are rivals too. A branch less likely than `faint` gets the link
    that suits it best from anywhere. Returns the kept nodes' actions, links and vectors, each
    point's best rival or node (counting the known first, if chained), and the work.
    """
    old, size = known.shape
    room, actions = old + len(points), len(dyn.reward)
    vectors, top = np.empty((room, size)), np.full(size, -np.inf)
    for j in range(old):
        for s in range(size):
            vectors[j, s] = known[j, s]
            top[s] = max(top[s], known[j, s])
    # An odd number of cache lines a row, so that a column does not fall in one cache set.
    regret = np.zeros((size, (room // _LANES + 1) * _LANES + 16), np.float32)
    for j in range(old):
        for s in range(size):
            regret[s, j] = top[s] - known[j, s]
    rivals = regret if chained else np.zeros((size, regret.shape[1]), np.float32)
    score, mass = np.empty(regret.shape[1], np.float32), np.empty(dyn.arrival_offsets[-1])
    state = np.empty(len(dyn.entry_chance) + size, np.uint32)
    weight = np.empty(len(state))
    action, owner = np.empty(len(points), np.int32), np.empty(len(points), np.int32)
    links, choice = np.zeros((len(points), dyn.width), np.int32), np.empty(len(dyn.event), np.int32)
    usual, anywhere = np.empty(len(dyn.event), np.int32), np.full((1, size), 1 / size)
    kept, work, shift = 0, 3 * room * size, 0 if chained else old
    for a in range(actions):
        work += arrive(dyn, anywhere, np.int64(0), a, mass)
        for branch in range(np.int64(dyn.branch_offsets[a]), np.int64(dyn.branch_offsets[a + 1])):
            used = branch_entries(dyn, branch, mass, state, weight)
            usual[branch] = _best(regret, old, state, weight, used, score)
            work += (used + 8) * (old + _LANES) // 8

    for p in range(len(points)):
        count, value, chosen = old + kept if chained else old, -np.inf, 0
        for a in range(actions):
            work += arrive(dyn, points, p, a, mass)
            total = 0.0
            for branch in range(
                np.int64(dyn.branch_offsets[a]), np.int64(dyn.branch_offsets[a + 1])
            ):
                used, chance = branch_entries(dyn, branch, mass, state, weight), 0.0
                for k in range(used):
                    chance += weight[k]
                j = np.int64(usual[branch])
                if chance > faint:
                    j = _best(regret, count, state, weight, used, score)
                    work += (used + 8) * (count + _LANES) // 8
                choice[branch] = j
                for k in range(used):
                    total += weight[k] * vectors[j, state[k]]
            total *= dyn.discount
            for s in range(size):
                total += points[p, s] * dyn.reward[a, s]
            if total > value:
                value, chosen = total, a
        work += 2 * len(dyn.entry_chance)

        used, count = 0, old + kept - shift
        for s in range(size):
            state[used], weight[used] = s, points[p, s]
            used += points[p, s] > _NEGLIGIBLE
        if count:
            owner[p] = _best(rivals, count, state, weight, used, score)
            for k in range(used):
                value -= weight[k] * vectors[shift + owner[p], state[k]]
            if value <= least_gain[p]:
                continue
        first = np.int64(dyn.branch_offsets[chosen])
        for branch in range(first, np.int64(dyn.branch_offsets[chosen + 1])):
            links[kept, branch - first] = choice[branch]
        action[kept], owner[p] = chosen, count
        _node_vector(dyn, chosen, links[kept], vectors, mass, vectors[old + kept])
        for s in range(size):
            rivals[s, count] = top[s] - vectors[old + kept, s]
        work += (len(dyn.entry_chance) + len(dyn.move_chance)) // actions + 3 * size
        kept += 1
    return action[:kept], links[:kept], vectors[old : old + kept], owner, work


@kernel
def sample_steps(
    dyn: Dynamics, beliefs: Floats, hidden: Ints, action: Ints, level: Floats
) -> tuple[Floats, Ints]:
    """The beliefs and hidden states one step on. The state is -1 where the episode ended."""
    after, reached = np.zeros(beliefs.shape), np.full(len(hidden), -1, np.int32)
    mass, size = np.empty(dyn.arrival_offsets[-1]), beliefs.shape[1]
    for i in range(len(hidden)):
        a, left = np.int64(action[i]), level[i, 0]
        k = np.int64(dyn.move_offsets[a * size + hidden[i]])
        while k + 1 < dyn.move_offsets[a * size + hidden[i] + 1] and left >= dyn.move_chance[k]:
            left -= dyn.move_chance[k]
            k += 1
        arrival, left = dyn.move_arrival[k], level[i, 1]
        for branch in range(np.int64(dyn.branch_offsets[a]), np.int64(dyn.branch_offsets[a + 1])):
            low, high = dyn.entry_offsets[branch], dyn.entry_offsets[branch + 1]
            for e in range(low, high):
                if dyn.entry_arrival[e] == arrival:
                    left -= dyn.entry_chance[e]
                    reached[i] = dyn.entry_target[e]
            if left < 0:
                arrive(dyn, beliefs, i, a, mass)
                mass[arrival] += _NEGLIGIBLE
                total = 0.0
                for e in range(low, high):
                    chance = dyn.entry_chance[e] * mass[dyn.entry_arrival[e]]
                    after[i, dyn.entry_target[e]] += chance
                    total += chance
                for s in range(size):
                    after[i, s] /= total
                break
        if left >= 0:
            reached[i] = -1
    return after, reached
