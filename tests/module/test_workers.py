"""Long reads on worker threads. The shim holds a worker in the middle of its read while each test acts."""

import contextlib
import random
import subprocess
import threading

import pytest
import redis

from harness import ROOT, wait_until
from module.formats import chunk
from module.helpers import (
    assert_same_data,
    counts,
    fill,
    flat,
    info,
    load,
    now_ms,
    pages,
    ranked,
    refused,
    run_together,
    send,
    since,
    stats,
)

ENTRIES = counts(12_000) | {b"u%d" % n: n % 50 + 1 for n in range(12_000)}
EVERYTHING = ("NGRAM.TOP", "t", 100_000)
LONG_READS = [
    EVERYTHING,
    ("NGRAM.NEXT", "t", "", "TOP", 0),
    ("NGRAM.SCORE", "t", "TEXTS", *(b" ".join([gram] * 3) for gram in list(ENTRIES)[:500])),
    ("NGRAM.SCORE", "t", "VERBOSE", "TEXTS", b" ".join(list(ENTRIES)[:500]), ""),
    ("NGRAM.MGET", "t", "absent", *list(ENTRIES)[:5000]),
    ("NGRAM.SCAN", "t", 0, "COUNT", 10_000),
]
needs_config = pytest.mark.skipif(not since(7, 0), reason="Redis 6.2 has no module settings")


@pytest.fixture
def start(start_server, shimmed):
    def start(*load_args, **settings):
        server = start_server(loadmodule=shimmed("none", *load_args), **settings)
        load(server, "t", ENTRIES, tokens="words")
        return server

    return start


def reads_in_flight(server):
    now = stats(server)
    return now["ngram_queued_reads"] + now["ngram_running_reads"]


def wait_for_idle_workers(server):
    wait_until(lambda: reads_in_flight(server) == 0, "the workers to finish")
    assert stats(server)["ngram_pinned_bytes"] == 0


@contextlib.contextmanager
def held_read(server, *command):
    """A connection whose read a worker has begun, and cannot finish until the block ends."""
    server(*EVERYTHING)  # A worker that is only starting would be held before it took the read.
    wait_for_idle_workers(server)
    hold = server.directory / "hold"
    hold.touch()
    try:
        connection = send(server, *command or EVERYTHING)
        wait_until(lambda: stats(server)["ngram_running_reads"] == 1, "a worker to take the read")
        yield connection
    finally:
        hold.unlink()


def in_place(server, command, **options):
    return server.client(**options).pipeline().execute_command(*command).execute()[0]


@pytest.mark.parametrize("protocol", [2, 3])
def test_a_worker_gives_the_reply_that_a_transaction_gets_in_place(start, protocol):
    server = start()
    load(server, "floats", {gram: count / 4 for gram, count in ENTRIES.items()}, values="float")
    run = server.client(protocol=protocol).execute_command
    for number, command in enumerate([*LONG_READS, ("NGRAM.TOP", "floats", 100_000)], 1):
        assert run(*command) == in_place(server, command, protocol=protocol), command[0]
        assert stats(server)["ngram_threaded_reads"] == number, command[0]
    assert server("EVAL", "return redis.call('NGRAM.TOP', KEYS[1], 100000)", 1, "t") == ranked(ENTRIES)
    assert stats(server)["ngram_threaded_reads"] == number


def test_short_reads_stay_on_the_main_thread(start):
    server = start()
    for name, *args in map(str.split, ["NEXT u1", "SCORE TEXTS u1", "MGET a b", "SCAN 0 PREFIX u119 COUNT 100000"]):
        server(f"NGRAM.{name}", "t", *args)
    server("NGRAM.TOP", "t", 10)
    assert (stats(server)["ngram_threaded_reads"], stats(server)["ngram_threads"]) == (0, 0)


def test_a_workers_error_reaches_its_client(start):
    server = start()
    with refused("limit is 1024"):
        server("NGRAM.MGET", "t", *ENTRIES, "g" * 1025)
    assert stats(server)["ngram_threaded_reads"] == 1


