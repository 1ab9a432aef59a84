"""Reads and jobs on a table that other clients write, replace and rename meanwhile."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis.asyncio
from redis import ResponseError
from redis.crc import key_slot

from harness import wait_until
from ngram_redis import AsyncTable, Table, UnknownOutcomeError, _jobs, _replicas, _snapshot

ENTRIES = {f"g{n}": n for n in range(5000)}
both_layouts = pytest.mark.parametrize("shards", [None, 3])


def table_of(server, name, entries, **settings):
    table = Table(server.redis, name)
    table.create(**settings)
    table.set_many(entries)
    return table


def open_snapshots(server):
    return server.redis.info("ngram")["ngram_open_cursors"]


CHANGES = {
    "writes": lambda server, table: (table.update(list(ENTRIES)), table.delete("g999"), table.set("z", 1)),
    "scale": lambda server, table: table.scale(2),
    "replace": lambda server, table: table.merge(["next"], replace=True),
    "rename": lambda server, table: server("RENAME", "next", "t"),
    "drop": lambda server, table: table.drop(),
}


@both_layouts
@pytest.mark.parametrize("change", CHANGES)
def test_an_iteration_and_a_merge_read_one_state(server, change, shards):
    def prepare():
        server("FLUSHALL")
        table_of(server, "next", {"new": 1}, shards=2)
        return table_of(server, "t", ENTRIES, shards=shards)

    table = prepare()
    entries = iter(table.items())
    first = next(entries)
    CHANGES[change](server, table)
    assert sorted([first, *entries]) == sorted(ENTRIES.items())
    assert table != ENTRIES

    table, copy, calls = prepare(), Table(server.redis, "copy"), itertools.count()
    copy.merge([table, table], [3, -2], progress=lambda *_: next(calls) or CHANGES[change](server, table))
    assert copy == ENTRIES != table


def test_an_iteration_of_a_hashes_table_fails_if_it_is_replaced(server):
    table = table_of(server, "t", ENTRIES, layout="hashes", bits=9)
    entries = iter(table.items())
    next(entries)
    table.merge([table_of(server, "next", ENTRIES)], replace=True)
    with pytest.raises(ResponseError, match=r"^REPLACED"):
        list(entries)


@both_layouts
def test_an_abandoned_read_releases_its_snapshot(start_server, shards):
    server = start_server()
    table = table_of(server, "t", ENTRIES, shards=shards)
    for _ in table:
        assert open_snapshots(server) == (shards or 1)
        break
    assert open_snapshots(server) == 0
    with pytest.raises(ZeroDivisionError):
        Table(server.redis, "copy").merge([table], progress=lambda *_: 1 / 0)
    assert open_snapshots(server) == 0

    async def main():
        async with redis.asyncio.Redis.from_url(server.url) as client:
            async for _ in AsyncTable(client, "t"):
                assert open_snapshots(server) == (shards or 1)
                break
            await asyncio.to_thread(wait_until, lambda: open_snapshots(server) == 0)
            merging = asyncio.create_task(AsyncTable(client, "copy").merge(["t"], progress=lambda *_: merging.cancel()))
            with pytest.raises(asyncio.CancelledError):
                await merging

    asyncio.run(main())
    assert (open_snapshots(server), server("KEYS", "copy*")) == (0, [])


@both_layouts
def test_a_replica_a_reader_and_a_full_server_can_be_iterated(start_server, start_replica, shards):
    server = start_server()
    table = table_of(server, "t", ENTRIES, shards=shards)
    table_of(server, "source", ENTRIES)
    commands = ["+ngram.info", "+ngram.snapshot", "+ngram.scan", "+ngram.scandump"]
    server("ACL", "SETUSER", "reader", "on", "nopass", "~t", "~t:*", *commands)
    assert Table(start_replica(server).redis, "t") == ENTRIES
    assert Table(server.client(username="reader", password="any"), "t") == ENTRIES
    server("CONFIG", "SET", "maxmemory", 1)
    assert table == ENTRIES
    with pytest.raises(ResponseError, match="maxmemory"):
        table.merge(["source"], add=True)
    assert table.prune(4000) == 4000


def test_a_long_job_keeps_what_waits_its_turn_alive(server, monkeypatch):
    monkeypatch.setattr(_snapshot, "TOUCH_SECONDS", 0)
    monkeypatch.setattr(_jobs, "RENEWAL_SECONDS", 0)
    for entries in (ENTRIES, {"a": 1, "b": 2, "c": 3}):
        table = table_of(server, f"t{len(entries)}", entries, shards=3)
        assert sorted(table.items()) == sorted(entries.items())
    ttls = []

    def age_the_staged_keys(*_):
        for key in server("KEYS", "copy:*"):
            ttls.append(server("TTL", key))
            server("EXPIRE", key, 20)

    copy = Table(server.redis, "copy")
    copy.merge(["t5000", "t3"], progress=age_the_staged_keys)
    assert copy == ENTRIES | {"a": 1, "b": 2, "c": 3}
    assert len(ttls) > 4 and min(ttls) > 20


def test_a_sharded_table_can_be_renamed(server):
    reader = table_of(server, "t", {"old": 1}, shards=3)
    table_of(server, "next", {"new": 2}, shards=2)
    server("RENAME", "next", "t")
    assert (reader["old"], reader["new"], reader.increment("new")) == (0, 2, 3)
    # Its shards keep their names, which do not make them strays of that name.
    assert not Table(server.redis, "next").drop()
    assert reader == {"new": 3}
    assert reader.drop()
    assert server("DBSIZE") == 0


@pytest.mark.parametrize("change", ["scale", "replace", "drop"])
def test_shards_that_have_no_generation(server, change):
    server("NGRAM.CREATE", "t", "SHARDS", 3)
    table = Table(server.redis, "t")
    info = server("NGRAM.INFO", "t")
    for index, key in enumerate(info[info.index(b"shard-keys") + 1]):
        server("NGRAM.CREATE", key, "SHARD", index, 3)
    table.update("aab")
    table_of(server, "next", {"new": 1})
    CHANGES[change](server, table)
    assert table == {"scale": {"a": 4, "b": 2}, "replace": {"new": 1}, "drop": {}}[change]
    assert server("DBSIZE") == (1 if change == "drop" else 5)


def test_a_job_follows_its_shard_through_a_migration_and_a_failover(connect, start_cluster):
    cluster = start_cluster(replicas=1)
    table, source = connect(cluster)("t"), connect(cluster)("source")
    table.create(shards=3)
    for each in (table, source):
        each.set_many(ENTRIES)
    slot = key_slot(table.info()["shard-keys"][1])

    def migrate(stage, *_):
        if stage == "writing":
            cluster.move_slot(slot, next(node for node in cluster.primaries if node is not cluster.owner(slot)))
            cluster.settle()

    table.merge(["source"], add=True, progress=migrate)
    primary = cluster.owner(table.info()["shard-keys"][2])
    (replica,) = cluster.replicas_of(primary)
    replica("CLUSTER", "FAILOVER")
    wait_until(lambda: primary("ROLE")[0] == b"slave", "the failover")
    primary.catch_up(replica)
    cluster.settle()
    table.merge(["t", "source"], [2, -1], replace=True)
    assert dict(table.scan()) == {gram: 3 * n for gram, n in ENTRIES.items()}
    for node in cluster.primaries:
        assert [copy.digest() for copy in cluster.replicas_of(node)] == [node.digest()]


def test_drop_finds_shards_whose_descriptor_is_gone(connect, place):
    open_table, nodes = connect(place), getattr(place, "primaries", [place])
    for name in ("t", "t:0"):
        open_table(name).create(shards=6)
    (place.owner("t") if hasattr(place, "owner") else place)("DEL", "t")
    assert (open_table("t").drop(), open_table("t").drop()) == (True, False)
    assert sum(node("DBSIZE") for node in nodes) == 7


@pytest.mark.parametrize("write", ["increment", "set", "update"])
def test_a_write_waits_for_a_held_shard_and_finds_the_new_table(connect, place, write):
    table, other = (connect(place)("t") for _ in range(2))
    other.create(shards=1)
    assert table.increment("a") == 1
    (shard,) = other.info()["shard-keys"]
    node = place.owner(shard) if hasattr(place, "owner") else place
    (info,) = node("NGRAM.SNAPSHOT", shard)
    node("NGRAM.JOB", shard, "HOLD", info[info.index(b"stamp") + 1], 10_000)
    node("CONFIG", "RESETSTAT")
    node("NGRAM.CREATE", "{t}next")
    node("NGRAM.SET", "{t}next", "a", 1)
    arguments = {"increment": ["a"], "set": ["a", 2], "update": [["a"]]}[write]
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(getattr(table, write), *arguments)
        wait_until(lambda: node.redis.info("commandstats").get("cmdstat_ngram.info", {"calls": 0})["calls"] > 1)
        # The old shard is left, as it is when the client that replaces a table dies.
        node("NGRAM.REPLACE", "t", "{t}next")
        writing.result()
    assert (node("NGRAM.GET", "t", "a"), node("NGRAM.GET", shard, "a")) == (2, 1)


CALLS = {
    "scale": lambda table, **job: table.scale(2, **job),
    "add": lambda table, **job: table.merge(["source"], add=True, **job),
    "replace": lambda table, **job: table.merge(["source"], [2], replace=True, **job),
}


@both_layouts
@pytest.mark.parametrize("call", CALLS)
def test_a_job_waits_for_the_replicas(start_server, start_replica, monkeypatch, call, shards):
    server = start_server()
    replica = start_replica(server)
    table = table_of(server, "t", {"a": 1, "b": 1}, shards=shards)
    table_of(server, "source", {"a": 1, "b": 1})
    replica.suspend()
    try:
        with monkeypatch.context() as patch:
            patch.setattr(_replicas, "REPLICA_SECONDS", 0)
            with pytest.raises(redis.TimeoutError, match="only 0 of the 1 replicas") as raised:
                CALLS[call](table)
    finally:
        replica.resume()
    if not isinstance(raised.value, UnknownOutcomeError):
        assert table == {"a": 1, "b": 1}
    CALLS[call](table, job=getattr(raised.value, "job", None))
    assert Table(replica.redis, "t").get_many(["a", "b"]) == [2, 2]
    replica.catch_up(server)
    assert replica.digest() == server.digest()


@pytest.mark.parametrize("rules", [[], ["-info"], ["-role"]], ids=str)
def test_a_replica_that_leaves_during_a_job_is_missed(start_server, start_replica, monkeypatch, rules):
    server = start_server()
    replica = start_replica(server)
    table_of(server, "source", {"a": 1})
    server("ACL", "SETUSER", "loader", "on", "nopass", "~*", "+@all", *rules)
    wait_until(lambda: server("WAIT", 1, 1000) == 1)
    monkeypatch.setattr(_replicas, "REPLICA_SECONDS", 0)

    def promote(*_):
        replica("REPLICAOF", "NO", "ONE")
        wait_until(lambda: server.redis.info("replication")["connected_slaves"] == 0)

    with pytest.raises(UnknownOutcomeError, match="only 0 of the 1 replicas") as raised:
        Table(server.client(username="loader", password="any"), "t").merge(["source"], progress=promote)
    table = Table(replica.redis, "t")
    assert table.merge(["source"], job=raised.value.job) == table.merge(["source"], job=raised.value.job) == 1


@both_layouts
def test_a_repeated_id_changes_nothing(connect, place, shards):
    table = connect(place)("t")
    table.create(shards=shards)
    table.set_many(ENTRIES)
    for _ in range(2):
        assert table.scale(2, floor=10, job="first") == 5
        assert table.prune(20, job="second") == 5
    assert dict(table.scan()) == {gram: 2 * n for gram, n in ENTRIES.items() if n >= 10}
    assert connect(place)("absent").scale(2) == 0
