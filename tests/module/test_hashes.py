"""The HASHES layout: ordinary hashes, byte for byte as the md5-bucket recipe writes them."""

import time

import pytest

from harness import flavour, wait_until
from module.formats import chunk
from module.helpers import (
    assert_same_data,
    counts,
    fill,
    flat,
    info,
    recipe_bucket,
    recipe_id,
    refused,
    run_together,
    scan,
    send,
    since,
    stats,
    user,
)

needs_prefix = pytest.mark.skipif(not since(7, 0), reason="Redis 6.2 refuses PREFIX")


def create(server, key, *options):
    server("NGRAM.CREATE", key, "LAYOUT", "HASHES", *options)
    return info(server, key)["prefix"]


def start_drop(server, *args):
    """Sends NGRAM.DROP on a connection of its own, and returns that connection."""
    connection = send(server, "NGRAM.DROP", *args)
    wait_until(lambda: stats(server)["ngram_reclaiming_tables"], "the drop to start")
    return connection


@pytest.fixture
def large_table(start_server):
    """A private server with a table `t` that takes a while to drop."""
    server = start_server()
    create(server, "t", "BITS", 30)
    fill(server, "t", counts(100_000))
    return server


@pytest.mark.parametrize("digits", [None, 10])
def test_plain_hget_reads_what_the_module_wrote(server, digits):
    prefix = create(server, "t", "BITS", 27, *(["IDS", digits] if digits else []))
    entries = counts(200)
    fill(server, "t", entries)
    for gram, count in entries.items():
        field = b"%d" % recipe_id(gram, digits) if digits else gram
        assert server("HGET", prefix + recipe_bucket(field, 27), field) == b"%d" % count


@needs_prefix
@pytest.mark.parametrize("bits", [5, 7, 8, 17, 23, 30, 64])
def test_the_module_reads_what_the_recipe_wrote(server, bits):
    entries = counts(1500) | {"北京".encode(): 100}
    run_together(server, *(("HSET", recipe_bucket(gram, bits), gram, count) for gram, count in entries.items()))
    create(server, "the table", "PREFIX", "", "BITS", bits)
    assert server("NGRAM.MGET", "the table", *entries) == list(entries.values())
    assert scan(server, "the table") == entries


def test_prefix_is_refused_where_acls_cannot_be_checked(server):
    if since(7, 0):
        assert create(server, "t", "PREFIX", "p") == b"p"
    else:
        with refused("PREFIX needs Redis 7.0"):
            create(server, "t", "PREFIX", "p")
        create(server, "t")
        assert info(server, "t")["owns-buckets"] == 1


def test_a_ttl_is_refused_where_fields_have_none_and_a_packed_table_takes_it(server):
    create(server, "t")
    if not flavour().has_field_ttl:
        with refused("a PACKED table has TTLs on every server"):
            server("NGRAM.SET", "t", "a", 1, "EX", 1000)
        server("NGRAM.DROP", "t")
        server("NGRAM.CREATE", "t", "LAYOUT", "PACKED")
    server("NGRAM.SET", "t", "a", 1, "EX", 1000)
    assert server("NGRAM.TTL", "t", "a") > 0


def test_tables_that_own_buckets_never_meet(server):
    first = create(server, "t")
    server("NGRAM.SET", "t", "a", 1)
    server("RENAME", "t", "renamed")
    assert create(server, "t") != first
    assert server("NGRAM.GET", "t", "a") is None
    assert server("NGRAM.GET", "renamed", "a") == 1
    assert create(server, "北" * 100).decode().startswith("北" * 21 + ":")
    with refused("copy"):
        server("COPY", "t", "copy")


def test_what_needs_tallies_or_order_is_refused(server):
    create(server, "t", "TOKENS", "WORDS")
    with refused("ngram info"):
        server("NGRAM.LEN", "t")
    for name, *args in map(str.split, ["NEXT a", "COUNT 1 a", "SCORE TEXTS a", "PRUNE 0 MIN 2"]):
        with refused("LAYOUT PACKED"):
            server(f"NGRAM.{name}", "t", *args)


def test_a_batch_checks_every_bucket_before_it_writes(server):
    prefix = create(server, "t", "BITS", 30)
    entries = counts(50)
    server("SET", prefix + max(recipe_bucket(gram, 30) for gram in entries), "a stranger")
    before = server.digest()
    for name, *args in [("MSET", *flat(entries)), ("MINCRBY", *flat(entries)), ("LOADCHUNK", chunk(entries))]:
        with refused("^WRONGTYPE .* not a hash"):
            server(f"NGRAM.{name}", "t", *args)
    assert server.digest() == before


def test_a_value_of_another_kind_is_an_error_until_it_is_overwritten(server):
    server("HSET", create(server, "t") + recipe_bucket(b"a", 17), "a", "0.25")
    for name, *args in map(str.split, ["GET a", "MGET b a", "MINCRBY b 1 a 1", "SCAN 0", "SCANDUMP 0"]):
        with refused("not an integer.*another client stored it for 'a'"):
            server(f"NGRAM.{name}", "t", *args)
    assert server("NGRAM.MSET", "t", "a", 1) == 0
    assert scan(server, "t") == {b"a": 1}


