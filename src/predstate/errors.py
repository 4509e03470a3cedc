"""The one exception that reports a user's mistake."""


class InputError(ValueError):
    """A mistake in a file or an option. The message names the place, the cause and the cure."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
