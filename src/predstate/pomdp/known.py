"""A known model, from a file or from arrays: its checks, and its tables turned into factors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from predstate.core.arrays import Floats, Ints, offsets_of, ranges
from predstate.core.encoder import Encoder, RewardBins
from predstate.core.objective import Objective
from predstate.core.schema import Column, Schema
from predstate.errors import InputError, require
from predstate.pomdp.factors import Factor
from predstate.pomdp.tables import ALL, Table, require_room

LIMITS = {"states": 200_000, "actions": 1_000, "observations": 200_000}
MAX_ROWS = 5_000_000  # actions times states
MAX_REWARD = 1e15
ROW_TOLERANCE = 1e-5 + 1e-12  # the original solver's, and a little for rounding

Labels = tuple[str, ...]


def labels(kind: str, given: int | Sequence[Any]) -> Labels:
    """Names from a count or from a list."""
    count, limit = given if isinstance(given, int) else len(given), LIMITS[kind]
    require(1 <= count <= limit, f"there are {count:,} {kind}, but 1 to {limit:,} are allowed")
    names = tuple(map(str, range(given) if isinstance(given, int) else given))
    if len(set(names)) < count:
        distinct, uses = np.unique(names, return_counts=True)
        raise InputError(f"two {kind} are named {str(distinct[uses.argmax()])!r}. Rename one")
    return names


def checked_start(start: Floats) -> Floats:
    require(start.min() >= 0, "the start has a probability that is negative or not a number")
    total = start.sum()
    require(abs(total - 1) <= ROW_TOLERANCE, f"the start sums to {total:.7g}. Make it sum to 1")
    return start / total


@dataclass
class Description:
    """What a `.POMDP` file says. `locate` turns an entry's place into the start of a message."""

    states: Labels
    actions: Labels
    observations: Labels | None  # None for an MDP: the state is seen
    discount: float | None
    locate: Callable[[int], str] = lambda place: ""

    def __post_init__(self) -> None:
        size, actions = len(self.states), len(self.actions)
        require(
            size * actions <= MAX_ROWS,
            f"{actions:,} actions times {size:,} states is over the limit of {MAX_ROWS:,}",
        )
        shape = actions, size, size, len(self.observations or self.states)
        self.start = np.full(size, 1 / size)
        self.transition = Table("T", *shape[:3])
        self.observation, self.reward = Table("O", *shape), Table("R", *shape)
        if self.observations is None:
            every = np.arange(size)
            self.observation.add_many((ALL, ALL, every, every), np.ones(size), 0)

    def fields(self) -> dict[str, Any]:
        """The arguments that make a `POMDP` of it."""
        size = len(self.states)
        rows = np.indices((len(self.actions), size)).reshape(2, -1).T
        row, reached, chance = self._rows(self.transition, rows)
        moves = np.column_stack([rows[row], reached])
        arrivals, arrival, early, emit = self._arrivals(moves)
        move = Factor.of_entries(len(rows), row, arrival, chance, early)
        seen = Column("observation", self.observations or self.states)
        bins = _exact_bins(len(self.actions), move, emit)
        discounted = self.discount is not None and self.discount < 1
        return self._starts() | {
            "encoder": Encoder.of_labels(Schema(self.actions, (seen,)), bins),
            "states": self.states,
            "move": move,
            "target": arrivals[:, 2],
            "ends": np.zeros(len(arrivals), bool),
            "emit": emit,
            "objective": Objective(None, self.discount or 0.0) if discounted else None,
            "discount": self.discount,
        }

    def _starts(self) -> dict[str, Any]:
        if self.observations is not None:
            return {"firsts": [0], "first_weights": [1.0], "starts": self.start[None]}
        possible = np.flatnonzero(self.start)
        require_room(len(possible) * len(self.states), "an MDP that may start in so many states")
        starts = np.arange(len(self.states)) == possible[:, None]
        return {"firsts": possible + 1, "first_weights": self.start[possible], "starts": starts}

    def _rows(self, table: Table, rows: Ints) -> tuple[Ints, Ints, Floats]:
        """`table.filled(rows)`, once each row is known to be a distribution."""
        row, column, value = table.filled(rows)
        total = np.bincount(row, value, len(rows))
        negative = np.bincount(row, value < 0, len(rows)) > 0
        for bad in np.flatnonzero(negative | ~(np.abs(total - 1) <= ROW_TOLERANCE))[:1]:
            action, *states = rows[bad]
            names = [self.actions[action], *(self.states[s] for s in states if s != ALL)]
            name, place = f"{table.name}: {' : '.join(names)}", table.place(rows[bad])
            require(place is not None, f"the row {name} is never given. Add its probabilities")
            fault = "has a negative probability" if negative[bad] else f"sums to {total[bad]:.7g}"
            where = self.locate(place or 0)
            raise InputError(f"{where}the row {name} {fault}. Give probabilities that sum to 1")
        return row, column, value

    def _arrivals(self, moves: Ints) -> tuple[Ints, Ints, Floats, Factor]:
        """Moves (action, state, next) share an arrival unless what is emitted needs the state.

        Returns the arrivals as cells, each move's arrival, each move's reward, and the emissions.
        """
        observed = self.observation.cells
        own = np.isin(moves[:, 1], observed[:, 1])
        named = (self.reward.cells != ALL).any(0)
        early = self.reward.values(np.column_stack([moves, np.zeros(len(moves), int)]))
        late = np.full(len(moves), named[3])
        if named[3] and named[1]:
            row, seen, _ = self._rows(self.observation, moves)
            paid = self.reward.values(np.column_stack([moves[row], seen]))
            early = paid[np.searchsorted(row, np.arange(len(moves)))]
            late = np.bincount(row, paid != early[row]) > 0
            own |= late
        cells = np.column_stack([moves[:, 0], np.where(own, moves[:, 1], ALL), moves[:, 2]])
        shape = len(self.actions), len(self.states) + 1, len(self.states)
        keys = np.ravel_multi_index(tuple(cells.T), shape, mode="wrap")
        _, example, arrival = np.unique(keys, return_index=True, return_inverse=True)
        arrivals = cells[example]
        row, seen, chance = self._rows(self.observation, arrivals)
        paid = self.reward.values(np.column_stack([arrivals[row], seen])) * late[example][row]
        largest = np.abs(np.concatenate([early, paid])).max()
        require(largest <= MAX_REWARD, f"a reward is {largest:g}: the limit is {MAX_REWARD:g}")
        emit = Factor.of_entries(len(arrivals), row, seen, chance, paid)
        return arrivals, arrival, np.where(late, 0.0, early), emit