@pytest.mark.parametrize("bits", [1, 7, 30])
def test_drop_removes_owned_buckets_here_and_on_a_replica(start_server, start_replica, bits):
    server = start_server()
    replica = start_replica(server)
    server("SELECT", 3)
    server("SET", "bystander", 1)
    create(server, "t", "BITS", bits)
    fill(server, "t", counts(3000))
    assert server("NGRAM.DROP", "t") == 1
    assert server("KEYS", "*") == [b"bystander"]
    assert_same_data(server, replica)


def test_drop_works_where_a_client_cannot_wait(server):
    for key in "ab":
        create(server, key)
        fill(server, key, counts(1000))
    assert server.redis.pipeline().execute_command("NGRAM.DROP", "a").execute() == [1]
    assert server("EVAL", "return redis.call('NGRAM.DROP', KEYS[1])", 1, "b") == 1
    assert server("DBSIZE") == 0


def test_others_are_served_during_a_drop_and_the_key_goes_last(large_table):
    server = large_table
    connection = start_drop(server, "t")
    exists, write = run_together(server, ("EXISTS", "t"), ("NGRAM.SET", "t", "late", 1))
    assert exists == 1
    assert "being dropped; write again once that is done" in str(write)
    assert connection.read_response() == 1
    assert server("DBSIZE") == 0
    server("NGRAM.SET", "t", "late", 1)
    assert scan(server, "t") == {b"late": 1}


def test_a_drop_that_a_failover_cuts_off_is_repeated_on_the_new_primary(large_table, start_replica):
    server, replica = large_table, start_replica(large_table)
    # The server itself starts the failover a moment after the drop, however slowly this test runs.
    server("CLIENT", "PAUSE", 60_000, "WRITE")
    connection = send(server, "NGRAM.DROP", "t")
    wait_until(lambda: server.redis.info("clients")["blocked_clients"])
    run_together(server, ("CLIENT", "UNPAUSE"), ("WAIT", 2, 1), ("FAILOVER",))
    with refused("UNBLOCKED"):
        connection.read_response()
    wait_until(lambda: server.redis.info("replication")["master_failover_state"] == "no-failover")
    assert replica("NGRAM.DROP", "t") == 1
    assert replica("DBSIZE") == 0
    assert_same_data(replica, server)


def test_a_drop_waits_out_a_pause_and_outlives_its_client(large_table):
    server = large_table
    connection = start_drop(server, "t")
    _, size = run_together(server, ("CLIENT", "PAUSE", 60_000, "WRITE"), ("DBSIZE",))
    connection.disconnect()
    time.sleep(0.25)
    assert server("DBSIZE") == size > 0
    server("CLIENT", "UNPAUSE")
    wait_until(lambda: server("DBSIZE") == 0)


def test_an_interrupted_drop_can_be_repeated(large_table):
    server = large_table
    connection = start_drop(server, "t")
    server("RENAME", "t", "renamed")
    with refused("left its key"):
        connection.read_response()
    connection = start_drop(server, "renamed")
    server("SWAPDB", 0, 1)
    assert connection.read_response() == 1
    server("SELECT", 1)
    assert server("DBSIZE") == 0


@needs_prefix
def test_del_leaves_buckets_that_create_finds_again(server):
    prefix = create(server, "t", "BITS", 9)
    fill(server, "t", counts(100))
    server("DEL", "t")
    create(server, "again", "PREFIX", prefix, "BITS", 9)
    assert scan(server, "again") == counts(100)


@needs_prefix
@pytest.mark.parametrize("bits", [7, 28])
def test_borrowed_buckets_go_only_with_purge_and_strangers_stay(server, bits):
    server("HSET", recipe_bucket(b"ours", bits), "a stranger's field", "text")
    server("SET", b"user"[: len(recipe_bucket(b"", bits))], "a stranger's key")
    before = server.digest()
    entries = {b"ours": 1, b"also": 2}
    for purge in [[], ["PURGE"]]:
        create(server, "the table", "PREFIX", "", "BITS", bits)
        if not purge:
            fill(server, "the table", entries)
        assert scan(server, "the table") == entries
        assert server("NGRAM.DROP", "the table", *purge) == 1
    assert server.digest() == before


def test_buckets_are_reclaimed_when_their_owner_lapses(start_server, start_replica):
    server = start_server()
    server("SELECT", 2)
    create(server, "staging")
    fill(server, "staging", counts(3000))
    server("SAVE")
    replica = start_replica(server.restart())
    server("SELECT", 2)
    server("RENAME", "staging", "renamed")
    server("PEXPIRE", "renamed", 50)
    wait_until(lambda: server("DBSIZE") == 0)
    assert_same_data(server, replica)


