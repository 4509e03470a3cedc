"""Prediction of strings from random automata, scored as the PAutomaC competition did.

Perplexity is over 1,000 distinct test strings, with true and learned probabilities each scaled to
sum to 1. The table gives its excess over the true automaton's.
"""

import argparse
import time

import numpy as np

import predstate as ps

KINDS = ("hmm", "pfa", "dpfa")


def automaton(kind, states, symbols, rng):
    """P(symbol, next | state), and the chance of stopping on reaching each state."""

    def sparse(*shape, density):
        kept = (rng.random(shape) < density) | np.eye(shape[-1], dtype=bool)[
            rng.integers(shape[-1], size=shape[:-1])
        ]
        weights = kept * rng.exponential(size=shape)
        return weights / weights.sum(-1, keepdims=True)

    ways = {"hmm": 1, "pfa": symbols, "dpfa": symbols}[kind]
    onward = sparse(states, ways, states, density=0 if kind == "dpfa" else 2 / states)
    stop = np.where(rng.random(states) < 0.4, rng.uniform(0.05, 0.4, states), 0.01)
    return sparse(states, symbols, density=0.3)[:, :, None] * onward, stop


def sample(step, stop, count, rng):
    cumulative = step.reshape(len(stop), -1).cumsum(1)
    strings, alive, state = [[] for _ in range(count)], np.arange(count), np.zeros(count, int)
    while len(alive):
        drawn = (cumulative[state] < rng.random((len(alive), 1)) * cumulative[state, -1:]).sum(1)
        symbol, state = np.divmod(drawn, len(stop))
        for string, each in zip(alive, symbol, strict=True):
            strings[string].append(str(each))
        going = rng.random(len(alive)) > stop[state]
        alive, state = alive[going], state[going]
    return strings


def log_chance(step, stop, string):
    mass = step[0, int(string[0])]
    for symbol in string[1:]:
        mass = (mass * (1 - stop)) @ step[:, int(symbol)]
    return np.log(mass @ stop)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--states", type=int, nargs="+", default=[15, 60])
    parser.add_argument("--symbols", type=int, default=12)
    parser.add_argument("--strings", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for states in given.states:
        for kind in given.kinds:
            rng = np.random.default_rng([given.seed, states, KINDS.index(kind)])
            truth = automaton(kind, states, given.symbols, rng)
            log = ps.read_log(sample(*truth, given.strings, rng), ends="terminated")
            tests = list(map(list, dict.fromkeys(map(tuple, sample(*truth, 20_000, rng)))))[:1000]
            began = time.perf_counter()
            model = ps.learn(log)
            seconds = time.perf_counter() - began
            true = np.array([log_chance(*truth, string) for string in tests])
            ours = model.log_likelihood(ps.read_log(tests, ends="terminated"))
            true, ours = (each - np.logaddexp.reduce(each) for each in (true, ours))
            excess = np.expm1(np.exp(true) @ (true - ours))
            print(
                f"{kind:5}{states:3} states, {log.steps:9,} symbols: rank {model.rank:3}, "
                f"excess {excess:.2%}, {seconds:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