def _exact_bins(actions: int, move: Factor, emit: Factor) -> RewardBins:
    """A bin for each distinct reward of each action."""
    action = move.row // (len(move) // actions)
    late = np.bincount(emit.row, emit.reward != 0) > 0
    lengths = np.where(late, np.diff(emit.offsets), 1)[move.column]
    require_room(lengths.sum(), "R")
    paid = np.repeat(move.reward, lengths) + emit.reward[ranges(emit.offsets[move.column], lengths)]
    by_action = np.split(paid, offsets_of(np.bincount(action, lengths))[1:-1])
    distinct = [np.unique(rewards) for rewards in by_action]
    width = max(map(len, distinct))
    require_room(actions * width, "the table of distinct rewards")
    edges, means = np.full((actions, width - 1), np.inf), np.zeros((actions, width))
    for a, values in enumerate(distinct):
        edges[a, : len(values) - 1], means[a, : len(values)] = (
            (values[1:] + values[:-1]) / 2,
            values,
        )
    return RewardBins(edges, means)


def _matrices(name: str, given: Any, *shape: int | None) -> list[Any]:
    """One sparse matrix for each action."""
    from scipy.sparse import coo_array

    try:
        matrices = [coo_array(matrix, dtype=float) for matrix in given]
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} needs a matrix of numbers for each action ({error})") from error
    for matrix in matrices:
        matrix.sum_duplicates()
    found = {(len(matrices), *matrix.shape) for matrix in matrices}
    got = min(found, default=())
    fits = len(found) == 1 and len(got) == 3
    fits = fits and all(want in (None, size) for want, size in zip(shape, got, strict=True))
    require(fits, f"{name} has shape {sorted(found)}, but needs {shape}, where None is any size")
    return matrices


def describe_arrays(
    transition: Any,
    observation: Any,
    reward: Any,
    start: Any,
    discount: float | None,
    names: dict[str, Sequence[Any] | None],
) -> Description:
    """See `POMDP.from_arrays`."""
    moves = _matrices("transition", transition, None, None, None)
    actions, size = len(moves), moves[0].shape[0]
    require(moves[0].shape[1] == size, f"transition's matrices are {moves[0].shape}, not square")
    emits = _matrices("observation", observation, actions, size, None)
    named = {}
    for kind, count in (
        ("states", size),
        ("actions", actions),
        ("observations", emits[0].shape[1]),
    ):
        given = names[kind]
        named[kind] = labels(kind, int(count) if given is None else given)
        require(len(named[kind]) == count, f"{kind} needs {count} names, not {len(named[kind])}")
    require(discount is None or 0 <= discount <= 1, f"discount {discount}: give one from 0 to 1")
    described = Description(named["states"], named["actions"], named["observations"], discount)
    for a, (move, emit) in enumerate(zip(moves, emits, strict=True)):
        described.transition.add_many((a, *move.coords), move.data, 0)
        described.observation.add_many((a, ALL, *emit.coords), emit.data, 0)
    reward, full = np.asarray(reward, float), described.reward.shape
    fits = 2 <= reward.ndim <= 4 and all(
        got in (1, want) for got, want in zip(reward.shape, full, strict=False)
    )
    require(fits, f"reward has shape {reward.shape}, but needs {full[:2]}, {full[:3]} or {full}")
    cell = [at if n > 1 else ALL for at, n in zip(reward.nonzero(), reward.shape, strict=True)]
    described.reward.add_many(cell + [ALL] * (4 - reward.ndim), reward[reward.nonzero()], 0)
    if start is not None:
        require(np.shape(start) == (size,), f"start needs {size} probabilities, one a state")
        described.start = checked_start(np.asarray(start, float))
    return described
