"""A file's bytes, and their size once unpacked."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from predstate.io.tables.table import MAX_UNPACKED_BYTES, Origin

PARQUET, WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
JSON_ARRAY = rb"\s*\[\s*\{"
_GZIP = b"\x1f\x8b"
_PIECE = 1 << 22
_MOST_PACKING = 200  # real logs shrink far less


def is_zipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == _GZIP


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if is_zipped(path) else path.open("rb")


def _stored(file: IO[bytes]) -> int:
    """How much of the file on disk has been read."""
    return getattr(file, "fileobj", file).tell()


def peek(path: Path) -> tuple[bytes, int]:
    """The first megabytes of a file, unpacked, and an estimate of its whole unpacked size."""
    with open_bytes(path) as file:
        head = file.read(_PIECE)
        return head, path.stat().st_size * len(head) // max(_stored(file), 1)


def too_large(origin: Origin) -> Exception:
    return origin.error(
        f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. Save it as plain CSV or Parquet"
    )


def _pieces(path: Path) -> Iterator[tuple[int, int]]:
    """The size of each piece of a file, unpacked and on disk."""
    with open_bytes(path) as file:
        before = 0
        while size := len(file.read(_PIECE)):
            yield size, _stored(file) - before
            before = _stored(file)


def _refuse_over_limit(path: Path, origin: Origin, packing: int = 0) -> None:
    """Counts the pieces that are packed over `packing` to 1, and holds none of them."""
    total = 0
    for size, stored in _pieces(path):
        total += size * (size > packing * stored)
        if total > MAX_UNPACKED_BYTES:
            raise too_large(origin)


class BombGuard:
    """Watches a file being read. The first tightly packed stretch has the whole file counted."""

    def __init__(self, path: Path, origin: Origin) -> None:
        self._path, self._origin = path, origin
        self._unpacked = self._stored = 0
        self._counted = False

    def check(self, file: IO[bytes]) -> None:
        size, stored = file.tell() - self._unpacked, _stored(file) - self._stored
        self._unpacked, self._stored = file.tell(), _stored(file)
        if not self._counted and size > _MOST_PACKING * stored:
            _refuse_over_limit(self._path, self._origin, _MOST_PACKING)
            self._counted = True


def whole(path: Path, origin: Origin) -> bytes:
    """For the formats that cannot be read piece by piece."""
    _refuse_over_limit(path, origin)
    with open_bytes(path) as file:
        return file.read()
