"""Other solvers' policy files: pomdp-solve's `.alpha` and `.pg`, and SARSOP's `.policy`.

They name states, actions and observations by their places in a `.POMDP` file.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from predstate.control.dynamics import Meter
from predstate.control.machines import branch_events, machine_policy, valued
from predstate.control.nodes import Nodes
from predstate.control.planner import LONG_RUN_DISCOUNT
from predstate.control.search import Search
from predstate.core.arrays import Floats, Ints
from predstate.core.parallel import generator
from predstate.errors import InputError, require
from predstate.io.graphs import source_model
from predstate.policies.graph import Graph
from predstate.policies.policy import Policy
from predstate.policies.vectors import Vectors, vector_policy
from predstate.pomdp.model import POMDP
from predstate.pomdp.read import read_text
from predstate.pomdp.write import number_text, standard_form

MAX_CELLS = 50_000_000  # vectors or nodes, times states
_WRONG_MODEL = "Check that the policy was made for this model"


def suffix_of(path: str | Path) -> str:
    """In lower case, and looking past .gz."""
    return Path(str(path).lower().removesuffix(".gz")).suffix


def is_policy_file(path: str | Path) -> bool:
    return suffix_of(path) in (".alpha", ".pg", ".policy")


def read_policy(path: str | Path, model: POMDP) -> Policy:
    """Its agent sees observations but no rewards, as those solvers' agents do."""
    require(is_policy_file(path), f"{path}: give a file that ends in .alpha, .pg or .policy")
    text, suffix, model = read_text(path), suffix_of(path), replace(model, see_rewards=False)
    try:
        if suffix == ".pg":
            return _read_graph(text, model)
        found = list((_alpha_vectors if suffix == ".alpha" else _xml_vectors)(text, model))
        require(found, "it holds no vectors. Solve the model again")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    action, vectors = map(np.array, zip(*found, strict=True))
    rule = Vectors(model, vectors, action, np.array([0, len(action)]), 0, _discount(model))
    return vector_policy(rule, model.objective)


def _discount(model: POMDP) -> float:
    return min(LONG_RUN_DISCOUNT, 1.0 if model.discount is None else model.discount)


def _index(word: str | None, limit: int, kind: str, place: str) -> int:
    word = (word or "").strip()
    valid = word.isascii() and word.isdigit() and len(word) < 12 and int(word) < limit
    require(valid, f"{place}: {word[:40]!r} is not {kind} from 0 to {limit - 1}. {_WRONG_MODEL}")
    return int(word)


def _values(words: list[str], count: int, place: str) -> Floats:
    require(
        len(words) == count,
        f"{place}: {len(words)} numbers where {count} are needed. {_WRONG_MODEL}",
    )
    try:
        values = np.array(words, float)
    except ValueError:
        values = np.array([math.nan])
    require(
        (np.abs(values) < 1e100).all(), f"{place}: a value is not a number. Write the file again"
    )
    return values


def _lines(text: str) -> list[tuple[str, list[str]]]:
    """The place and the words of each line that has any."""
    lines = enumerate(map(str.split, text.split("\n")), 1)
    return [(f"line {number}", words) for number, words in lines if words]


def _alpha_vectors(text: str, model: POMDP) -> Iterator[tuple[int, Floats]]:
    lines = _lines(text)
    for (place, action), (below, words) in zip(lines[::2], lines[1::2], strict=False):
        code = _index(" ".join(action), model.encoder.n_actions, "an action", place)
        yield code, _values(words, model.rank, below)
    if len(lines) % 2:
        raise InputError(f"{lines[-1][0]}: no vector follows. Is the file whole?")


def _xml_vectors(text: str, model: POMDP) -> Iterator[tuple[int, Floats]]:
    require("<!ENTITY" not in text, "it declares XML entities, which a policy never does")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"it is not SARSOP's XML ({error}). Is the file whole?") from None
    for group in root.iter("AlphaVector"):
        mixed = "it was made from a .pomdpx file with observed variables. Solve the .POMDP file"
        require(group.get("numObsValue", "1") == "1", mixed)
        length = group.get("vectorLength", str(model.rank))[:40]
        require(
            length == str(model.rank), f"it has {length} states, not {model.rank}. {_WRONG_MODEL}"
        )
    vectors = [element for element in root.iter() if element.tag in ("Vector", "SparseVector")]
    require(len(vectors) * model.rank <= MAX_CELLS, f"it holds over {MAX_CELLS:,} numbers")
    for number, element in enumerate(vectors, 1):
        place, values = f"vector {number}", np.zeros(model.rank)
        if element.tag == "Vector":
            values = _values((element.text or "").split(), model.rank, place)
        for entry in element.findall("Entry"):
            state, *value = (entry.text or "").split() or [""]
            values[_index(state, model.rank, "a state", place)] = _values(value, 1, place)[0]
        yield _index(element.get("action"), model.encoder.n_actions, "an action", place), values


