"""Reads Cassandra's `.POMDP` format. docs/model-formats.md describes it."""

import gzip
import math
import re
import zlib
from collections.abc import Iterator
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import numpy as np

from predstate.core.arrays import Floats
from predstate.errors import InputError, require
from predstate.pomdp.known import Description, checked_start, labels
from predstate.pomdp.model import POMDP
from predstate.pomdp.tables import ALL, Table

MAX_BYTES = 256 << 20

# A table's keyword takes its fields with it, so that an action may be called R.
_HEAD = re.compile(
    r"\s(?:(OO|[TOR])\s*+:\s*+([^\s:]++(?:\s*+:\s*+[^\s:]++)*+)"
    r"|(discount|values|states|actions|observations|start(?:\s++(?:in|ex)clude)?)\s*+:)"
)
_FIELDS = {
    "T": ("actions", "states", "states"),
    "O": ("actions", "states", "observations"),
    "OO": ("actions", "states", "states", "observations"),
    "R": ("actions", "states", "states", "observations"),
}


def read_text(path: str | Path) -> str:
    """A model's or a policy's text, unpacked if its name ends in .gz, with Unix line ends."""
    try:
        with (gzip.open if str(path).lower().endswith(".gz") else open)(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}. Check the path and the file") from error
    require(len(data) <= MAX_BYTES, f"{path} is over the limit of {MAX_BYTES >> 20} MB of text")
    text = charset_normalizer.from_bytes(data).best()
    require(text is not None, f"{path} is not text. If it is gzipped, end its name in .gz")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def read_pomdp(path: str | Path) -> POMDP:
    """The model in a `.POMDP` file, gzipped or not. Its agent does not see rewards."""
    text = read_text(path)
    try:
        return POMDP(**_Reader(text).read().fields(), see_rewards=False)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


class _Statement(NamedTuple):
    keyword: str
    fields: str  # "" in the preamble
    words: list[str]
    place: int  # of the keyword in the text
    body: int  # the place where its words begin


class _Form(NamedTuple):
    """How to read the entries that have one keyword and one number of fields."""

    table: Table
    codes: list[dict[str, int]]  # for each field
    shape: tuple[int, ...]  # of the numbers that follow
    padding: list[int]  # the cell's last parts, which the entry leaves out
    sign: int


