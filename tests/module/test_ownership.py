"""Who may reach a HASHES table's buckets, who holds them, and what removing them costs."""

import pytest

from harness import flavour, wait_until
from module.formats import seal_payload, table_value
from module.helpers import (
    assert_same_data,
    counts,
    fill,
    info,
    recipe_bucket,
    refused,
    run_together,
    scan,
    send,
    since,
    stats,
    user,
)

needs_prefix = pytest.mark.skipif(not since(7, 0), reason="Redis 6.2 refuses PREFIX")
needs_restore = pytest.mark.skipif(not since(7, 0), reason="Redis 6.2 refuses RESTORE of a HASHES table")
ENTRIES = counts(300)
# Milliseconds. The server takes a TTL that is over by the time it is set for a DEL, and not for a lapse.
SOON = 100


def create(server, key, *options, entries=ENTRIES):
    server("NGRAM.CREATE", key, "LAYOUT", "HASHES", *options)
    if entries:
        fill(server, key, entries)
    return info(server, key)["prefix"]


def lapse(server, key):
    server("PEXPIRE", key, SOON)
    wait_until(lambda: not server("EXISTS", key) and not stats(server)["ngram_reclaiming_tables"])


def drop(server, key):
    assert server("NGRAM.DROP", key) == 1


def drop_in_a_transaction(server, key):
    assert server.redis.pipeline().execute_command("NGRAM.DROP", key).execute() == [1]


each_removal = pytest.mark.parametrize("remove", [lapse, drop, drop_in_a_transaction])


def keys_examined(server):
    """Whether the module has searched the keyspace since the statistics were reset."""
    return "cmdstat_scan" in server.redis.info("commandstats")


def test_a_limited_user_cannot_reach_buckets_through_a_restored_dump(start_server):
    server = start_server()
    create(server, "lm:t")
    app, restore = user(server, "app", "+@all", "~app:*"), ("RESTORE", "app:copy", 0, server("DUMP", "lm:t"))
    if since(7, 0):
        app(*restore)
        for name, *args in map(str.split, ["GET a", "SET a 1", "SCAN 0"]):
            with refused("no permissions"):
                app(f"NGRAM.{name}", "app:copy", *args)
    else:
        with refused("Bad data format"):
            app(*restore)
        assert "copy its entries with `ngram export` and `ngram load`" in server.log
        server.tool("load", "app:copy", "-", "--layout", "hashes", stdin=server.tool("export", "lm:t").stdout)
        assert scan(server, "app:copy") == ENTRIES
    assert scan(server, "lm:t") == ENTRIES


@pytest.mark.skipif(since(7, 0), reason="this server can check ACLs")
def test_a_writable_replica_is_no_way_round_the_refusal_of_restore(start_server, start_replica):
    server = start_server()
    create(server, "t")
    replica = start_replica(server, replica_read_only="no")
    with refused("Bad data format"):
        replica("RESTORE", "twin", 0, replica("DUMP", "t"))
    assert scan(replica, "t") == ENTRIES


@needs_restore
def test_a_limited_user_cannot_remove_buckets_through_a_restored_dump(start_server):
    server = start_server()
    create(server, "lm:t")
    user(server, "app", "+@all", "~app:*")("RESTORE", "app:copy", SOON, server("DUMP", "lm:t"))
    wait_until(lambda: "to another table that holds them" in server.log)
    assert scan(server, "lm:t") == ENTRIES


@each_removal
@pytest.mark.parametrize("order", [("t", "twin"), ("twin", "t")], ids=str)
@needs_restore
def test_buckets_go_with_the_last_of_their_owners(server, remove, order):
    create(server, "t")
    server("RESTORE", "twin", 0, server("DUMP", "t"))
    remove(server, order[0])
    assert scan(server, order[1]) == ENTRIES
    remove(server, order[1])
    assert server("DBSIZE") == 0


@each_removal
@needs_restore
def test_a_twin_with_other_settings_is_no_way_round(server, remove):
    prefix = create(server, "t", "BITS", 17)
    server("RESTORE", "forged", 0, seal_payload(table_value(1, b"\2\0\0", 21, 1, prefix)))
    remove(server, "forged")
    assert scan(server, "t") == ENTRIES


def test_an_owned_prefix_cannot_be_forged_from_part_of_a_name(server):
    with refused("Bad data format"):
        server("RESTORE", "forged", 0, seal_payload(table_value(1, b"\0\0\0", 56, 1, b"t:ngram-:ngram-0123456789")))


@needs_restore
def test_a_twin_that_lapsed_while_the_server_was_down_takes_nothing(start_server):
    server = start_server()
    create(server, "t")
    run_together(server, ("RESTORE", "twin", 200, server("DUMP", "t")), ("SAVE",), ("DEBUG", "SLEEP", 0.2))
    server.restart()
    wait_until(lambda: not stats(server)["ngram_reclaiming_tables"])
    assert scan(server, "t") == ENTRIES


