"""Output is written whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from predstate.errors import InputError


@contextmanager
def staging(folder: str | Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all of them are written."""
    folder = Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            yield Path(scratch)
            written = sorted(Path(scratch).iterdir())
            for path in written:
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
                if (folder / path.name).is_dir():
                    raise IsADirectoryError(f"{path.name} is a folder")
            for path in written:
                path.replace(folder / path.name)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"cannot write in {folder}: {cause}. Choose another --out") from error


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A scratch path of the same name, which takes the place of `path` once it is written."""
    with staging(Path(path).parent) as scratch:
        yield scratch / Path(path).name
