"""A `COPY` shares its original's memory, yet must fit without that: a restart loads each table whole."""

import random

import pytest

from harness import flavour, wait_until
from harness.cluster import node_id
from module.helpers import assert_same_data, info, load, refused, run_together

ROOM = 4 << 20


def load_table(server, key="t"):
    """About half a megabyte."""
    noise = random.Random(1)
    load(server, key, {b"%d" % n: noise.randbytes(1000) for n in range(500)}, values="bytes")


def leave_room(server, room):
    limit = server.redis.info("memory")["used_memory"] + room
    server("CONFIG", "SET", "maxmemory", limit)
    return limit


def copy_until_refused(server):
    """Writes to each copy, as a user would, and returns how many there are."""
    for copies in range(40):
        (outcome,) = run_together(server, ("COPY", "t", copies))
        if isinstance(outcome, Exception):
            assert "failed to copy" in str(outcome)
            return copies
        server("NGRAM.SET", copies, "own", "entry")
    raise AssertionError("no COPY was refused")


@pytest.mark.parametrize("other_keys", [0, 50_000])
def test_copies_stop_where_a_restart_would_pass_maxmemory(start_server, other_keys):
    server = start_server()
    server("DEBUG", "POPULATE", other_keys)
    load_table(server)
    limit, size = leave_room(server, ROOM), info(server, "t")["bytes"]
    copies = copy_until_refused(server)
    assert ROOM // size - 1 <= copies <= ROOM // size
    assert server("DBSIZE") == other_keys + 1 + copies
    server("SAVE")
    server.restart(maxmemory=limit)
    assert server("NGRAM.SET", "t", "new", "entry")


def test_the_advice_makes_room(start_server):
    server = start_server(lazyfree_lazy_user_del="no")
    load_table(server)
    limit = leave_room(server, ROOM)
    copies = copy_until_refused(server)
    assert "raise maxmemory, or drop a table" in server.log
    server("DEL", 0, 1)
    assert server("COPY", "t", 0)
    server("CONFIG", "SET", "maxmemory", limit + ROOM)
    assert server("COPY", "t", 1)
    assert server("COPY", "t", copies)


def test_a_copy_whose_original_has_gone_counts_once(start_server):
    server = start_server(lazyfree_lazy_user_del="no")
    load_table(server, 0)
    leave_room(server, info(server, 0)["bytes"] * 3 // 2)
    for key in range(5):
        assert server("COPY", key, key + 1)
        with refused("failed to copy"):
            server("COPY", key, "one too many")
        server("DEL", key)


def test_a_server_that_evicts_refuses_only_tables_that_could_never_fit(start_server):
    server = start_server(maxmemory_policy="volatile-lru")
    run_together(server, *(("SET", f"cached {n}", b"v" * 4000, "EX", 1000) for n in range(1000)))
    load_table(server)
    limit = leave_room(server, 0)
    assert 1 + copy_until_refused(server) == pytest.approx(limit / info(server, "t")["bytes"], abs=1)


def test_a_replica_and_the_aof_follow_whatever_their_limit(start_server, start_replica):
    server = start_server(appendonly="yes")
    replica = start_replica(server)
    limit = leave_room(replica, 1)
    load_table(server)
    assert run_together(server, *(("COPY", "t", key) for key in range(10))) == [True] * 10
    assert_same_data(server, replica)
    assert server.restart(maxmemory=limit)("DBSIZE") == 11


@pytest.mark.skipif(not flavour().has_atomic_migration, reason="this server migrates only whole keys")
def test_a_slot_that_is_being_imported_follows_too(start_cluster):
    cluster = start_cluster(primaries=2)
    source, slot = cluster.owner("t"), cluster.nodes[0]("CLUSTER", "KEYSLOT", "t")
    (target,) = (node for node in cluster.nodes if node is not source)
    load_table(source)
    source("MSET", *(word for key in range(50) for word in (f"{{t}}slow {key}", 1)))
    leave_room(target, 2 * ROOM)
    source("CONFIG", "SET", "rdb-key-save-delay", 30_000)
    if flavour().is_valkey:
        source("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", node_id(target))
    else:
        target("CLUSTER", "MIGRATION", "IMPORT", slot, slot)
    wait_until(lambda: source.redis.info("stats")["total_forks"], "the snapshot")
    copied = run_together(source, *(("COPY", "t", f"{{t}}{key}") for key in range(40))).count(True)
    wait_until(lambda: cluster.owner(slot) is target, "the migration")
    assert target("DBSIZE") == 51 + copied