def _shown(word: str) -> str:
    return repr(word[:40])


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = "\n" + re.sub(r"#.*", "", text)  # every keyword follows white space
        self.place = 0  # what a message points at
        self.header: dict[str, Any] = {}
        self.codes: dict[str, dict[str, int]] = {}
        self.forms: dict[tuple[str, int], _Form] = {}
        self.starting: _Statement | None = None

    def locate(self, place: int) -> str:
        line = self.text.count("\n", 0, place + 1)
        return f"line {line}: "

    def read(self) -> Description:
        described = None
        try:
            for statement in self._statements():
                self.place = statement.place
                if statement.fields:
                    described = described or self._begin()
                    self._entry(described, statement)
                    continue
                late = f"{statement.keyword}: must come before the first T:, O: or R:. Move it up"
                require(described is None, late)
                self._declare(statement)
            require(described, "the file has no T: entries. Is it a whole .POMDP file?")
        except InputError as error:
            raise InputError(f"{self.locate(self.place)}{error}") from None
        assert described is not None
        return described

    def _statements(self) -> Iterator[_Statement]:
        text, heads = self.text, _HEAD.finditer(self.text)
        head = next(heads, None)
        if stray := re.search(r"\S+", text[: head.start() if head else None]):
            self.place = stray.start()
            raise InputError(f"expected a keyword such as discount:, not {_shown(stray[0])}")
        while head:
            following = next(heads, None)
            place, body = head.span()
            words = text[body : following.start() if following else None].split()
            yield _Statement(head[1] or head[3], head[2] or "", words, place, body)
            head = following

    def _word_places(self, statement: _Statement) -> Iterator[int]:
        words = re.compile(r"\S+").finditer(self.text, statement.body)
        return (word.start() for _, word in zip(statement.words, words, strict=False))

    def _refuse_word(self, statement: _Statement, index: int, message: str) -> InputError:
        self.place = list(self._word_places(statement))[index]
        return InputError(f"{_shown(statement.words[index])} {message}")

    def _numbers(self, statement: _Statement, count: int) -> list[float]:
        numbers: list[float] = []
        for word in statement.words:
            try:
                number = float(word)
            except ValueError:
                number = math.nan
            if not math.isfinite(number) or "_" in word:
                cure = "is not a number. Write one like 0.5, or check the keyword's spelling"
                raise self._refuse_word(statement, len(numbers), cure)
            numbers.append(number)
        if len(numbers) != count:
            needs = f"{count:,} number{'s' * (count > 1)}"
            raise InputError(f"this {statement.keyword}: needs {needs}, but has {len(numbers):,}")
        return numbers

    def _declare(self, statement: _Statement) -> None:
        keyword, words = statement.keyword, statement.words
        for index, word in enumerate(words):
            if ":" in word:
                raise self._refuse_word(statement, index, "is not a keyword. Check its spelling")
        if keyword.startswith("start"):
            self.starting = statement
        elif keyword == "discount":
            discount = self.header[keyword] = self._numbers(statement, 1)[0]
            require(0 <= discount <= 1, f"the discount is {discount:g}. Give one from 0 to 1")
        elif keyword == "values":
            require(words in (["reward"], ["cost"]), "values: must be reward or cost")
            self.header[keyword] = words[0]
        else:
            counted = len(words) == 1 and re.fullmatch(r"[-+]?\d+", words[0])
            require(not counted or len(words[0]) < 20, f"there are far too many {keyword}")
            names = self.header[keyword] = labels(keyword, int(words[0]) if counted else words)
            for index, name in enumerate(() if counted else names):
                if name == "*" or (re.fullmatch(r"[-+.\d]+", name) and name != str(index)):
                    raise self._refuse_word(statement, index, "is no name. Begin it with a letter")
            self.codes[keyword] = {str(i): i for i in range(len(names))} | {"*": ALL}
            self.codes[keyword] |= {name: i for i, name in enumerate(names)}

    def _begin(self) -> Description:
        header = self.header
        for kind in ("states", "actions"):
            require(kind in header, f"{kind}: is missing. Declare it before the first T:, O: or R:")
        names = header["states"], header["actions"], header.get("observations")
        described = Description(*names, header.get("discount"), self.locate)
        self.codes.setdefault("observations", {"*": ALL})
        if self.starting:
            place, self.place = self.place, self.starting.place
            described.start = self._start(self.starting, len(described.states))
            self.place = place
        return described

    def _code(self, kind: str, word: str) -> int:
        code = self.codes[kind].get(word)
        if code is None and word.isdigit():
            code = self.codes[kind].get(word.lstrip("0") or "0")
        if code is None:
            count = len(self.header.get(kind, ()))
            cure = f"Use a declared name, or an index below {count}" if count else "Declare them"
            raise InputError(f"{_shown(word)} is not one of the {kind}. {cure}")
        return code

    def _start(self, statement: _Statement, size: int) -> Floats:
        words, codes = statement.words, self.codes["states"]
        if statement.keyword == "start":
            if words == ["uniform"]:
                return np.full(size, 1 / size)
            named = len(words) == 1 and (size > 1 or words[0] in codes)
            if not named and not (words and words[0][0].isalpha() and words[0] in codes):
                return checked_start(np.array(self._numbers(statement, size)))
        chosen = [self._code("states", word) for word in words]
        listed = np.isin(np.arange(size), chosen) | (ALL in chosen)
        listed ^= statement.keyword.endswith("exclude")
        require(listed.any(), "the start leaves no state to begin in")
        return listed / listed.sum()

    def _form(self, described: Description, keyword: str, fields: int) -> _Form:
        kinds = _FIELDS[keyword]
        require(fields <= len(kinds), f"{keyword}: takes at most {len(kinds)} fields, not {fields}")
        table, free, sign = described.transition, len(kinds) - fields, 1
        if keyword == "R":
            table, sign = described.reward, -1 if self.header.get("values") == "cost" else 1
            if described.observations is None and free:  # an MDP's rewards name no observation
                free -= 1
        elif keyword != "T":
            require(described.observations, "O: needs observations: to be declared first")
            table = described.observation
        require(free <= 2, f"{keyword}: needs a state after the action")
        given = fields + (keyword == "O")
        codes, shape = [self.codes[kind] for kind in kinds[:fields]], table.shape[given:][:free]
        return _Form(table, codes, shape, [ALL] * (len(table.shape) - given - free), sign)

    def _entry(self, described: Description, statement: _Statement) -> None:
        keyword, text, _, place, _ = statement
        fields = text.replace(":", " ").split()
        form = self.forms.get((keyword, len(fields)))
        if form is None:
            form = self.forms[keyword, len(fields)] = self._form(described, keyword, len(fields))
        table, codes, shape, padding, sign = form
        try:
            cell = list(map(getitem, codes, fields))
        except KeyError:
            cell = list(map(self._code, _FIELDS[keyword], fields))
        if keyword == "O":
            cell.insert(1, ALL)
        if not shape:
            table.add(cell + padding, sign * self._numbers(statement, 1)[0], place)
            return
        table.add(cell + [ALL] * len(shape) + padding, 0.0, place)
        if keyword == "R" or not self._shorthand(described, table, statement, cell, shape):
            values = sign * np.array(self._numbers(statement, math.prod(shape))).reshape(shape)
            at = values.nonzero()
            places: Any = place
            if len(shape) == 2:
                places = np.fromiter(self._word_places(statement), int).reshape(shape)[at[0], 0]
            table.add_many([*cell, *at, *padding], values[at], places)

    def _shorthand(
        self,
        described: Description,
        table: Table,
        statement: _Statement,
        cell: list[int],
        shape: tuple[int, ...],
    ) -> bool:
        """Enter a row or a matrix that is given as one word, if it is."""
        words, place, rows = statement.words, statement.place, [ALL] * (len(shape) - 1)
        if words == ["uniform"]:
            table.add([*cell, *rows, ALL], 1 / shape[-1], place)
        elif words == ["reset"] and statement.keyword == "T":
            possible = np.flatnonzero(described.start)
            table.add_many([*cell, *rows, possible], described.start[possible], place)
        elif words == ["identity"]:
            require(shape == (shape[0],) * 2, "identity stands only for a whole square matrix")
            every = np.arange(shape[0])
            table.add_many([*cell, every, every], np.ones(shape[0]), place)
        else:
            return False
        return True
