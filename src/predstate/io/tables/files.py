"""A log's files: their bytes, their size once unpacked, and a folder's members."""

import gzip
import re
import zlib
from pathlib import Path
from typing import IO, cast

from predstate.io.tables.table import MAX_UNPACKED_BYTES, Origin

PARQUET, WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP = b"\x1f\x8b"
_PEEK = 1 << 22
_MOST_PACKING = 200  # real logs shrink far less


def is_zipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == _GZIP


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if is_zipped(path) else path.open("rb")


def peek(path: Path) -> tuple[bytes, int]:
    """The first megabytes of a file, unpacked, and an estimate of its whole unpacked size."""
    with path.open("rb") as file:
        head, size = file.read(_PEEK), path.stat().st_size
    if not head.startswith(_GZIP):
        return head, size
    unpacker = zlib.decompressobj(wbits=31)
    unpacked = unpacker.decompress(head, _PEEK)
    used = len(head) - len(unpacker.unconsumed_tail) - len(unpacker.unused_data)
    return unpacked, size * len(unpacked) // max(used, 1)


def too_large(origin: Origin) -> Exception:
    return origin.error(
        f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. Save it as plain CSV or Parquet"
    )


def refuse_bomb(path: Path, size: int, origin: Origin) -> None:
    if size > max(MAX_UNPACKED_BYTES, _MOST_PACKING * path.stat().st_size):
        raise too_large(origin)


def whole(path: Path, origin: Origin) -> bytes:
    """For the formats that cannot be read piece by piece."""
    pieces: list[bytes] = []
    with open_bytes(path) as file:
        while piece := file.read(_PEEK):
            pieces.append(piece)
            if len(pieces) * _PEEK > MAX_UNPACKED_BYTES:
                raise too_large(origin)
    return b"".join(pieces)


def parquet_files(folder: Path) -> list[Path]:
    """In the order of their names, with part-2 before part-10."""
    paths = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".parquet", ".pq") and path.is_file()
        if not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))
