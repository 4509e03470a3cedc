"""What the commands share: option groups and output."""

import json
from typing import Annotated, Any

from cyclopts import Parameter

Json = Annotated[
    bool, Parameter(name="--json", negative="", help="Print one JSON object and nothing else.")
]


def flat(title: str) -> Parameter:
    """Spreads a dataclass of options: `goal: Annotated[Goal, flat("Objective")] = Goal()`."""
    return Parameter(name="*", group=title)


def answer(as_json: bool, summary: dict[str, Any], text: str) -> None:
    """Plain `print`: users' labels must not be read as terminal markup."""
    print(json.dumps(summary, allow_nan=False) if as_json else text)