@pytest.mark.parametrize("appendonly", ["no", "yes"])
def test_buckets_are_reclaimed_when_their_owner_lapsed_while_the_server_was_down(start_server, appendonly):
    server = start_server(appendonly=appendonly)
    server("SELECT", 2)
    for key in ["staging", "kept", "deleted"]:
        create(server, key, "BITS", 1)
        server("NGRAM.SET", key, "a", 1)
    server.rewrite_aof()
    server("DEL", "deleted")
    run_together(server, ("PEXPIRE", "staging", 300), ("SAVE",))
    server.stop()
    time.sleep(0.3)
    server.start()("SELECT", 2)
    wait_until(lambda: server("DBSIZE") <= 3 and not stats(server)["ngram_reclaiming_tables"])
    assert sorted(key.split(b":")[0] for key in server("KEYS", "*")) == [b"deleted", b"kept", b"kept"]


@pytest.mark.parametrize("removal", ["DEL t", "SET t text", "RENAME t elsewhere", "MOVE t 5"])
def test_buckets_stay_when_their_owner_goes_another_way(server, removal):
    bucket = create(server, "t") + recipe_bucket(b"a", 17)
    server("NGRAM.SET", "t", "a", 1)
    server("EXPIRE", "t", 1000)
    expire_a_namesake = [("SET", "t", "text", "PX", 1), ("DEBUG", "SLEEP", 0.01), ("GET", "t")]
    run_together(server, removal.split(), *expire_a_namesake)
    wait_until(lambda: stats(server)["ngram_reclaiming_tables"] == 0)
    assert server("HGET", bucket, "a") == b"1"


@needs_prefix
def test_buckets_are_checked_against_the_callers_acl(start_server):
    server = start_server()
    create(server, "app:secrets", "PREFIX", "secret:", "BITS", 7)
    fill(server, "app:secrets", counts(500))
    before = server.digest()
    app = user(server, "app", "+@all", "~app:*")
    for name, *args in map(str.split, ["GET a", "MSET a 1", "DEL a", "SCAN 0", "SCANDUMP 0", "DROP PURGE"]):
        with refused("no permissions"):
            app(f"NGRAM.{name}", "app:secrets", *args)
    with refused("no permissions"):
        app("EVAL", "return redis.call('NGRAM.GET', KEYS[1], 'a')", 1, "app:secrets")

    reader = user(server, "reader", "+@all", "~app:*", "%R~secret:*")
    assert reader("NGRAM.MGET", "app:secrets", *counts(3)) == [1, 2, 3]
    with refused("no permissions"):
        reader("NGRAM.INCRBY", "app:secrets", "a", 1)

    partial = user(server, "partial", "+@all", "~app:*", b"~secret:[\x01-\x08]")
    for name, *args in [("MINCRBY", *flat(counts(500))), ("DROP", "PURGE")]:
        with refused("no permissions"):
            partial(f"NGRAM.{name}", "app:secrets", *args)
    assert server.digest() == before


@needs_prefix
def test_a_script_is_checked_as_its_caller_whoever_has_waited_before(start_server):
    """Valkey 9.1 runs a script's commands on pooled clients, which keep the id of a connection that waited."""
    server = start_server()
    create(server, "app:secrets", "PREFIX", "secret:", "BITS", 7)
    server("NGRAM.SET", "app:secrets", "a", 1)
    server("NGRAM.SET", "packed", "a", 1)
    app = user(server, "app", "+@all", "~app:*")
    for _ in range(3):
        server("NGRAM.MGET", "packed", *["a"] * 5000)
        with refused("no permissions"):
            app("EVAL", "return redis.call('NGRAM.GET', KEYS[1], 'a')", 1, "app:secrets")


def test_a_pattern_that_covers_a_table_covers_the_buckets_it_owns(start_server):
    server = start_server()
    app = user(server, "app", "+@all", "~app:*")
    app("NGRAM.CREATE", "app:t", "LAYOUT", "HASHES")
    assert app("EVAL", "return redis.call('NGRAM.INCRBY', KEYS[1], 'a', 2)", 1, "app:t") == 2
    assert app("NGRAM.DROP", "app:t") == 1
    assert server("DBSIZE") == 0


def test_the_layout_is_refused_in_cluster_mode(start_server):
    node = start_server(module_args=["default-layout", "hashes"])
    create(node, "t")
    node("SAVE")
    node.restart(cluster_enabled="yes")
    # A node takes the slots of the keys that it has loaded.
    taken = node("CLUSTER", "KEYSLOT", "t")
    node("CLUSTER", "ADDSLOTS", *(slot for slot in range(16384) if slot != taken))
    wait_until(lambda: b"cluster_state:ok" in node("CLUSTER", "INFO"))
    for command in ["NGRAM.CREATE new", "NGRAM.SET new a 1", "NGRAM.GET t a", "NGRAM.SET t a 1"]:
        with refused("cluster mode"):
            node(*command.split())
    assert node("KEYS", "*") == [b"t"]
    node("NGRAM.CREATE", "new", "LAYOUT", "PACKED")
    assert node("NGRAM.INCRBY", "new", "a", 1) == 1
