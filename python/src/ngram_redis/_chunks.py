"""Writes the chunks of docs/formats.md. Unlike MSET, LOADCHUNK takes ids as they are, and can refuse a missing key."""

import struct
import zlib
from collections.abc import Iterator

from ._keyspace import Entries
from ._layout import Layout

# Well below the format's limits, so that loading one chunk holds the server for about a millisecond.
CHUNK_ENTRIES = 2048
CHUNK_BYTES = 65_536

VALUES = ("int", "float")
TOKENS = (None, "chars", "words")


def chunks(layout: Layout, entries: Entries) -> Iterator[bytes]:
    """Chunks of numeric entries, which must be in byte order."""
    body, count, previous = bytearray(), 0, b""
    for gram, value in entries:
        shared = _shared_length(previous, gram)
        body += _varint(shared) + _varint(2 * (len(gram) - shared)) + gram[shared:]
        body += _varint((value << 1) ^ (value >> 63)) if layout.values == "int" else struct.pack("<d", value)
        count, previous = count + 1, gram
        if count == CHUNK_ENTRIES or len(body) >= CHUNK_BYTES:
            yield _envelope(layout, count, body)
            body, count, previous = bytearray(), 0, b""
    if count:
        yield _envelope(layout, count, body)


def entries_in_model_chunk(chunk: bytes) -> int:
    return int.from_bytes(chunk[7:9], "little")


def _envelope(layout: Layout, count: int, body: bytearray) -> bytes:
    settings = VALUES.index(layout.values), TOKENS.index(layout.tokens), layout.ids or 0
    data = struct.pack("<2s4BH", b"NG", 1, *settings, count) + body
    return data + struct.pack("<I", zlib.crc32(data))


def _shared_length(first: bytes, second: bytes) -> int:
    length = min(len(first), len(second))
    difference = int.from_bytes(first[:length], "big") ^ int.from_bytes(second[:length], "big")
    return length - (difference.bit_length() + 7) // 8


def _varint(number: int) -> bytes:
    data = b""
    while number >= 0x80:
        data += bytes((number & 0x7F | 0x80,))
        number >>= 7
    return data + bytes((number,))
