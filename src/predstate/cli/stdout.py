"""Standard output may be narrow, full or closed, and none of that is a crash."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, TextIO, cast


class StdoutError(Exception):
    """Not an `OSError`, so that it is never taken for the failure of some file."""


class _Guarded:
    """A stream rather than a function, because --help is printed by a library."""

    def __init__(self, stream: TextIO | None) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        if self.stream is None or self.stream.closed:
            raise StdoutError("it is closed")
        try:
            yield self.stream
        except OSError as error:
            with suppress(OSError):  # or Python tries again at exit, and complains
                self.stream.close()
            raise StdoutError(error.strerror) from error

    def write(self, text: str) -> int:
        with self._open() as stream:
            return stream.write(text)

    def flush(self) -> None:
        with self._open() as stream:
            stream.flush()

    def isatty(self) -> bool:
        return self.stream is not None and self.stream.isatty()


@contextmanager
def guarded_stdout() -> Iterator[None]:
    _reconfigure(errors="backslashreplace")
    with redirect_stdout(cast(TextIO, _Guarded(sys.stdout))) as stream:
        yield
        stream.flush()


def use_utf8() -> None:
    """For data, whose labels must not be escaped to suit a terminal."""
    _reconfigure(encoding="utf-8")


def _reconfigure(**settings: Any) -> None:
    stream = sys.stdout.stream if isinstance(sys.stdout, _Guarded) else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(**settings)
