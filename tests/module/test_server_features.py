"""What a built-in type has: transactions, scripts, events, client-side caching, ACLs and memory accounting."""

import contextlib

import pytest
import redis

from harness import wait_until
from module.formats import chunk
from module.helpers import (
    FAR_FUTURE,
    MAX_INT,
    assert_same_data,
    both_layouts,
    counts,
    fill,
    flat,
    info,
    recipe_bucket,
    refused,
    run_together,
    since,
    stats,
    user,
    wait_for_length,
)

CHANGES = [
    ["SET", "a", 2],
    ["MSET", "b", 2],
    ["INCRBY", "a", 1],
    ["MINCRBY", "a", 1],
    ["JSET", ",", "b", "[2]"],
    ["JINCRBY", ",", "a", "[1]"],
    ["LOADCHUNK", chunk({b"c": 1})],
    ["DEL", "b"],
    ["DELSTORED", "c"],
]
PACKED_CHANGES = [
    ["EXPIRE", "a", 100],
    ["PEXPIREAT", "a", FAR_FUTURE],
    ["PERSIST", "a"],
    ["COUNT", 1, "d"],
    ["COUNT", 1, "e"],
    ["UNCOUNT", 1, "e"],
    ["PRUNE", 0, "MIN", 2],
    ["SCALE", 0, 2],
    ["INCRBY", "a", 1, "EX", 100],
]
NON_CHANGES = [
    ["GET", "a"],
    ["SCAN", 0],
    ["CREATE"],
    ["SET", "a", 2, "NX"],
    ["SET", "b", 2, "XX"],
    ["MSET", "a", 2, "b", "text"],
    ["INCRBY", "a", -5, "MIN", 0],
    ["INCRBY", "a", MAX_INT],
    ["DEL", "b"],
    ["PERSIST", "a"],
    ["EXPIRE", "b", 100],
    ["COUNT", 1, " "],
    ["UNCOUNT", 1, "never"],
    ["PRUNE", 0, "MIN", 1],
    ["SCALE", 0, 1],
    ["SET", "a", 2, "SHARD", 0, 1],
    ["LOADCHUNK", chunk({b"a": MAX_INT}), "ADD"],
    ["LOADCHUNK", chunk({})],
]


class Observer:
    """Notices each of the ways in which a server tells of a change to the table `t`."""

    def __init__(self, server):
        self.server = server
        server("CONFIG", "SET", "notify-keyspace-events", "KA")
        self.events, self.invalidations = server.client().pubsub(), server.client().pubsub()
        self.invalidations.execute_command("CLIENT", "ID")
        redirect = self.invalidations.parse_response()
        for listener, channel in [(self.events, "__keyspace@0__:t"), (self.invalidations, "__redis__:invalidate")]:
            listener.subscribe(channel)
            listener.get_message(timeout=10)
        self.client = server.client().execute_command
        self.client("CLIENT", "TRACKING", "ON", "REDIRECT", redirect)

    def effects_of(self, action):
        self.client("NGRAM.GET", "t", "a")
        self.client("WATCH", "t")
        changes = self.server.redis.info("persistence")["rdb_changes_since_last_save"]
        action()
        self.client("MULTI")
        return {
            "aborts WATCH": self.client("EXEC") is None,
            "replicates": self.server.redis.info("persistence")["rdb_changes_since_last_save"] > changes,
            "invalidates": [b"t"] in self.drain(self.invalidations),
            "events": self.drain(self.events),
        }

    @staticmethod
    def drain(listener):
        listener.ping("end")
        return [message["data"] for message in iter(lambda: until_pong(listener), None)]


def until_pong(listener):
    message = listener.get_message(timeout=10)
    return None if message["type"] == "pong" else message


def told(*events):
    return dict.fromkeys(["aborts WATCH", "replicates", "invalidates"], bool(events)) | {"events": list(events)}


def attempt(server, name, *args):
    return lambda: run_together(server, (f"NGRAM.{name}", "t", *args))