@each_removal
@needs_restore
def test_a_twin_in_another_database_has_buckets_of_its_own(server, remove):
    create(server, "t")
    for key in server("KEYS", "*"):
        run_together(server, ("SELECT", 1), ("RESTORE", key, 0, server("DUMP", key)), ("SELECT", 0))
    remove(server, "t")
    assert server("DBSIZE") == 0
    server("SELECT", 1)
    assert scan(server, "t") == ENTRIES
    remove(server, "t")
    assert server("DBSIZE") == 0


@needs_restore
def test_a_twin_that_keeps_moving_is_still_found(start_server):
    server = start_server()
    server("DEBUG", "POPULATE", 100_000)
    create(server, "t")
    payload = server("DUMP", "t")
    name = "t"
    for attempt in range(3):
        server("RESTORE", "twin", 0, payload)
        dropping = send(server, "NGRAM.DROP", "twin")
        for step in range(300):
            server("RENAME", name, name := f"t {attempt} {step}")
        assert dropping.read_response() == 1
    assert server("NGRAM.MGET", name, *ENTRIES) == list(ENTRIES.values())


@needs_prefix
@each_removal
def test_an_owner_leaves_its_buckets_to_a_borrower(server, remove):
    create(server, "borrower", "PREFIX", create(server, "t"), "BITS", 17, entries=None)
    remove(server, "t")
    assert scan(server, "borrower") == ENTRIES


@needs_prefix
@pytest.mark.parametrize("options", [[], ["PREFIX", "p:"]], ids=["owned", "borrowed"])
def test_purge_is_refused_while_another_table_holds_the_buckets(server, options):
    create(server, "borrower", "PREFIX", create(server, "t", *options), "BITS", 17, entries=None)
    before = server.digest()
    with refused("another table in this database holds the buckets"):
        server("NGRAM.DROP", "borrower", "PURGE")
    assert server.digest() == before
    assert server("NGRAM.SET", "borrower", "a", 1) == b"OK"
    drop(server, "t")
    assert server("NGRAM.DROP", "borrower", "PURGE") == 1
    assert server("DBSIZE") == 0


@needs_prefix
def test_a_borrower_that_goes_without_purge_leaves_the_other_table_whole(server):
    create(server, "borrower", "PREFIX", create(server, "t"), "BITS", 17, entries=None)
    with refused("drop that one first, or leave out PURGE"):
        server("NGRAM.DROP", "borrower", "PURGE")
    drop(server, "borrower")
    assert scan(server, "t") == ENTRIES


@needs_prefix
def test_a_selector_gives_no_more_than_its_own_commands(start_server):
    server = start_server()
    create(server, "mine", "PREFIX", "other:", "BITS", 7, entries={"a": 1})
    before = server.digest()
    reads, writes = ["GET a", "SCAN 0", "SCANDUMP 0"], ["SET a 2", "INCRBY a 1", "DEL a", "DROP PURGE"]
    selectors = {"(~* +exists)": [], "(~* +hget)": ["GET a"], "(~* +ngram.scan +hscan)": ["SCAN 0", "SCANDUMP 0"]}
    if flavour().is_valkey:
        selectors["(~* +@all db=1)"] = []
    for selector, allowed in selectors.items():
        run = user(server, "someone", "~mine*", "+@all", selector)
        for command in reads + writes:
            name, *args = command.split()
            if command in allowed:
                assert run(f"NGRAM.{name}", "mine", *args)
            else:
                with refused("no permissions"):
                    run(f"NGRAM.{name}", "mine", *args)
    assert server.digest() == before


def test_a_user_needs_no_hash_commands(start_server):
    server = start_server()
    run = user(server, "app", "~app:*", *(f"+ngram.{name}" for name in ["create", "mset", "get", "drop"]))
    run("NGRAM.CREATE", "app:t", "LAYOUT", "HASHES")
    run("NGRAM.MSET", "app:t", "a", 1)
    assert (run("NGRAM.GET", "app:t", "a"), run("NGRAM.DROP", "app:t"), server("DBSIZE")) == (1, 1, 0)