def _read_graph(text: str, model: POMDP) -> Policy:
    """The format names no first node. As pomdp-solve advises, it is the best for the start."""
    lines, width = _lines(text), 2 + model.encoder.n_observations
    require(lines, "it holds no nodes. Solve the model again")
    require(
        len(lines) * model.rank <= MAX_CELLS // 10, "it has too many nodes. Use its .alpha file"
    )
    search = Search(model, _discount(model), generator(0), Meter())
    action = np.full(len(lines), -1, np.int32)
    links = np.zeros((len(lines), search.dyn.width), np.int32)
    for place, words in lines:
        needs = f"a node, an action and {width - 2} links"
        require(len(words) == width, f"{place}: {len(words)} words, not {needs}. {_WRONG_MODEL}")
        node = _index(words[0], len(lines), "a node", place)
        require(action[node] < 0, f"{place}: node {node} is given twice. Remove one")
        action[node] = _index(words[1], search.actions, "an action", place)
        # pomdp-solve marks an observation that cannot happen.
        row = [
            node if word in ("X", "-") else _index(word, len(lines), "a node", place)
            for word in words[2:]
        ]
        seen, _ = branch_events(search, action[node])
        links[node, : len(seen)] = np.array(row)[seen]
    blank = np.zeros((len(lines), model.rank))
    nodes = valued(search, Nodes(action, links, blank, blank))
    return machine_policy(search, nodes, model.objective, "")


def _first_stage(policy: Policy) -> tuple[Ints, Floats]:
    """The actions and vectors of the first step, over the states of the model as it is written."""
    rule, model = policy.rule, source_model(policy)
    if not isinstance(rule, Vectors) or model is None:
        raise InputError("this policy has no vectors. Export one that solve or --agent plan made")
    vectors = rule.vectors[: rule.offsets[1]]
    if (basis := getattr(rule.model, "basis", None)) is not None:
        vectors = vectors @ basis.T
    origin = standard_form(model)[1]
    return rule.action[: len(vectors)], np.where(origin >= 0, vectors[:, origin], 0.0)


def alpha_lines(policy: Policy) -> Iterator[str]:
    for action, vector in zip(*_first_stage(policy), strict=True):
        yield f"{action}\n{' '.join(map(number_text, vector))}\n"


def sarsop_lines(policy: Policy) -> Iterator[str]:
    actions, vectors = _first_stage(policy)
    yield '<?xml version="1.0" encoding="ISO-8859-1"?>'
    yield '<Policy version="0.1" type="value">'
    count, length = vectors.shape
    yield f'<AlphaVector vectorLength="{length}" numObsValue="1" numVectors="{count}">'
    for action, vector in zip(actions, vectors, strict=True):
        # SARSOP reads up to white space, so the last number needs a space after it.
        numbers = " ".join(map(number_text, vector))
        yield f'<Vector action="{action}" obsValue="0">{numbers} </Vector>'
    yield "</AlphaVector> </Policy>"


def pg_lines(graph: Graph, policy: Policy) -> Iterator[str]:
    plain = all(len(node.actions) == 1 for node in graph.nodes) and all(
        edge.probability == 1 and edge.reward is None for edge in graph.edges
    )
    require(plain, "a .pg file cannot choose by chance or by the reward. Export .json")
    labels = policy.encoder.observations.labels
    targets: dict[tuple[int | None, str | None], int] = {}
    for edge in graph.edges:
        targets.setdefault((edge.source, edge.observation), edge.target)
    for number, node in enumerate(graph.nodes):
        usual = targets.get((number, None), number)
        row = " ".join(str(targets.get((number, label), usual)) for label in labels)
        yield f"{number} {policy.schema.actions.index(node.label)}  {row}"
