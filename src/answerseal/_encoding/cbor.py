"""RFC 8949 core deterministic encoding of the few types that the format uses.

These bytes are permanent, so they do not depend on a library's defaults.
"""

from collections.abc import Sequence
from typing import TypeAlias

Item: TypeAlias = "int | bytes | str | bool | Sequence[Item] | None"

UINT, BYTES, TEXT, ARRAY = 0x00, 0x40, 0x60, 0x80


def head(major: int, argument: int) -> bytes:
    """The shortest head of an item. Raises OverflowError outside 0 to 2^64-1."""
    if argument > 0xFFFF:
        if argument > 0xFFFF_FFFF:
            return (major | 27).to_bytes() + argument.to_bytes(8)
        return ((major | 26) << 32 | argument).to_bytes(5)
    if argument > 0xFF:
        return ((major | 25) << 16 | argument).to_bytes(3)
    if argument > 23:
        return ((major | 24) << 8 | argument).to_bytes(2)
    return (major | argument).to_bytes()  # a negative argument stays negative, and overflows


# Nearly every head is short, and a look-up costs less than a call.
UINT_HEADS, BYTES_HEADS, TEXT_HEADS, ARRAY_HEADS = (
    tuple(head(major, n) for n in range(256)) for major in (UINT, BYTES, TEXT, ARRAY)
)


def byte_string(data: bytes) -> bytes:
    size = len(data)
    return (BYTES_HEADS[size] if size < 256 else head(BYTES, size)) + data


def text_string(text: str) -> bytes:
    data = text.encode()
    size = len(data)
    return (TEXT_HEADS[size] if size < 256 else head(TEXT, size)) + data


def encode(items: Sequence[Item]) -> bytes:
    """Encode an array. Raises TypeError or OverflowError for what the format cannot hold."""
    size = len(items)
    out = [ARRAY_HEADS[size] if size < 256 else head(ARRAY, size)]
    for item in items:
        if type(item) is str:
            data = item.encode()
            size = len(data)
            out.append(TEXT_HEADS[size] if size < 256 else head(TEXT, size))
            out.append(data)
        elif item is None:
            out.append(b"\xf6")
        elif type(item) is bytes:
            out.append(byte_string(item))
        elif type(item) is list or type(item) is tuple:
            out.append(encode(item))
        elif type(item) is int:
            out.append(head(UINT, item))
        elif type(item) is bool:
            out.append(b"\xf5" if item else b"\xf4")
        else:
            raise TypeError(f"the format has no encoding for {type(item).__name__}")
    return b"".join(out)