@both_layouts
def test_a_change_is_told_in_every_way_and_a_non_change_in_none(start_server, layout):
    server = start_server()
    observer = Observer(server)
    assert observer.effects_of(attempt(server, "CREATE", "LAYOUT", layout, "TOKENS", "WORDS")) == told(b"ngram.create")
    assert observer.effects_of(attempt(server, "SET", "a", 1)) == told(b"ngram.set")
    for command in NON_CHANGES:
        assert observer.effects_of(attempt(server, *command)) == told(), command
    for command in CHANGES + PACKED_CHANGES * (layout == "packed"):
        # SCALE starts a job, whose one slice here is told too.
        events = [f"ngram.{command[0]}".lower().encode(), *[b"ngram.job"] * (command[0] == "SCALE")]
        assert observer.effects_of(attempt(server, *command)) == told(*events), command
    assert observer.effects_of(attempt(server, "DROP")) == told(b"del")


def test_expiry_is_told_in_every_way(start_server):
    server = start_server()
    observer = Observer(server)
    server("NGRAM.SET", "t", "a", 1, "PX", 1000)
    observer.drain(observer.events)
    assert observer.effects_of(lambda: wait_for_length(server, "t", 0)) == told(b"ngram.expired")


@both_layouts
def test_a_replicas_clients_are_told_too(start_server, start_replica, layout):
    server = start_server(module_args=["default-layout", layout])
    server("NGRAM.SET", "t", "a", 1)
    replica = start_replica(server)
    effects = Observer(replica).effects_of(lambda: (server("NGRAM.INCRBY", "t", "a", 1), replica.catch_up(server)))
    assert effects["invalidates"]
    with refused("read only replica"):
        replica("NGRAM.SET", "t", "a", 1)


def test_a_watch_on_a_bucket_sees_the_modules_writes(server):
    server("NGRAM.CREATE", "t", "LAYOUT", "HASHES")
    transaction = server.client().pipeline()
    transaction.watch(info(server, "t")["prefix"] + recipe_bucket(b"a", 17))
    server("NGRAM.SET", "t", "a", 1)
    with pytest.raises(redis.WatchError):
        transaction.execute()


@both_layouts
def test_transactions_and_scripts_reach_a_replica(start_server, start_replica, layout):
    server = start_server(module_args=["default-layout", layout])
    replica = start_replica(server)
    transaction = server.redis.pipeline()
    transaction.execute_command("NGRAM.MSET", "t", "a", 5, "b", 0).execute_command("NGRAM.GET", "t", "a")
    assert transaction.execute() == [2, 5]
    transfer = """
        if not redis.call('NGRAM.INCRBY', KEYS[1], 'a', -3, 'MIN', 0) then return 'short' end
        return redis.call('NGRAM.INCRBY', KEYS[2], 'b', 3)
    """
    assert [server("EVAL", transfer, 2, "t", "new") for _ in range(2)] == [3, b"short"]
    assert_same_data(server, replica)
    assert replica("EVAL", "return redis.call('NGRAM.SCAN', KEYS[1], 0)", 1, "new") == [b"0", [b"b", 3]]


def test_acl_key_patterns_and_categories(start_server):
    server = start_server()
    server("NGRAM.SET", "t", "a", 1)
    users = {"~other +@all": (False, False)}
    if since(7, 0):
        users |= {"%R~t +@all": (True, False), "%W~t +@all": (False, True)}
    if since(7, 4):
        users |= {"~t +@all -@write": (True, False), "~t +@all -@read": (False, True), "~t +@ngram": (True, True)}
    for rules, allowed in users.items():
        run = user(server, "someone", "+hello", "+client", *rules.split())
        for command, is_allowed in zip([("NGRAM.GET", "t", "a"), ("NGRAM.SET", "t", "a", 1)], allowed, strict=True):
            with contextlib.nullcontext() if is_allowed else pytest.raises(redis.exceptions.NoPermissionError):
                run(*command)


