"""Where EM begins. Different problems yield to different starts, so the search tries them all."""

import numpy as np

from predstate.core.arrays import Floats, Ints
from predstate.learning.counts import Counts
from predstate.learning.data import Data


def _noise(rng: np.random.Generator, *shape: int) -> Floats:
    return rng.exponential(size=shape)


def scattered(data: Data, size: int, rng: np.random.Generator) -> Counts:
    """Random, around how often each move and observation occurs."""
    layout = data.layout
    moves = np.bincount(data.move, minlength=len(layout.moves)) + 0.1
    shown = np.bincount(data.emit.clip(0), minlength=len(layout.emit_action)) + 0.1
    move = _noise(rng, len(moves), size, size) ** 2 * _noise(rng, len(moves), size, 1)
    return Counts(
        _noise(rng, 1, len(layout.firsts), size),
        moves[:, None, None] * move / size**2,
        shown[:, None, None] * _noise(rng, len(shown), size, 1) / size,
    )


def sticky(data: Data, size: int, rng: np.random.Generator) -> Counts:
    """Heavy on the diagonal: finds hidden facts that last."""
    start, move, emit = scattered(data, size, rng).tables
    return Counts(start, 0.15 * move + move.sum(2, keepdims=True) * np.eye(size), emit)


def cloned(data: Data, size: int, rng: np.random.Generator) -> Counts:
    """Each state shows mostly one observation, and common observations have more states."""
    layout = data.layout
    start, move, emit = scattered(data, size, rng).tables
    share = np.sqrt(np.bincount(data.emit % layout.shown, minlength=layout.shown) + 0.1)
    shows = np.searchsorted(share.cumsum() / share.sum(), (np.arange(size) + 0.5) / size)
    own = np.arange(len(emit))[:, None] % layout.shown == shows
    return Counts(start, move, emit * (own[:, :, None] + 0.01))


def labelled(data: Data, first: Ints, after: Ints, blur: float = 0) -> Counts:
    """Count, as if the state were known: `first` for each piece, and `after` each step."""
    layout, size = data.layout, int(max(first.max(), after.max())) + 1
    before = np.roll(after, 1)
    before[data.offsets[:-1]] = first

    def table(index: tuple[Ints | int, ...], *shape: int) -> Floats:
        cells = np.ravel_multi_index(index, shape, mode="clip")
        counts = np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape).astype(float)
        return counts + blur * counts.mean((1, 2), keepdims=True)

    return Counts(
        table((0, data.first, first), 1, len(layout.firsts), size),
        table((data.move, before, after), len(layout.moves), size, size),
        table((data.emit, after, 0), len(layout.emit_action), size, 1),
    )


def observed(data: Data) -> Counts:
    """One state for each observation, and one more for having seen none yet."""
    layout = data.layout
    count = layout.encoder.n_observations
    after = (data.emit % layout.shown + layout.parts[3][data.move]).astype(np.int64)
    code = layout.firsts[data.first]
    first = np.where(code < 0, after[data.offsets[:-1] - 1], code % (count + 1) - 1)
    return labelled(data, np.where(first < 0, count, first), after)


def split(model: Counts, which: Ints, memory: float, rng: np.random.Generator) -> Counts:
    """Give each listed state a twin. A twin leads to twins with about probability `memory`.

    Splitting every state with a long memory adds one hidden bit, which EM can then put to use.
    """
    size = model.size
    parent = np.concatenate([np.arange(size), which])
    share = np.eye(size)[:, parent]
    start, move, emit = model.mapped(share / share.sum(1, keepdims=True)).tables
    side = np.where(np.isin(parent, which), np.where(np.arange(len(parent)) < size, -1, 1), 0)
    move = move * (1 + (2 * memory - 1) * np.outer(side, side))

    def jitter(*shape: int) -> Floats:
        return np.exp(0.5 * rng.normal(size=shape))

    move *= jitter(*move.shape) * jitter(len(move), len(parent), 1) ** np.abs(side)[:, None]
    # Entries that EM had starved get another chance.
    move += 0.003 * move.sum(2, keepdims=True) / len(parent)
    emit = emit * jitter(*emit.shape) ** np.abs(side)[:, None]
    emit += 0.003 * emit.mean(1, keepdims=True) * model.occupancy[parent, None] / model.occupancy.max()
    return Counts(start * jitter(*start.shape), move, emit)