def test_replies_keep_their_order_and_each_read_sees_the_writes_before_it(start):
    server = start()
    commands = [step for n in range(5) for step in [("NGRAM.SET", "t", "z", 100 + n), EVERYTHING, ("ECHO", n)]]
    replies = run_together(server, *commands)
    assert [top[0] for top in replies[1::3]] == [[b"z", 100 + n] for n in range(5)]
    assert replies[2::3] == [b"%d" % n for n in range(5)]


@pytest.mark.parametrize("io_threads", [1, 2])
def test_a_command_that_is_half_sent_when_a_read_starts_is_answered(start, io_threads):
    """Valkey 9.0.0 to 9.1.1 lose sight of such a command if the one before it blocks."""
    server = start(io_threads=io_threads)
    connection, read = send(server, "PING"), ("NGRAM.SCORE", "t", "TEXTS", "u1 " * 400)
    connection.read_response()
    first, ping, second = (b"".join(connection.pack_command(*words)) for words in [read, ["PING"], ["ECHO", "next"]])
    for cut in range(len(second) + 1):
        threaded, hold = stats(server)["ngram_threaded_reads"], server.directory / "hold"
        hold.touch()
        connection.send_packed_command([first + ping * (cut % 2) + second[:cut]])
        wait_until(lambda: reads_in_flight(server) or connection.can_read())
        connection.send_packed_command([second[cut:]])
        server("PING")  # By its reply, the server has read the rest.
        hold.unlink()
        assert len(connection.read_response()) == 1
        assert cut % 2 == 0 or connection.read_response() == b"PONG"
        assert connection.can_read(5), cut
        assert connection.read_response() == b"next"
        wait_for_idle_workers(server)
        if cut in (0, len(second)):
            assert stats(server)["ngram_threaded_reads"] == threaded + 1


def test_a_long_pipeline_of_long_reads_and_drops_is_answered(start):
    server = start()
    for key in "ab":
        server("NGRAM.CREATE", key, "LAYOUT", "HASHES")
        fill(server, key, counts(3000))
    read = ("NGRAM.MGET", "t", *list(ENTRIES)[:2500])
    replies = run_together(server, ("NGRAM.DROP", "a"), *[read] * 10, ("NGRAM.DROP", "b"), read)
    values = list(ENTRIES.values())[:2500]
    assert replies == [1, *[values] * 10, 1, values]


@pytest.mark.parametrize(
    "commands",
    [
        "NGRAM.SET t new 1000|NGRAM.DEL t u49|NGRAM.SCALE t 0 2|NGRAM.PRUNE t 0 MIN 5",
        "DEL t|NGRAM.SET t new 1",
        "UNLINK t",
        "NGRAM.DROP t",
        "FLUSHALL",
        "FLUSHALL ASYNC",
        "RENAME t u|NGRAM.SET u new 1000",
        "SET t text",
        "SWAPDB 0 1",
        "COPY t u|DEL t|NGRAM.SCALE u 0 0",
        "PEXPIRE t 1|DEBUG SLEEP 0.01|EXISTS t",
        "DEBUG RELOAD",
    ],
)
def test_a_read_sees_the_table_as_it_was_whatever_happens_meanwhile(start, commands):
    server = start()
    with held_read(server) as reader:
        replies = run_together(server, *map(str.split, commands.split("|")))
        assert not any(isinstance(reply, Exception) for reply in replies)
        wait_until(lambda: stats(server)["ngram_pinned_bytes"] > 0 or commands == "SWAPDB 0 1")
    assert reader.read_response() == ranked(ENTRIES)
    wait_for_idle_workers(server)


def test_entries_that_expire_during_a_read_are_in_its_reply(start):
    server = start()
    doomed, deadline = dict(list(ENTRIES.items())[:5000]), now_ms() + 3000
    server("NGRAM.LOADCHUNK", "t", chunk(doomed, deadlines=dict.fromkeys(doomed, deadline)))
    with held_read(server) as reader:
        assert now_ms() < deadline
        wait_until(lambda: server("NGRAM.LEN", "t") == len(ENTRIES) - len(doomed))
    assert reader.read_response() == ranked(ENTRIES)


