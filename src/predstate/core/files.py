"""Output is written whole or not at all."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from predstate.errors import InputError


def real(path: str | Path) -> Path:
    """Where a path leads, whether or not it exists."""
    return Path(os.path.realpath(path))


@contextmanager
def _scratch(folder: str | Path, option: str = "--out") -> Iterator[tuple[Path, Path]]:
    """A scratch folder on the same disk, and the part of `folder` that does not exist yet.

    `folder` itself is not made, so that a failure has nothing else to clear away.
    """
    try:
        target = real(folder)
        nearest = next((p for p in (target, *target.parents) if os.path.lexists(p)), target)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=nearest) as scratch:
            yield Path(scratch), target.relative_to(nearest)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"cannot write in {folder}: {cause}. Choose another {option}") from error


def require_writable(folder: str | Path, names: Iterable[str] = (), option: str = "--out") -> None:
    """Try it out: permissions alone do not tell of a read-only disk or an impossible name."""
    with _scratch(folder, option) as (scratch, missing):
        (scratch / missing).mkdir(parents=True, exist_ok=True)
        for name in names:
            (scratch / missing / name).touch()


@contextmanager
def staging(folder: str | Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all of them are written."""
    with _scratch(folder) as (scratch, _):
        yield scratch
        target, written = real(folder), sorted(scratch.iterdir())
        for path in written:
            with path.open("r+b") as file:
                os.fsync(file.fileno())
            if (target / path.name).is_dir():
                raise IsADirectoryError(f"{path.name} is a folder")
        target.mkdir(parents=True, exist_ok=True)
        for path in written:
            path.replace(target / path.name)


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A scratch path of the same name, which takes the place of `path` once it is written."""
    with staging(Path(path).parent) as scratch:
        yield scratch / Path(path).name