@pytest.mark.parametrize(("tables", "size"), [(1, 100_000), (16_000, 3)])
def test_memory_usage_is_within_a_tenth_of_the_growth_in_used_memory(start_server, tables, size):
    def used_memory():
        # A new connection, since the old one's buffers have grown.
        server.redis.connection_pool.disconnect()
        wait_until(lambda: server.redis.info("clients")["connected_clients"] == 1)
        return server.redis.info("memory")["used_memory"]

    server = start_server(slowlog_max_len=0)
    fill(server, "warm-up", counts(10))
    used_memory()
    before = used_memory()
    items = flat(counts(size))
    for start in range(0, len(items), 10_000):
        run_together(server, *(("NGRAM.MSET", f"t{n:05}", *items[start : start + 10_000]) for n in range(tables)))
    assert server("MEMORY", "USAGE", "t00000") == pytest.approx((used_memory() - before) / tables, rel=0.1)


@both_layouts
def test_maxmemory_refuses_growth_and_allows_the_way_out(start_server, layout):
    server = start_server(module_args=["default-layout", layout])
    entries = counts(1000)
    fill(server, "t", entries)
    server("CONFIG", "SET", "maxmemory", 1)
    for name, *args in [["CREATE"], ["COUNT", 1, "a"], *CHANGES[:5]]:
        with pytest.raises(redis.exceptions.OutOfMemoryError):
            server(f"NGRAM.{name}", "t", *args)
    assert server("NGRAM.MGET", "t", *entries) == list(entries.values())
    assert server("NGRAM.DEL", "t", *list(entries)[:10]) == 10
    assert server("NGRAM.DROP", "t") == 1
    assert server("DBSIZE") == 0


def test_active_defrag_moves_a_tables_blocks(start_server):
    thresholds = {"active-defrag-ignore-bytes": 1, "active-defrag-threshold-lower": 1, "active-defrag-cycle-min": 50}
    server = start_server(thresholds, active_defrag_cycle_max=75, active_defrag_max_scan_fields=100, hz=100)
    keys = ["t", "a", "b", "c"]
    for key in keys:
        server("NGRAM.CREATE", key, "VALUES", "BYTES")
    # The tables' buckets share pages. Loaded from chunks they have no waste, so no compaction moves them first.
    grams = sorted(counts(60_000))
    for start in range(0, len(grams), 300):
        piece = chunk({gram: gram * 4 for gram in grams[start : start + 300]}, values="bytes")
        run_together(server, *(("NGRAM.LOADCHUNK", key, piece) for key in keys))
    server("DEL", *keys[1:])
    assert (info(server, "t")["compaction"], stats(server)["ngram_compactions"]) == (None, 0)
    server("NGRAM.SET", "small", "a", 1, "EX", 1000)
    digest = server.digest()
    try:
        server("CONFIG", "SET", "activedefrag", "yes")
    except redis.ResponseError:
        pytest.skip("this server was built without active defrag")
    wait_until(lambda: server.redis.info("stats")["active_defrag_hits"] > 200, "blocks to move")
    assert server.digest() == digest


def test_the_info_section_follows_tables_and_lookups(start_server):
    def figures(*names):
        return [stats(server)[f"ngram_{name}"] for name in names]

    server = start_server()
    server("NGRAM.SET", "a", "gram", 1, "EX", 100)
    server("NGRAM.CREATE", "b", "LAYOUT", "HASHES")
    server("NGRAM.SET", "b", "gram", 1)
    server("NGRAM.DEL", "never made", "gram")
    assert figures("tables", "expiring_tables", "expired_entries", "reclaiming_tables") == [2, 1, 0, 0]
    for key in ["a", "b", "never made"]:
        server("NGRAM.GET", key, "gram")
        server("NGRAM.MGET", key, "gram", "absent")
    assert figures("lookups", "hits") == [9, 4]

    fill(server, "c", counts(5000))
    for command in [
        "COPY c d",
        "NGRAM.PRUNE d 0 MIN 5",
        "NGRAM.SCALE c 0 1000",
        "DEBUG RELOAD",
        "NGRAM.EXPIRE a gram 0",
    ]:
        server(*command.split())
        wait_until(lambda: figures("running_jobs") == [0])
        tables = [info(server, key) for key in "acd"]
        assert figures("entries", "bytes") == [sum(table[name] for table in tables) for name in ["entries", "bytes"]]
    server("FLUSHALL", "ASYNC")
    wait_until(lambda: figures("tables", "entries", "bytes") == [0, 0, 0])