def test_defragmentation_during_a_read_moves_nothing_from_under_it(start):
    thresholds = {"active-defrag-ignore-bytes": 1, "active-defrag-threshold-lower": 1, "active-defrag-cycle-min": 50}
    server = start(config=thresholds, active_defrag_cycle_max=75, active_defrag_max_scan_fields=100, hz=100)
    keys, entries = ["t", "unshared", "a", "b", "c"], counts(60_000)
    server("DEL", "t")
    compactions = stats(server)["ngram_compactions"]
    # The tables' buckets share pages. Loaded from chunks they have no waste, so no compaction moves them first.
    grams = sorted(entries)
    for first in range(0, len(grams), 1000):
        piece = chunk({gram: entries[gram] for gram in grams[first : first + 1000]})
        run_together(server, *(("NGRAM.LOADCHUNK", key, piece) for key in keys))
    server("DEL", *keys[2:])
    assert (stats(server)["ngram_compacting_tables"], stats(server)["ngram_compactions"]) == (0, compactions)
    with held_read(server) as reader:
        try:
            server("CONFIG", "SET", "activedefrag", "yes")
        except redis.ResponseError:
            pytest.skip("this server was built without active defrag")
        wait_until(lambda: server.redis.info("stats")["active_defrag_hits"] > 50, "blocks to move")
        fill(server, "filler", entries)  # Takes over whatever memory was given up.
    assert reader.read_response() == server(*EVERYTHING) == ranked(entries)


def test_a_fork_during_a_read_saves_the_table_as_it_is(start):
    server = start(aof_use_rdb_preamble="no")
    with held_read(server) as reader:
        server("NGRAM.SET", "t", "new", 1000)
        server("BGSAVE")
        wait_until(lambda: not server.redis.info("persistence")["rdb_bgsave_in_progress"])
        assert server.redis.info("persistence")["rdb_last_bgsave_status"] == "ok"
    assert reader.read_response() == ranked(ENTRIES)
    digest = server.digest()
    assert server.restart(kill=True).digest() == digest


def test_clients_that_leave_cost_no_work_and_leak_nothing(start):
    server = start("threads", 1)
    with held_read(server) as running:
        queued = send(server, "NGRAM.MGET", "t", *ENTRIES)
        wait_until(lambda: reads_in_flight(server) == 2)
        running.disconnect()
        queued.disconnect()
        wait_until(lambda: server.redis.info("clients")["blocked_clients"] == 0)
    wait_for_idle_workers(server)
    assert stats(server)["ngram_lookups"] == 0
    assert server(*EVERYTHING) == ranked(ENTRIES)


def waiting_client(server):
    (waiting,) = (client["id"] for client in server.redis.client_list() if "b" in client["flags"])
    return waiting


def assert_one_reply(server, reader, unblocked):
    """Redis 6.2 ends the wait. Later servers refuse to, Valkey with an error."""
    if since(7, 0):
        assert not unblocked or isinstance(unblocked, redis.ResponseError)
        assert reader.read_response() == ranked(ENTRIES)
    else:
        assert unblocked == 1
        with refused("UNBLOCKED"):
            reader.read_response()
    wait_for_idle_workers(server)
    reader.send_command("ECHO", "next")
    assert reader.read_response() == b"next"


@pytest.mark.parametrize("reason", ["TIMEOUT", "ERROR"])
def test_client_unblock_during_a_read_leaves_one_reply(start, reason):
    server = start()
    with held_read(server) as reader:
        (unblocked,) = run_together(server, ("CLIENT", "UNBLOCK", waiting_client(server), reason))
    assert_one_reply(server, reader, unblocked)


def test_client_unblock_just_as_a_worker_ends_leaves_one_reply(start):
    """A script keeps the main thread from taking the worker's reply until `CLIENT UNBLOCK` has run."""
    wait_for_worker = """
        redis.log(redis.LOG_WARNING, 'the script has begun')
        repeat until string.find(redis.call('INFO', 'ngram'), 'running_reads:0')
    """
    server = start(lua_time_limit=60_000)
    with held_read(server) as reader:
        other = send(server, "PING")
        other.read_response()
        commands = [("EVAL", wait_for_worker, 0), ("CLIENT", "UNBLOCK", waiting_client(server))]
        other.send_packed_command(other.pack_commands([("MULTI",), *commands, ("EXEC",)]))
        wait_until(lambda: "the script has begun" in server.log)
    *_, (_, unblocked) = (other.read_response() for _ in range(4))
    assert_one_reply(server, reader, unblocked)


