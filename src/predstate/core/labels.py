"""Finding the known label that a user's value stands for."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from predstate.core.arrays import Bools, Ints

UNSEEN = -1  # the cell, or code, of a label that a schema does not hold

_SPACES = re.compile(r"[\s\u200b\ufeff]+")
_NOT_BETWEEN_DIGITS = re.compile(r"(?<!\d) | (?!\d)")


def _unspaced(text: str) -> str:
    """A space between digits stays, since "1 2" is not "12"."""
    return _NOT_BETWEEN_DIGITS.sub("", _SPACES.sub(" ", unicodedata.normalize("NFC", text)))


def _caseless(text: str) -> str:
    return _unspaced(text).casefold()


def _spellings(value: Any) -> tuple[str, ...]:
    """How a value may have been written in the log. Text keeps its own spelling."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if isinstance(value, bool | np.bool_):
        return text, text.lower(), text.upper(), str(int(value))
    if isinstance(value, int | float | np.number) and float(value).is_integer():
        return text, str(int(value)), str(float(value))
    return text, text.strip()


class LabelIndex:
    """An exact match wins; then the only label that differs in spacing; then also in case."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        self.exact = {label: code for code, label in enumerate(labels)}

    def find(self, value: Any) -> int:
        """The label's position, or UNSEEN if none fits or several do."""
        if isinstance(value, str) and value in self.exact:
            return self.exact[value]
        spellings = _spellings(value)
        for spelling in spellings:
            if spelling in self.exact:
                return self.exact[spelling]
        for key, codes in self._loose:
            if (found := codes.get(key(spellings[0]))) is not None:
                return found
        return UNSEEN

    def respell(self, labels: Sequence[str]) -> tuple[tuple[str, ...], Ints]:
        """These labels in the known spellings, without repeats, and the new place of each."""
        found = [(self.find(label), label) for label in labels]
        spelled = [label if code == UNSEEN else self.labels[code] for code, label in found]
        places = {label: place for place, label in enumerate(dict.fromkeys(spelled))}
        return tuple(places), np.array([places[label] for label in spelled], np.int32)

    @cached_property
    def _loose(self) -> list[tuple[Callable[[str], str], dict[str, int]]]:
        tables: list[tuple[Callable[[str], str], dict[str, int]]] = []
        for key in (_unspaced, _caseless):
            codes: dict[str, int] = {}
            for code, text in enumerate(map(key, self.labels)):
                codes[text] = UNSEEN if text in codes else code
            tables.append((key, codes))
        return tables


def merged(flags: Bools, places: Ints) -> Bools:
    """(rows, labels) flags after `respell`: a label has the flags of all its spellings."""
    return flags @ (places[:, None] == np.arange(places.max() + 1))


def is_missing(value: Any) -> bool:
    """None, NaN and blank text all mean "not observed"."""
    if isinstance(value, str):
        return not value.strip()
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value
        return True
