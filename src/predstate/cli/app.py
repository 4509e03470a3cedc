"""The `predstate` command."""

import sys
from collections.abc import Sequence
from contextlib import suppress

from cyclopts import App, CycloptsError

from predstate.cli.stdout import StdoutError, guarded_stdout
from predstate.errors import InputError

COMMANDS = {
    "train": "From a log or a world to a model, a policy, its value and a report.",
    "learn": "Learn the model alone.",
    "solve": "Plan in a known or saved model.",
    "evaluate": "Run policies in a world, or estimate their value from a log.",
    "collect": "Write a log of episodes from a world.",
    "act": "Give the next action for every open episode of a log.",
    "inspect": "Describe a log, a .POMDP file, a model or a policy.",
    "export": "Convert a model or a policy, by the output's extension.",
    "reproduce": "Rerun a paper's experiment.",
}

app = App(
    name="predstate",
    help="Decisions under partial observation, from a log.",
    help_format="plaintext",
)
for order, (name, text) in enumerate(COMMANDS.items()):
    app.command(f"predstate.cli.{name}:{name}", name=name, help=text, sort_key=order)


def _failed(status: int, message: str) -> int:
    with suppress(OSError):  # standard error may be the same full disk or closed pipe
        print(f"predstate: {message}", file=sys.stderr)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        with guarded_stdout():
            app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
    except (CycloptsError, InputError) as error:
        return _failed(2, str(error))
    except StdoutError as error:
        return _failed(1, f"cannot write to standard output: {error}")
    except KeyboardInterrupt:
        return 130
    return 0