@pytest.mark.skipif(not since(7, 2), reason="before Redis 7.2 a module's call cannot wait")
@pytest.mark.parametrize("flags", ["", "K", "KC"])
def test_another_module_calls_a_long_read_and_a_drop(start, tmp_path, flags):
    """Its client has no connection, for which Valkey 9 can crash. No output limit applies to it either, even once a
    read of ours has left our id on the clients that the server lends to modules."""
    caller = tmp_path / "caller.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", caller, ROOT / "tests/harness/caller.c"], check=True)
    server = start()
    server("MODULE", "LOAD", str(caller))
    other = server.client().execute_command
    for _ in range(3):
        server("CONFIG", "SET", "client-output-buffer-limit", "normal 0 0 0")
        assert other(*EVERYTHING) == server("CALLER.CALL", flags, *EVERYTHING) == ranked(ENTRIES)
        server("CONFIG", "SET", "client-output-buffer-limit", "normal 100000 0 0")
        assert server("CALLER.COUNT", flags, *EVERYTHING) == len(ENTRIES)
    assert stats(server)["ngram_threaded_reads"] == (9 if "K" in flags else 3)
    server("NGRAM.CREATE", "hashes", "LAYOUT", "HASHES")
    fill(server, "hashes", counts(3000))
    assert server("CALLER.CALL", flags, "NGRAM.DROP", "hashes") == server("DBSIZE") == 1


def test_a_subscriber_reads_and_drops_in_place(start):
    """RESP3 lets it run any command, and Valkey refuses to make it wait."""
    server = start()
    server("NGRAM.CREATE", "hashes", "LAYOUT", "HASHES")
    fill(server, "hashes", counts(3000))
    subscriber = send(server, "SUBSCRIBE", "news", protocol=3)
    subscriber.read_response(push_request=True)
    for command, expected in [(EVERYTHING, ranked(ENTRIES)), (("NGRAM.DROP", "hashes"), 1)]:
        subscriber.send_command(*command)
        assert subscriber.read_response() == expected


def test_a_long_read_is_answered_while_the_cluster_is_down(start_server, shimmed):
    """The server would send a client that waits away, so the held workers must not get the read."""
    node = start_server(loadmodule=shimmed(), cluster_enabled="yes", cluster_allow_reads_when_down="yes")
    node("CLUSTER", "ADDSLOTS", *range(16384))
    wait_until(lambda: b"cluster_state:ok" in node("CLUSTER", "INFO"))
    load(node, "t", ENTRIES, tokens="words")
    assert node(*EVERYTHING) == ranked(ENTRIES)
    assert stats(node)["ngram_threaded_reads"] == 1
    wait_for_idle_workers(node)
    node("CLUSTER", "DELSLOTS", 0)
    wait_until(lambda: b"cluster_state:fail" in node("CLUSTER", "INFO"))
    (node.directory / "hold").touch()
    assert node(*EVERYTHING) == ranked(ENTRIES)


def test_a_failover_during_reads_on_both_nodes(start, start_replica, shimmed):
    server = start()
    replica = start_replica(server, loadmodule=shimmed())
    with held_read(server) as on_primary, held_read(replica) as on_replica:
        server("FAILOVER")
        wait_until(lambda: server.redis.info("replication")["master_failover_state"] == "no-failover")
        replica("NGRAM.SET", "t", "new", 1000)
        assert_same_data(replica, server)
    assert on_replica.read_response() == ranked(ENTRIES)
    # A primary that steps down sends its blocked clients away, whatever they wait for.
    with refused("UNBLOCKED"):
        on_primary.read_response()
    for node in [server, replica]:
        wait_for_idle_workers(node)
        assert node(*EVERYTHING) == ranked(ENTRIES | {b"new": 1000})


def test_a_full_sync_during_a_read_on_the_replica(start, start_server, shimmed):
    server, other = start(), start_server()
    other("NGRAM.SET", "t", "new", 1)
    replica = start_server(loadmodule=shimmed())
    replica.follow(server)
    with held_read(replica) as reader:
        server.follow(other)
        wait_until(lambda: replica("NGRAM.LEN", "t") == 1, ignoring=redis.BusyLoadingError)
    assert reader.read_response() == ranked(ENTRIES)


