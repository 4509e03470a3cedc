"""Loads and uses mutated copies of the stored files, and prints each kind of failure.

NUMBA_DISABLE_JIT=1 python -m tests.stored.fuzz FOLDER MUTATIONS
"""

import json
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np

import predstate as ps
from tests.stored.behaviour import FILES, use

ODD_VALUES = (None, -1, 0, 1, 3, 10**6, 0.5, float("nan"), "x", [], [[]], ["x"], True)


def mutated_array(array, rng):
    spoiled = array.copy()
    if array.size:
        odd = (-1, 99, 10**6, 0) if array.dtype.kind in "iu" else (np.nan, -1, 1e30, np.inf)
        spoiled.flat[rng.integers(array.size)] = np.array(rng.choice(odd)).astype(array.dtype)
    last = array.ndim - 1
    shapes = array[:-1], array[:0], array[..., :-1], np.concatenate([array, array], last)
    options = spoiled, spoiled, *shapes, array.ravel(), array.astype(np.int8), array.astype(float)
    return options[rng.integers(len(options))]


def slots(node):
    """Every (container, key) that holds a field's value."""
    children = node["fields"] if isinstance(node, dict) and "fields" in node else node
    if isinstance(children, list) or children is not node:
        for key in range(len(children)) if isinstance(children, list) else children:
            yield children, key
            yield from slots(children[key])


def mutate(source, target, rng):
    arrays = dict(np.load(source))
    header = json.loads(arrays.pop("header").tobytes())
    if rng.random() < 0.6:
        name = rng.choice(list(arrays))
        arrays[name] = mutated_array(np.atleast_1d(arrays[name]), rng)
    else:
        every = list(slots(header))
        (holder, key), (other, name) = (every[i] for i in rng.integers(len(every), size=2))
        swapped = json.loads(json.dumps(other[name]))
        holder[key] = swapped if rng.random() < 0.3 else ODD_VALUES[rng.integers(len(ODD_VALUES))]
    np.savez(target, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def in_a_kernel(error):
    """Whether this is an index out of range that compiled code would not have noticed."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    source = Path(frame.filename).read_text() if "predstate" in frame.filename else ""
    return isinstance(error, IndexError) and f"@kernel\ndef {frame.name}(" in source


def main(folder, mutations):
    warnings.simplefilter("ignore")
    failures, path = set(), Path(folder, "mutated.npz")
    for number, source in enumerate(FILES):
        for seed in range(int(mutations)):
            mutate(source, path, np.random.default_rng([number, seed]))
            try:
                use(ps.load(path))
            except Exception as error:
                cause = error.__cause__ if isinstance(error, ps.InputError) else error
                if cause is error or (cause and in_a_kernel(cause)):
                    frame = traceback.extract_tb(cause.__traceback__)[-1]
                    place = Path(frame.filename).name, frame.lineno, type(cause).__name__
                    if place not in failures:
                        print(source.stem, seed, *place, str(cause)[:80])
                    failures.add(place)


if __name__ == "__main__":
    main(*sys.argv[1:])
