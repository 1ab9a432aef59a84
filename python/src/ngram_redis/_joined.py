"""Commands on many grams, in the joined form wherever that can say them.

An argument for each gram costs redis-py more than all the rest of a lookup. Joining them, and reading or writing JSON,
is one call into C for a whole command.
"""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

from ._layout import Layout
from ._types import Command, Text, to_argument, to_bytes

JOINED_FORMS = {"NGRAM.MSET": "NGRAM.JSET", "NGRAM.MINCRBY": "NGRAM.JINCRBY"}
SEPARATOR = "\n"
_to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def read_command(layout: Layout, key: bytes, grams: Sequence[Text]) -> Command:
    joined = None if layout.values == "bytes" else _join(grams)
    return ("NGRAM.MGET", key, *map(to_bytes, grams)) if joined is None else ("NGRAM.JGET", key, SEPARATOR, joined)


def values_in(layout: Layout, reply: bytes | list[Any]) -> list[Any]:
    """The values in the reply to a `read_command`."""
    values: list[Any] = json.loads(reply) if isinstance(reply, bytes) else list(map(layout.value_of, reply))
    return values


def write_command(layout: Layout, verb: str, key: bytes, grams: Sequence[Text], *values: Sequence[Any]) -> Command:
    """`values` is one sequence, or none if the command takes no values."""
    if verb in JOINED_FORMS and layout.values != "bytes":
        joined, numbers = _join(grams), _as_json(*values)
        if joined is not None and numbers is not None:
            return (JOINED_FORMS[verb], key, SEPARATOR, joined, numbers)
    rows = zip(map(to_bytes, grams), *(map(to_argument, column) for column in values), strict=True)
    return (verb, key, *chain.from_iterable(rows))


def _join(grams: Sequence[Any]) -> bytes | None:
    """None if a gram has the separator in it."""
    try:
        joined = to_bytes(SEPARATOR.join(grams))
    except TypeError:
        joined = SEPARATOR.encode().join(map(to_bytes, grams))
    return joined if joined.count(SEPARATOR.encode()) == len(grams) - 1 else None


def _as_json(values: Sequence[Any]) -> str | None:
    """None unless all are finite numbers. The server then says what is wrong with which."""
    if not _are_plain_numbers(values) and not _are_plain_numbers(values := list(map(to_argument, values))):
        return None
    try:
        return _to_json(values)
    except ValueError:
        return None


def _are_plain_numbers(values: Sequence[Any]) -> bool:
    return set(map(type, values)) <= {int, float}
