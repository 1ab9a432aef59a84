"""A client that is already running never answers from a shard that has gone, and never writes in its place."""

import pytest

from harness import Cluster
from ngram_redis import MissingShardError
from ngram_redis._layout import route

WORDS = [f"w{n}" for n in range(40)]
LOST = next(word for word in WORDS if route(word.encode(), 4, "words", None) == 1)

CALLS = {
    "index": lambda table: table[LOST],
    "get": lambda table: table.get(LOST),
    "in": lambda table: LOST in table,
    "get_many": lambda table: table.get_many(WORDS),
    "set": lambda table: table.set(LOST, 1),
    "set xx": lambda table: table.set(LOST, 1, xx=True, ttl=60),
    "set_many": lambda table: table.set_many({LOST: 1}),
    "increment": lambda table: table.increment(LOST, floor=0, ttl=60),
    "update": lambda table: table.update(WORDS),
    "delete": lambda table: table.delete(LOST),
    "expire": lambda table: table.expire(LOST, 60),
    "persist": lambda table: table.persist(LOST),
    "ttl": lambda table: table.ttl(LOST),
    "len": len,
    "scan": lambda table: list(table.scan()),
    "info": lambda table: table.info(),
    "count": lambda table: table.count([LOST], 2),
    "next": lambda table: table.next(LOST, backoff=True),
    "score": lambda table: table.score(LOST, order=2, total=100),
    "top": lambda table: table.top(),
    "most_common": lambda table: table.most_common(3),
    "prune": lambda table: table.prune(100),
    "scale": lambda table: table.scale(0, floor=1),
    "discover": lambda table: table.discover(),
    "merge": lambda table: table.merge(["t"], replace=True),
}


def on_key(place, command, key, *arguments):
    return (place.owner(key) if isinstance(place, Cluster) else place)(command, key, *arguments)


def filled(table):
    table.create(shards=4, tokens="words")
    table.count([" ".join(WORDS)], 3)
    return table.info()["shard-keys"]


@pytest.mark.parametrize("impostor", [False, True], ids=["deleted", "recreated as a plain table"])
def test_every_call_fails_until_the_shard_is_back(connect, place, impostor):
    open_table = connect(place)
    key = filled(open_table("t"))[1]
    running = {name: open_table("t") for name in CALLS}
    assert {table[LOST] for table in running.values()} == {1}

    saved = on_key(place, "DUMP", key)
    on_key(place, "DEL", key)
    if impostor:
        on_key(place, "NGRAM.SET", key, "stray", 1)
    before = on_key(place, "DUMP", key)
    for name, call in CALLS.items():
        for table in (running[name], running[name], open_table("t")):
            with pytest.raises(MissingShardError, match="t:1"):
                call(table)
        assert on_key(place, "DUMP", key) == before, name

    on_key(place, "RESTORE", key, 0, saved, "REPLACE")
    assert {table[LOST] for table in running.values()} == {1}
    assert len(open_table("t")) == 40 + 39 + 38


def test_a_table_with_a_shard_gone_can_be_dropped(connect, server):
    table = connect(server)("t")
    server("DEL", filled(table)[1])
    assert table.drop()
    assert server("DBSIZE") == 0


def test_losing_the_descriptors_node_is_not_taken_for_a_drop(connect, cluster):
    table = connect(cluster)("t")
    filled(table)
    owner = cluster.owner("t")
    owner("FLUSHALL")
    for call in (lambda: table.update(WORDS), lambda: table[LOST], table.total):
        with pytest.raises(MissingShardError, match="descriptor"):
            call()
    assert owner("DBSIZE") == 0
    assert table.drop()
    assert (table[LOST], sum(node("DBSIZE") for node in cluster.primaries)) == (0, 0)


def test_a_table_with_a_shard_gone_can_be_loaded_again(connect, server):
    table = connect(server)("t")
    server("DEL", filled(table)[1])
    server("NGRAM.SET", "source", LOST, 1)
    assert (table.merge(["source"], replace=True), table[LOST], server("DBSIZE")) == (1, 1, 6)


def test_a_write_follows_a_table_that_was_made_again(connect, place):
    open_table = connect(place)
    table, other = open_table("t"), open_table("t")
    filled(table)
    for shards in (8, 2, None):
        other.drop()
        other.create(shards=shards)
        table.update(WORDS)
        assert dict(other.scan()) == dict.fromkeys(WORDS, 1)