@each_removal
@pytest.mark.parametrize("history", ["written", "from RDB", "from AOF", "replicated", "synced"])
def test_removal_goes_straight_to_the_buckets(start_server, start_replica, remove, history):
    """At 30 bits there are too many ids to try, so without a list it would have to scan the keys."""
    server = start_server(appendonly="yes" if history == "from AOF" else "no", aof_use_rdb_preamble="no")
    early = start_replica(server) if history == "replicated" else None
    server("SELECT", 2)
    server("SET", "bystander", 1)
    prefix = create(server, "t", "BITS", 30)
    server("HSET", prefix + recipe_bucket(b"from outside", 30), "from outside", 1)
    if history.startswith("from"):
        server.rewrite_aof() if history == "from AOF" else server("SAVE")
        server.restart()
    elif history != "written":
        replica = early or start_replica(server)
        replica.catch_up(server)
        replica("REPLICAOF", "NO", "ONE")
        server = replica
    server("SELECT", 2)
    remove(server, "t")
    assert not keys_examined(server)
    assert server("KEYS", "*") == [b"bystander"]


@needs_restore
def test_a_restored_table_finds_its_buckets_by_searching(server):
    create(server, "t", "BITS", 30)
    payloads = {key: server("DUMP", key) for key in sorted(server("KEYS", "*"))}
    server("FLUSHALL")
    server("CONFIG", "RESETSTAT")
    run_together(server, *(("RESTORE", key, 0, payload) for key, payload in payloads.items()))
    drop(server, "t")
    assert keys_examined(server)
    assert server("DBSIZE") == 0


def test_buckets_that_come_and_go_are_not_listed_for_ever(server):
    create(server, "t", "BITS", 64, entries=None)
    for first in range(0, 20_000, 500):
        grams = range(first, first + 500)
        fill(server, "t", dict.fromkeys(grams, 1))
        server("NGRAM.DEL", "t", *grams[1:])
    assert server("MEMORY", "USAGE", "t") < 2000
    drop(server, "t")
    assert server("DBSIZE") == 0


def test_thousands_of_small_tables_lapse_among_many_keys(start_server, start_replica):
    server = start_server(loglevel="warning")
    server("DEBUG", "POPULATE", 100_000)
    replica = start_replica(server)
    for step in [("NGRAM.CREATE", "LAYOUT", "HASHES", "BITS", 30), ("NGRAM.MSET", "a", 1, "b", 2), ("PEXPIRE", SOON)]:
        run_together(server, *((step[0], f"t{n}", *step[1:]) for n in range(2000)))
    wait_until(lambda: server("DBSIZE") == 100_000)
    assert not keys_examined(server)
    assert_same_data(server, replica)


@needs_restore
def test_a_drop_does_not_wait_behind_lapsed_tables(start_server):
    server = start_server()
    server("DEBUG", "POPULATE", 100_000)
    create(server, "t", entries=counts(5000))
    # Restored tables have no list of their buckets, so each takes a search of the keys.
    payloads = [seal_payload(table_value(1, b"\0\0\0", 30, 1, b"r:ngram-%016x:" % n)) for n in range(300)]
    run_together(server, *(("RESTORE", n, SOON, payload) for n, payload in enumerate(payloads)))
    wait_until(lambda: not server("EXISTS", *range(300)))
    drop(server, "t")
    assert stats(server)["ngram_reclaiming_tables"] == 300


@pytest.mark.parametrize("size", [3, 20_000])
def test_wait_confirms_only_a_drop_that_the_replica_has_seen(start_server, start_replica, size):
    server = start_server()
    replica = start_replica(server)
    for is_stalled in [False, True]:
        create(server, "t", entries=counts(size))
        assert server("WAIT", 1, 0) == 1
        if is_stalled:
            replica.suspend()
        try:
            drop(server, "t")
            assert server("WAIT", 1, 300 if is_stalled else 0) == (0 if is_stalled else 1)
        finally:
            replica.resume()
        assert is_stalled or replica("DBSIZE") == 0


def test_wait_does_not_count_a_replica_that_stalls_half_way_through_a_drop(start_server, start_replica):
    server = start_server()
    replica = start_replica(server)
    create(server, "t", "BITS", 30, entries=counts(100_000))
    replica.catch_up(server)
    dropping = send(server, "NGRAM.DROP", "t")
    wait_until(lambda: stats(server)["ngram_reclaiming_tables"])
    server("CLIENT", "PAUSE", 60_000, "WRITE")
    half_way = server.redis.info("replication")["master_repl_offset"]
    wait_until(lambda: server.redis.info("replication")["slave0"]["offset"] >= half_way)
    replica.suspend()
    try:
        assert server("EXISTS", "t")
        server("CLIENT", "UNPAUSE")
        dropping.send_command("WAIT", 1, 300)
        wait_until(lambda: server("DBSIZE") == 0)
        if since(7, 0):
            assert [dropping.read_response(), dropping.read_response()] == [1, 0]
        else:
            assert not dropping.can_read(2.5)
    finally:
        replica.resume()
    if not since(7, 0):
        assert dropping.read_response() == 1
        assert replica("DBSIZE") == 0
