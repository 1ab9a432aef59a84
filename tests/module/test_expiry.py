"""TTLs of entries: what commands see, and active expiry."""

import random
import time

import pytest

from harness import flavour, wait_until
from module.formats import chunk
from module.helpers import (
    FAR_FUTURE,
    after_expiry,
    as_dict,
    assert_same_data,
    counts,
    fill,
    info,
    layouts_with_ttls,
    now_ms,
    refused,
    run_together,
    scan,
    send,
    stats,
    wait_for_length,
)


@layouts_with_ttls()
def test_every_way_to_give_a_ttl(server, layout):
    server("NGRAM.CREATE", "t", "LAYOUT", layout)
    later = now_ms() + 100_000
    for gram, time_given in {"EX": 100, "PX": 100_000, "EXAT": later // 1000, "PXAT": later}.items():
        server("NGRAM.SET", "t", gram, 1, gram, time_given)
    for gram, time_given in {"EXPIRE": 100, "PEXPIREAT": later}.items():
        assert server(f"NGRAM.{gram}", "t", gram, time_given) == 0
        server("NGRAM.SET", "t", gram, 1)
        assert server("NGRAM.TTL", "t", gram) == -1
        assert server(f"NGRAM.{gram}", "t", gram, time_given) == 1
    for gram in ["EX", "PX", "EXAT", "PXAT", "EXPIRE", "PEXPIREAT"]:
        assert 90 < server("NGRAM.TTL", "t", gram) <= 100
        assert 90_000 < server("NGRAM.PTTL", "t", gram) <= 100_000
    assert server("NGRAM.PTTL", "t", "absent") == -2


@layouts_with_ttls()
@pytest.mark.parametrize(
    ("command", "keeps"),
    [
        (["SET", "a", 2], False),
        (["MSET", "a", 2], False),
        (["PERSIST", "a"], False),
        (["LOADCHUNK", chunk({b"a": 2})], False),
        (["SET", "a", 2, "KEEPTTL"], True),
        (["INCRBY", "a", 2], True),
        (["MINCRBY", "a", 2], True),
        (["LOADCHUNK", chunk({b"a": 2}, deadlines={b"a": FAR_FUTURE}), "ADD"], True),
    ],
)
def test_which_writes_keep_a_ttl(server, layout, command, keeps):
    server("NGRAM.CREATE", "t", "LAYOUT", layout)
    server("NGRAM.SET", "t", "a", 1, "EX", 100)
    server(f"NGRAM.{command[0]}", "t", *command[1:])
    assert server("NGRAM.TTL", "t", "a") in (range(90, 101) if keeps else [-1])
    assert server("NGRAM.PERSIST", "t", "a") == keeps


@layouts_with_ttls()
def test_incrby_gives_a_ttl_only_to_an_entry_that_has_none(start_server, start_replica, layout):
    server = start_server(module_args=["default-layout", layout], appendonly="yes")
    replica = start_replica(server)
    server("NGRAM.SET", "t", "lasting", 5)
    assert server("NGRAM.INCRBY", "t", "lasting", -6, "MIN", 0, "EX", 9) is None
    assert server("NGRAM.TTL", "t", "lasting") == -1
    assert [server("NGRAM.INCRBY", "t", gram, 1, "EX", 100) for gram in ["new", "lasting", "old"]] == [1, 6, 1]
    assert server("NGRAM.INCRBY", "t", "new", 1, "PX", 900_000) == 2
    assert after_expiry(server, "t", ["old"], ("NGRAM.INCRBY", "t", "old", 7, "PX", 100_000)) == [7]
    assert_same_data(server, replica)
    for node in [replica, server.restart()]:
        assert node("NGRAM.MGET", "t", "new", "lasting", "old") == [2, 6, 7]
        assert all(50 < node("NGRAM.TTL", "t", gram) <= 100 for gram in ["new", "lasting", "old"])


@layouts_with_ttls()
@pytest.mark.parametrize("options", [[], ["ADD"]], ids=str)
def test_a_chunk_at_the_size_limit_loads_without_its_expired_entry(start_server, start_replica, layout, options):
    server = start_server(module_args=["default-layout", layout])
    replica = start_replica(server)
    entries = {b"%04d" % n + b"g" * 1000: 1 for n in range(521)}
    data = chunk(entries | {b"z": 1}, deadlines={b"z": 1})
    assert 512 * 1024 - 1000 < len(data) <= 512 * 1024
    assert server("NGRAM.LOADCHUNK", "t", data, *options) == len(entries)
    assert scan(server, "t") == entries
    assert_same_data(server, replica)


@layouts_with_ttls()
def test_a_deadline_in_the_past_removes_the_entry(server, layout):
    server("NGRAM.CREATE", "t", "LAYOUT", layout)
    fill(server, "t", dict.fromkeys("abcde", 1))
    assert server("NGRAM.EXPIRE", "t", "a", 0) == server("NGRAM.PEXPIREAT", "t", "b", 0) == 1
    assert server("NGRAM.SET", "t", "c", 2, "EXAT", 1) == b"OK"
    assert server("NGRAM.LOADCHUNK", "t", chunk({b"d": 2, b"x": 2, b"y": 2}, deadlines={b"d": 1, b"x": 1})) == 1
    assert server("NGRAM.LOADCHUNK", "t", chunk({b"e": 2}, deadlines={b"e": 1}), "ADD") == 0
    assert scan(server, "t") == {b"e": 1, b"y": 2}


@pytest.mark.parametrize(
    "command",
    [
        "SET a 2 EX 0",
        "SET a 2 PX -1",
        "SET a 2 EX 9223372036854775807",
        "EXPIRE a -1",
        "INCRBY a 1 EX 0",
        f"PEXPIREAT a {2**46}",
    ],
)
def test_a_time_out_of_range_is_refused(server, command):
    server("NGRAM.SET", "t", "a", 1)
    name, *args = command.split()
    with refused("invalid expire time"):
        server(f"NGRAM.{name}", "t", *args)
    assert (server("NGRAM.GET", "t", "a"), server("NGRAM.TTL", "t", "a")) == (1, -1)


@pytest.mark.skipif(flavour().has_field_ttl, reason="this server has field TTLs")
def test_hashes_refuse_ttls_where_the_server_has_none(server):
    server("NGRAM.CREATE", "t", "LAYOUT", "HASHES")
    server("NGRAM.SET", "t", "a", 1, "KEEPTTL")
    expiring_chunk = chunk({b"a": 2, b"b": 2}, deadlines={b"b": FAR_FUTURE})
    for name, *args in [
        ("SET", "a", 2, "EX", 9),
        ("EXPIRE", "a", 9),
        ("INCRBY", "a", 1, "EX", 9),
        ("LOADCHUNK", expiring_chunk),
    ]:
        with refused("needs hash field expiry"):
            server(f"NGRAM.{name}", "t", *args)
    assert scan(server, "t") == {b"a": 1}
    assert server("NGRAM.TTL", "t", "a") == -1


@layouts_with_ttls()
@pytest.mark.parametrize("options", [[], ["IDS", 12]], ids=str)
def test_an_expired_entry_is_absent_at_once_and_a_replica_agrees(start_server, start_replica, layout, options):
    server = start_server(appendonly="yes")
    replica = start_replica(server)
    server("NGRAM.CREATE", "t", "LAYOUT", layout, *options)
    cases = [
        ("GET a", None),
        ("MGET a", [None]),
        ("TTL a", -2),
        ("DEL a", 0),
        ("EXPIRE b 100", 0),
        ("PERSIST c", 0),
        ("SET d 1 XX", None),
        ("SET e 1 NX", b"OK"),
        ("SET f 1 KEEPTTL", b"OK"),
        ("INCRBY g 1", 1),
        ("INCRBY h -1 MIN 0", None),
        ("MSET i 1 i 1", 1),
        ("MINCRBY j 1 j 0", 1),
    ]
    fill(server, "t", dict.fromkeys("abcdefghij", 5))
    commands = [(f"NGRAM.{name}", "t", *args) for name, *args in (command.split() for command, _ in cases)]
    assert after_expiry(server, "t", "abcdefghij", *commands) == [reply for _, reply in cases]
    assert_same_data(server, replica)
    time.sleep(0.3)  # The server's own expiry of fields must not trip over the overwritten ones.
    for node in [server, replica, server.restart()]:
        assert node("NGRAM.MGET", "t", *"abcdefghij") == [None] * 4 + [1, 1, 1, None, 1, 1]
        assert [node("NGRAM.TTL", "t", gram) for gram in "efgij"] == [-1] * 5


@layouts_with_ttls()
def test_scans_and_chunks_leave_out_expired_entries(server, layout):
    server("NGRAM.CREATE", "t", "LAYOUT", layout)
    fill(server, "t", {"a": 5, "b": 6})
    commands = [("NGRAM.SCAN", "t", 0), ("NGRAM.SCANDUMP", "t", 0), ("NGRAM.LOADCHUNK", "t", chunk({b"a": 1}), "ADD")]
    assert after_expiry(server, "t", "a", *commands) == [[b"0", [b"b", 6]], [b"0", chunk({b"b": 6})], 1]
    assert server("NGRAM.GET", "t", "a") == 1


@layouts_with_ttls()
def test_a_late_replay_gives_the_same_value_and_deadline(start_server, layout):
    """Replaying the AOF is a replica that lags: by its clock, the first deadline is long gone."""
    server = start_server(appendonly="yes")
    server("NGRAM.CREATE", "t", "LAYOUT", layout)
    extend = [("NGRAM.INCRBY", "t", "a", 1), ("NGRAM.PEXPIREAT", "t", "a", FAR_FUTURE), ("NGRAM.EXPIRE", "t", "b", 500)]
    run_together(server, *(("NGRAM.SET", "t", gram, 5, "PX", 300) for gram in "abc"), *extend)
    wait_until(lambda: server("NGRAM.GET", "t", "c") is None)
    before = server("NGRAM.SCANDUMP", "t", 0)
    assert server.restart()("NGRAM.SCANDUMP", "t", 0) == before
    assert server("NGRAM.MGET", "t", *"abc") == [6, 5, None]


@layouts_with_ttls()
def test_reading_expired_entries_during_a_pause_replicates_nothing(start_server, start_replica, layout):
    server = start_server(module_args=["default-layout", layout])
    replica = start_replica(server)
    server("NGRAM.SET", "t", "b", 1)
    run_together(server, ("NGRAM.SET", "t", "a", 1, "PX", 50), ("CLIENT", "PAUSE", 60_000, "WRITE"))
    replica.catch_up(server)
    time.sleep(0.1)
    for node in [server, replica]:
        assert (node("NGRAM.GET", "t", "a"), node("NGRAM.TTL", "t", "a")) == (None, -2)
        assert scan(node, "t") == {b"b": 1}
        assert node("NGRAM.SCANDUMP", "t", 0) == [b"0", chunk({b"b": 1})]
    server("CLIENT", "UNPAUSE")
    assert_same_data(server, replica)


@layouts_with_ttls()
def test_random_writes_among_short_ttls_leave_a_replica_and_the_aof_the_same(start_server, start_replica, layout):
    server = start_server(appendonly="yes")
    replica = start_replica(server)
    server("NGRAM.CREATE", "t", "LAYOUT", layout, *(["BITS", 3] if layout == "hashes" else []))
    noise = random.Random(layout)
    writes = ["SET {} 5 PX {}", "SET {} 5 NX PX {}", "SET {} 1 XX KEEPTTL", "INCRBY {} 1", "MINCRBY {} 1 {} 1"]
    writes += ["INCRBY {} -2 MIN 0", "MSET {} 3", "PERSIST {}", "DEL {}"]
    for _ in range(300):
        commands = [noise.choice(writes).format(noise.randrange(60), noise.randint(1, 20)).split() for _ in range(20)]
        replies = run_together(server, *((f"NGRAM.{name}", "t", *args) for name, *args in commands))
        assert not any(isinstance(reply, Exception) for reply in replies)
    time.sleep(0.03)
    entries = scan(server, "t")
    assert 10 < len(entries) < 60
    assert_same_data(server, replica)
    assert scan(replica, "t") == scan(server.restart(), "t") == entries


def test_memory_returns_without_anyone_touching_the_entries(start_server):
    server = start_server()
    server("NGRAM.CREATE", "t")
    empty = info(server, "t")["bytes"]
    script = """
        for n = 1, 100000 do redis.call('NGRAM.SET', KEYS[1], 'gram ' .. n, n, 'PX', 1) end
        return redis.call('NGRAM.INFO', KEYS[1])
    """
    full = as_dict(server("EVAL", script, 1, "t"))
    assert full[b"expiring"] == full[b"entries"] == 100_000
    wait_until(lambda: stats(server)["ngram_expiring_tables"] == 0)
    assert stats(server)["ngram_expired_entries"] == 100_000
    after = info(server, "t")
    assert (after["entries"], after["expiring"], after["total"]) == (0, 0, b"0")
    assert after["bytes"] - empty < full[b"bytes"] / 20
    assert server("NGRAM.INCRBY", "t", "gram 1", 2) == 2


def test_expiry_keeps_pace_with_writers_that_never_let_up(start_server):
    """Each pass of the server's loop sets thousands of TTLs, far more than a fixed slice could remove."""
    server = start_server()
    script = """
        for n = 1, 10000 do redis.call('NGRAM.SET', KEYS[1], redis.sha1hex(ARGV[1] .. ' ' .. n), 1, 'PX', 200) end
        return redis.call('NGRAM.LEN', KEYS[1])
    """
    writers, held, times = [send(server, "EVAL", script, 1, "t", f"first {n}") for n in range(3)], [], []
    for step in range(90):
        writer = writers[step % len(writers)]
        held.append(writer.read_response())
        times.append(time.monotonic())
        writer.send_command("EVAL", script, 1, "t", step)
    live = max(sum(now - 0.2 <= other <= now for other in times) for now in times) * 10_000
    assert max(held) < 2 * live + 100_000


def test_a_ttl_costs_at_most_12_bytes(server):
    grams = sorted(counts(50_000))
    for start in range(0, len(grams), 8192):
        entries = dict.fromkeys(grams[start : start + 8192], 1)
        server("NGRAM.LOADCHUNK", "lasting", chunk(entries))
        server("NGRAM.LOADCHUNK", "expiring", chunk(entries, deadlines=dict.fromkeys(entries, FAR_FUTURE)))
    assert info(server, "expiring")["bytes"] - info(server, "lasting")["bytes"] <= 12 * len(grams)


@pytest.mark.parametrize(
    ("commands", "db", "key"),
    [
        ("RENAME t u", 0, "u"),
        ("MOVE t 7", 7, "t"),
        ("SWAPDB 0 9", 9, "t"),
        ("COPY t u DB 4", 4, "u"),
        ("RENAME t u|MOVE u 3|SWAPDB 3 5|NGRAM.SET t other 1", 5, "u"),
        ("DEBUG RELOAD", 0, "t"),
    ],
)
def test_active_expiry_follows_a_table(server, commands, db, key):
    server("MSET", *(f"bystander {n}" for n in range(4000)))
    server("NGRAM.SET", "t", "stays", 1)
    replies = run_together(server, ("NGRAM.SET", "t", "goes", 1, "PX", 50), *map(str.split, commands.split("|")))
    assert not any(isinstance(reply, Exception) for reply in replies)
    wait_until(lambda: stats(server)["ngram_expiring_tables"] == 0)
    server("SELECT", db)
    assert server("NGRAM.LEN", key) == 1


def test_a_client_stays_in_its_database_after_move_and_copy(server):
    """Valkey 9.1.0 gets this wrong for every key once a module subscribes to keyspace events."""
    server("NGRAM.CREATE", "owner", "LAYOUT", "HASHES")
    server("NGRAM.SET", "t", "a", 1, "PX", 1)
    wait_for_length(server, "t", 0)
    server("MSET", "moved", 1, "copied", 2)
    server("MOVE", "moved", 1)
    server("COPY", "copied", "copy", "DB", 2)
    assert sorted(server("KEYS", "*")) == [b"copied", b"owner", b"t"]


def test_active_expiry_finds_restored_and_reloaded_tables(start_server):
    server = start_server()
    server("SELECT", 6)
    payload = run_together(server, ("NGRAM.SET", "t", "a", 1, "PX", 50), ("SAVE",), ("DUMP", "t"))[2]
    server.restart()("SELECT", 6)
    server("RESTORE", "restored", 0, payload)
    for key in ["t", "restored"]:
        wait_for_length(server, key, 0)
    assert stats(server)["ngram_expired_entries"] == 2


def test_a_deleted_table_leaves_the_schedule(server):
    for removal in ["DEL t", "NGRAM.PERSIST t a", "FLUSHALL ASYNC", "SET t text"]:
        server("NGRAM.SET", "t", "a", 1, "EX", 1000)
        assert stats(server)["ngram_expiring_tables"] == 1
        server(*removal.split())
        wait_until(lambda: stats(server)["ngram_expiring_tables"] == 0)


def test_a_pause_holds_expiry_and_a_replica_removes_nothing_until_promoted(start_server, start_replica):
    server = start_server()
    replica = start_replica(server)
    run_together(server, ("NGRAM.SET", "t", "a", 1, "PX", 50), ("CLIENT", "PAUSE", 60_000, "WRITE"))
    replica.catch_up(server)
    time.sleep(0.35)
    for node in [server, replica]:
        assert (node("NGRAM.GET", "t", "a"), node("NGRAM.LEN", "t")) == (None, 1)
    replica("REPLICAOF", "NO", "ONE")
    wait_for_length(replica, "t", 0)
    server("CLIENT", "UNPAUSE")
    wait_for_length(server, "t", 0)


@pytest.mark.parametrize("options", [[], ["IDS", 12]], ids=str)
def test_active_expiry_reaches_a_replica(start_server, start_replica, options):
    server = start_server()
    replica = start_replica(server)
    server("SELECT", 4)
    server("NGRAM.CREATE", "t", *options)
    run_together(server, *(("NGRAM.SET", "t", n, n, "PX", 100 + n % 2 * 10**6) for n in range(3000)))
    wait_for_length(server, "t", 1500)
    assert_same_data(server, replica)


def test_a_cluster_node_expires_only_the_slots_that_it_serves(start_cluster):
    cluster = start_cluster(primaries=2)
    slot = cluster.nodes[0]("CLUSTER", "KEYSLOT", "t")
    target = next(node for node in cluster.nodes if node is not cluster.owner(slot))
    source = cluster.begin_move(slot, target)
    run_together(target, ("ASKING",), ("NGRAM.SET", "t", "a", 1, "PX", 1))
    time.sleep(0.3)
    assert stats(target)["ngram_expired_entries"] == 0
    cluster.end_move(slot, source, target)
    wait_for_length(target, "t", 0)
    assert target("NGRAM.DROP", "t") == 1
