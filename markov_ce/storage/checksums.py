"""The checksums that tie stored data to the certificate which was computed for it."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np


def checksum(pieces: Iterable[Any]) -> int:
    """The CRC-32 of the bytes of these arrays, one after another, in C order."""
    code = 0
    for piece in pieces:
        code = zlib.crc32(np.ascontiguousarray(piece).reshape(-1).view(np.uint8).data, code)
    return code


def checksum_of_entry(value: Any) -> int:
    """Of a text in UTF-8, or else of a number's or an array's type, shape and bytes."""
    if isinstance(value, str):
        return zlib.crc32(value.encode())
    array = np.asarray(value)
    return checksum([np.frombuffer(f"{array.dtype.str}{array.shape}".encode(), np.uint8), array])
