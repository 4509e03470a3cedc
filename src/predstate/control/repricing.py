"""New rewards for a model or a world whose dynamics stay as they are."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from predstate.core.arrays import Bools, Floats, Ints, draw, ranges
from predstate.core.encoder import Encoder, RewardBins
from predstate.core.payoff import Payoff, as_logged, paid
from predstate.core.rollout import Environment, Memory, Outcome, Reset
from predstate.core.schema import Schema
from predstate.policies.policy import Policy
from predstate.pomdp.factors import Factor
from predstate.pomdp.model import POMDP


def repriced(model: POMDP, change: Payoff, encoder: Encoder) -> POMDP:
    """The model paying `change` of its own rewards. `encoder` lacks only the new reward bins."""
    size, old, emitted = model.rank, model.move, model.emit
    plays = np.eye(change.moves)
    if change.stop is not None:
        plays = np.vstack([plays, change.stop])
    action, source = np.nonzero(plays)
    lengths = np.diff(old.offsets[::size])[source]
    entry = ranges(old.offsets[source * size], lengths)
    action, source = action.repeat(lengths), source.repeat(lengths)
    # What an arrival emits now pays by the action, so actions no longer share arrivals.
    keys, arrival = np.unique(action * len(emitted) + old.column[entry], return_inverse=True)
    owner, origin = np.divmod(keys, len(emitted))
    flat = change.table[:, 0]
    move = Factor.of_entries(
        len(plays) * size,
        action * size + old.row[entry] % size,
        arrival,
        old.probability[entry] * plays[action, source],
        change.kept[action] * old.reward[entry] + flat[action],
    )
    lengths = np.diff(emitted.offsets)[origin]
    entry, by = ranges(emitted.offsets[origin], lengths), owner.repeat(lengths)
    seen = emitted.column[entry]
    late = change.kept[by] * emitted.reward[entry] + (change.table[by, seen] - flat[by])
    row = np.arange(len(keys)).repeat(lengths)
    emit = Factor.of_entries(len(keys), row, seen, emitted.probability[entry], late)

    bins = [_bins(model, change, a, int(plays[a].argmax())) for a in range(len(plays))]
    readable = all(b.readable for b in bins[: change.moves]) and change.kept[0] != 0
    width = max(len(b.means) for b in bins)
    edges = [np.pad(b.edges, (0, width - len(b.means)), constant_values=np.inf) for b in bins]
    means = [np.pad(b.means, (0, width - len(b.means))) for b in bins]
    noise = np.array([np.pad(b.noise, ((0, width - len(b.means)), (0, 0))) for b in bins])
    return replace(
        model,
        encoder=replace(encoder, rewards=RewardBins(np.array(edges), np.array(means))),
        move=move,
        target=model.target[origin],
        ends=model.ends[origin] | (owner >= change.moves),
        emit=emit,
        see_rewards=model.see_rewards and bool(readable),
        noise=noise if noise.any() else None,
    )


class _Bins(NamedTuple):
    edges: Floats
    means: Floats
    noise: Floats  # (bins, draws)
    readable: bool  # whether a new reward still tells the filter what the old one did


def _bins(model: POMDP, change: Payoff, action: int, source: int) -> _Bins:
    """One action's reward bins, from those of the action that it plays out."""
    old, kept = model.encoder.rewards, change.kept[action]
    supplied = np.unique(change.table[action, :-1])
    noise = np.zeros((model.encoder.n_rewards, 1)) if model.noise is None else model.noise[source]
    if old is None or kept == 0:
        return _Bins(_between(supplied), supplied, np.zeros((len(supplied), noise.shape[1])), True)
    used = 1 + np.isfinite(old.edges[source]).sum()
    edges, means, noise = old.edges[source, : used - 1], old.means[source, :used], noise[:used]
    if len(supplied) == 1 and kept > 0:
        return _Bins(kept * edges + supplied, kept * means + supplied, kept * noise, True)
    # Shifted by observation, the bins interleave, and a noisy reward would land in the wrong one.
    totals, origin = np.unique((kept * means + supplied[:, None]).round(12), return_index=True)
    return _Bins(_between(totals), totals, kept * noise[origin % used], not noise.any())


def _between(values: Floats) -> Floats:
    return (values[1:] + values[:-1]) / 2


class Repaid(Environment):
    """A world that pays an encoder's supplied rewards, and offers its stop action."""

    def __init__(self, world: Environment, encoder: Encoder) -> None:
        assert encoder.payoff is not None
        self.world, self.encoder, self.stop = world, encoder, encoder.payoff.stop
        self.objective, self.batch = world.objective, world.batch
        moves, stop = np.split(np.array(encoder.schema.actions), [encoder.payoff.moves])
        self.schema = replace(world.schema, actions=(*world.schema.actions, *stop.tolist()))
        self._tests = world.schema.action_codes(moves.tolist())

    def reset(self, episodes: int, rng: np.random.Generator) -> Reset:
        reset = self.world.reset(episodes, rng)
        return reset._replace(allowed=self._offered(reset.allowed))

    def step(self, hidden: NDArray[Any], action: Ints, rng: np.random.Generator) -> Outcome:
        stops, played = action >= len(self.world.schema.actions), action.copy()
        if self.stop is not None:
            played[stops] = self._tests[draw(np.tile(self.stop, (stops.sum(), 1)), rng)]
        out = self.world.step(hidden, played, rng)
        return out._replace(
            reward=paid(self.encoder, action, out.observation, out.reward, self.schema),
            terminated=out.terminated | stops,
            allowed=self._offered(out.allowed),
        )

    def _offered(self, allowed: Bools | None) -> Bools | None:
        if allowed is None or self.stop is None:
            return allowed
        return np.pad(allowed, ((0, 0), (0, 1)), constant_values=True)


@dataclass
class Served:
    """A policy in a world that pays by another encoder: it is told the rewards that it knows."""

    policy: Policy
    payer: Encoder

    @property
    def schema(self) -> Schema:
        return self.policy.schema

    def start(self, observation: Floats, context: Floats) -> Memory:
        return self.policy.start(observation, context)

    def probabilities(self, memory: Memory, allowed: Bools | None = None) -> Floats:
        return self.policy.probabilities(memory, allowed)

    def update(self, memory: Memory, action: Ints, observation: Floats, reward: Floats) -> Memory:
        logged = as_logged(self.payer, action, observation, reward, self.schema)
        own = paid(self.policy.encoder, action, observation, logged)
        return self.policy.update(memory, action, observation, own)
