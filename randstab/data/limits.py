"""How large a file may be. Each limit is checked before the memory for it is taken."""

import gzip
import zlib
from pathlib import Path

from randstab.core.errors import DataError

LIMITS = {
    "bytes once unpacked": 1_000_000_000,
    "rows": 5_000_000,
    "columns": 100_000,
    "cells": 100_000_000,
    "bytes in one line": 10_000_000,
    "classes": 1_000,
    "categories in one column": 2_000,
}


def require_within(name: str, what: str, count: int, remedy: str = "Give a part of it") -> None:
    if count > LIMITS[what]:
        raise DataError(f"{name} has over {LIMITS[what]:,} {what}, which is the limit. {remedy}.")


def require_shape(name: str, rows: int, columns: int) -> None:
    for what, count in (("rows", rows), ("columns", columns), ("cells", rows * columns)):
        require_within(name, what, count)


def read_bytes(path: Path) -> bytes:
    """The file, unpacked if it is gzipped."""
    try:
        if not path.is_file():
            raise OSError("there is no such file")
        require_within(path.name, "bytes once unpacked", path.stat().st_size)
        if not (raw := path.read_bytes()).startswith(b"\x1f\x8b"):
            return raw
        with gzip.open(path) as stream:
            while stream.read(1 << 22):  # measure first, keeping nothing
                require_within(path.name, "bytes once unpacked", stream.tell())
            stream.seek(0)
            return stream.read()
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read {path}: {reason}. Check the path and the file.") from None
