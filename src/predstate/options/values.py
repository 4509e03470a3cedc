"""Options from Python as plain values of their declared types, or refused at the door."""

import inspect
import os
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import wraps
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, ParamSpec, TypeVar, get_args, get_origin

from predstate.errors import InputError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_WANTED = {
    Path: "a path",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
}


def _without_numpy(value: Any) -> Any:
    if type(value).__module__ != "numpy" or not hasattr(value, "tolist"):
        return value
    # By way of its text, a float32's 0.9 stays 0.9.
    return float(str(value)) if isinstance(value.tolist(), float) else value.tolist()


def plain(name: str, value: Any, annotation: Any) -> Any:
    kinds = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    value = _without_numpy(value)
    if get_origin(annotation) is tuple and value is not None:
        return value if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    kind = next((kind for kind in _WANTED if kind in kinds), None)
    if isinstance(value, Iterable) and Sequence[str] in kinds:
        return value
    others = tuple(each for each in kinds if isinstance(each, type) and each not in _WANTED)
    if kind is None or isinstance(value, others):
        return value
    number = isinstance(value, Real) and not isinstance(value, bool)
    if kind is Path and isinstance(value, str | os.PathLike):
        return value
    if kind is bool and isinstance(value, Integral) and value in (0, 1):
        return bool(value)
    if kind is int and number and value % 1 == 0:
        return int(value)
    if kind is float and number:
        return value if isinstance(value, int) else float(value)
    if kind is str and isinstance(value, str | Real | date):  # a label may be a number
        return value if isinstance(value, str) else str(value)
    if name == "reward_function" and callable(value):
        return value
    raise InputError(f"--{name.replace('_', '-')} {value!r}: give {_WANTED[kind]}")


def plain_options(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Applies `plain` to the arguments of a public function."""
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        bound = signature.bind(*arguments, **keywords)
        for name, value in bound.arguments.items():
            if (annotation := signature.parameters[name].annotation) is not Any:
                bound.arguments[name] = plain(name, value, annotation)
        return function(*bound.args, **bound.kwargs)

    return checked
