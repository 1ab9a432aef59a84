"""The stored formats, written a second time from docs/chunk-format.md and docs/persistence-format.md."""

import struct
import zlib

VALUES = {"int": 0, "float": 1, "bytes": 2}
TOKENS = {None: 0, "chars": 1, "words": 2}


def varint(number):
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def seal_chunk(body):
    return body + struct.pack("<I", zlib.crc32(body))


def chunk(entries, *, values="int", tokens=None, ids=0, deadlines=None):
    body = b"NG" + struct.pack("<BBBBH", 1, VALUES[values], TOKENS[tokens], ids, len(entries))
    parts, previous = [body], b""
    for gram, value in sorted(entries.items()):
        shared = next((at for at, byte in enumerate(previous) if gram[at] != byte), len(previous))
        deadline = (deadlines or {}).get(gram)
        parts += [varint(shared), varint((len(gram) - shared) * 2 + (deadline is not None)), gram[shared:]]
        if values == "int":
            parts.append(varint(value << 1 ^ value >> 63))
        else:
            parts.append(struct.pack("<d", value) if values == "float" else varint(len(value)) + value)
        if deadline is not None:
            parts.append(varint(deadline))
        previous = gram
    return seal_chunk(b"".join(parts))


def chunk_length(data):
    return struct.unpack_from("<H", data, 6)[0]


def crc64(data):
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x95AC9329AC4BC9B5 if crc & 1 else 0)
    return crc


def seal_payload(body):
    """A RESTORE payload of RDB version 9, which every supported server reads."""
    body += struct.pack("<H", 9)
    return body + struct.pack("<Q", crc64(body))


def rdb_length(number):
    if number < 1 << 6:
        return bytes([number])
    if number < 1 << 14:
        return struct.pack(">H", 0x4000 | number)
    return b"\x80" + struct.pack(">I", number) if number < 1 << 32 else b"\x81" + struct.pack(">Q", number)


def table_value(*fields, version=1):
    """A table's RDB value, from its numbers and strings."""
    alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
    type_id = sum(alphabet.index(letter) << 6 * place for place, letter in enumerate(reversed("ngram-tab")))
    body = b"\x07" + rdb_length(type_id << 10 | version)
    for field in fields:
        if isinstance(field, int):
            body += b"\x02" + rdb_length(field)
        elif len(field) == 1 and field.isdigit():
            # The server saves a string that spells a number as that number.
            body += b"\x05\xc0" + bytes([int(field)])
        else:
            body += b"\x05" + rdb_length(len(field)) + field
    return body + b"\x00"