def test_shutdown_does_not_wait_for_a_read(start):
    server = start(save=[3600, 1])
    with held_read(server):
        server("NGRAM.SET", "t", "new", 1000)
        server.stop()
    assert server.start()("NGRAM.GET", "t", "new") == 1000


def test_shutdown_among_busy_workers(start_server):
    server = start_server(started=False)
    for _ in range(3):
        load(server.start(), "t", ENTRIES, tokens="words")
        for connection in [send(server, *EVERYTHING) for _ in range(6)]:
            connection.send_packed_command(connection.pack_commands([EVERYTHING] * 20))
        wait_until(lambda: reads_in_flight(server) > 1)
        server.stop()


def test_a_full_queue_sends_reads_back_to_the_main_thread(start):
    server = start("threads", 1, "max-queued-reads", 2)
    with held_read(server) as first:
        queued = [send(server, *EVERYTHING) for _ in range(2)]
        wait_until(lambda: stats(server)["ngram_queued_reads"] == 2)
        assert server(*EVERYTHING) == ranked(ENTRIES)
        assert (stats(server)["ngram_overflowed_reads"], stats(server)["ngram_threads"]) == (1, 1)
    assert all(connection.read_response() == ranked(ENTRIES) for connection in [first, *queued])


def test_pinned_memory_is_counted_and_stops_new_snapshots(start):
    server = start("max-pinned-bytes", 20_000)
    size = info(server, "t")["bytes"]
    with held_read(server):
        assert stats(server)["ngram_pinned_bytes"] == 0
        server("NGRAM.INCRBY", "t", "u1", 1)
        assert 0 < stats(server)["ngram_pinned_bytes"] < 20_000
        for _ in range(2):
            list(pages(server, "NGRAM.SCALE", "t", 2))
            assert size / 2 < stats(server)["ngram_pinned_bytes"] <= size
        assert len(server(*EVERYTHING)) == len(ENTRIES)
        assert stats(server)["ngram_overflowed_reads"] == 1
    wait_for_idle_workers(server)


def test_a_client_that_caches_reads_in_place(start):
    """A worker's reply could reach it after the invalidation that makes it stale."""
    server = start()
    server("CLIENT", "TRACKING", "ON")
    assert server(*EVERYTHING) == ranked(ENTRIES)
    assert stats(server)["ngram_threaded_reads"] == 0


def test_no_threads_as_a_load_argument(start):
    server = start("threads", 0)
    assert server(*EVERYTHING) == ranked(ENTRIES)
    assert [stats(server)[f"ngram_{name}"] for name in ["threads", "threaded_reads", "overflowed_reads"]] == [0] * 3


@needs_config
def test_turning_threads_off_finishes_the_queue(start):
    server = start("threads", 1)
    with held_read(server) as first:
        second = send(server, *EVERYTHING)
        wait_until(lambda: reads_in_flight(server) == 2)
        server("CONFIG", "SET", "ngram.threads", 0)
        assert server(*EVERYTHING) == ranked(ENTRIES)
    assert first.read_response() == second.read_response() == ranked(ENTRIES)
    wait_until(lambda: stats(server)["ngram_threads"] == 0)
    server("CONFIG", "SET", "ngram.threads", 3)
    server(*EVERYTHING)
    assert stats(server)["ngram_threads"] == 1


def test_every_read_sees_one_state_while_writers_move_counts_about(start_server):
    server = start_server(module_args=["threads", 3])
    load(server, "t", ENTRIES, tokens="words")
    grams, total, sums, done = list(ENTRIES), sum(ENTRIES.values()), [], threading.Event()

    def transfer():
        run, noise = server.client().execute_command, random.Random(1)
        while not done.is_set():
            run("NGRAM.MINCRBY", "t", *flat(zip(noise.sample(grams, 100), [7, -7] * 50, strict=True)))

    def add_up():
        run = server.client().execute_command
        sums.extend(sum(value for _, value in run(*EVERYTHING)) for _ in range(5))

    writer, readers = threading.Thread(target=transfer), [threading.Thread(target=add_up) for _ in range(3)]
    for thread in [writer, *readers]:
        thread.start()
    for thread in readers:
        thread.join()
    done.set()
    writer.join()
    assert sums == [total] * 15
    assert server(*EVERYTHING) != ranked(ENTRIES)
