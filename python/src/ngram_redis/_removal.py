"""Removes a table, and the shards that no descriptor holds any more."""

from contextlib import suppress
from typing import Any

from redis.exceptions import NoPermissionError

from ._errors import FAILURES
from ._layout import Layout, parse_fields
from ._replicas import Replicas
from ._types import Plan, options


def drop(name: bytes, cluster: Any, purge: bool) -> Plan[bool]:
    """The descriptor goes first, so the table vanishes at once. If this is cut off, the next sweep finds the shards."""
    table, replicas = (yield from Layout.look_up(name, cluster)), Replicas(cluster)
    yield from replicas.watch([name, *table.keys])
    if table.info.get("origin", name) != name:
        # Nothing else leads from the name of a renamed table to its shards.
        yield [("NGRAM.DROP", key) for key in table.keys]
    (dropped,) = yield [("NGRAM.DROP", name, *options(purge=purge))]
    yield from replicas.confirm()
    # If the search is all that there is to do, its failure matters, unless the user may not search at all.
    tolerated = FAILURES if dropped else (NoPermissionError,)
    swept = yield from drop_shards(name, table if dropped else None, cluster, tolerated)
    yield from replicas.confirm()
    return bool(dropped or swept or table.exists)


def drop_shards(
    name: bytes, old: Layout | None, cluster: Any, tolerated: tuple[type[Exception], ...] = FAILURES
) -> Plan[bool]:
    """Drops the shards of a table that no longer has that name, and any other strays. True if there were strays."""
    if old and old.is_sharded:
        # See `Keyspace.look_up` for why the first goes last.
        yield [("NGRAM.DROP", key) for key in old.keys[1:]]
        yield [("NGRAM.DROP", old.keys[0])]
    strays: set[bytes] = set()
    with suppress(*tolerated):
        for origin in {name, old.info.get("origin", name) if old else name}:
            strays |= yield from _strays(origin, cluster)
    yield [("NGRAM.DROP", key) for key in strays]
    return bool(strays)


def _strays(origin: bytes, cluster: Any) -> Plan[set[bytes]]:
    def ask(field: str) -> Plan[set[bytes]]:
        nodes = cluster.get_primaries() if cluster else [None]
        replies = yield [("ON", node, "NGRAM.SHARDKEYS", origin) for node in nodes]
        return {key for reply in replies for key in parse_fields(reply)[field]}

    # A descriptor is made before its shards, so it is looked for after them.
    strays = (yield from ask("stored")) - (yield from ask("held"))
    if strays and cluster:
        # It may have been on its way between two nodes, or be on one that the client has not heard of.
        yield [("REFRESH",)]
        strays -= yield from ask("held")
        strays -= set((yield from Layout.look_up(origin, cluster)).keys)
    return strays
