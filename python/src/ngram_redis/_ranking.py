"""TOP and NEXT. Each shard answers for itself, and the answers are merged here."""

import heapq
from contextlib import suppress
from typing import Any

from redis.exceptions import NoPermissionError

from ._keyspace import ROUND_COMMANDS, Entries
from ._layout import Layout
from ._snapshot import read_all
from ._tokens import first_token
from ._types import Plan, batched, options, to_str

MAX_TOP = 100_000

Ranking = list[tuple[str, Any]]


def top(
    layout: Layout, count: int, prefix: bytes | None = None, like: bytes | None = None, order: int | None = None
) -> Plan[Ranking]:
    start = _fixed_start(layout, prefix, like)
    keys = (layout.key_of(start),) if start else layout.keys
    return _ask(layout, keys, count, "NGRAM.TOP", count, *options(prefix=prefix, like=like, order=order))


def most_common(layout: Layout, count: int | None) -> Plan[Ranking]:
    if count is not None and count <= 0:
        return []
    if count is not None and count <= MAX_TOP and layout.kind != "hashes":
        # A user who may only scan gets the same answer, slowly.
        with suppress(NoPermissionError):
            return (yield from top(layout, int(count)))
    best: Entries = []

    def keep(page: Entries) -> None:
        best.extend(page)
        if count is not None and len(best) > 2 * count:
            best[:] = heapq.nsmallest(count, best, key=_rank)

    yield from read_all(layout, keep)
    return [(to_str(gram), value) for gram, value in sorted(best, key=_rank)[:count]]


def continuations(
    layout: Layout, context: bytes, count: int | None, partial: bytes, backoff: bool, markers: bool = False
) -> Plan[Ranking]:
    settings = options(top=count or 0, partial=partial or None, markers=markers)
    if not layout.is_sharded:
        return (
            yield from _ask(layout, layout.keys, count, "NGRAM.NEXT", context, *settings, *options(backoff=backoff))
        )
    for gram in (yield from layout.ask("NGRAM.SPLIT", layout.name, "NEXT", context)):
        # Only an empty context has continuations in more than one shard.
        keys = (layout.key_of(gram),) if gram else layout.keys
        found = yield from _ask(layout, keys, count, "NGRAM.NEXT", gram, *settings)
        if found or not backoff:
            return found
    return []


def _ask(layout: Layout, keys: tuple[bytes, ...], count: int | None, command: str, *arguments: object) -> Plan[Ranking]:
    best: Entries = []
    for some in batched(keys, ROUND_COMMANDS):
        replies = yield from layout.send([(command, key, *arguments) for key in some])
        best += ((gram, layout.value_of(value)) for reply in replies for gram, value in reply)
        if count is not None:
            best = heapq.nsmallest(count, best, key=_rank)
    return [(to_str(gram), value) for gram, value in sorted(best, key=_rank)]


def _rank(entry: tuple[bytes, Any]) -> tuple[Any, bytes]:
    return -entry[1], entry[0]


def _fixed_start(layout: Layout, prefix: bytes | None, like: bytes | None) -> bytes:
    """The first token of every gram that a query can match, if it plainly has one: then one shard has them all."""
    # The server may spell the query in another way.
    if not layout.tokens or layout.ids or {"lowercase", "ignorespaces"} & set(layout.preparation):
        return b""
    if like:
        token = first_token(layout.tokens, like)
        return token if token.split() == [token] and b"*" not in token and b"\\" not in token else b""
    # A prefix may end half-way through its first token, in which case the token would take in the byte added here.
    token = first_token(layout.tokens, (prefix or b"") + b"-")
    return token if len(token) <= len(prefix or b"") else b""
