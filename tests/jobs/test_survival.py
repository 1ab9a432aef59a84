"""A job is applied exactly once, and loses no write, wherever it is cut off or carried to."""

import contextlib
import io
from functools import partial

import pytest
import redis

from harness import flavour, wait_until
from harness.cluster import node_id
from jobs.helpers import (
    JOB,
    LARGE,
    applied,
    apply,
    digest,
    digest_of_results,
    during_job,
    gram,
    load_both,
    results,
    run_with_slices,
    status,
    wait_for_job,
)
from module.helpers import assert_same_data, info, run_together, scan, send

# One gram that the first slice passes, and one of each kind that no slice has reached: in both
# tables, in either, and in neither.
GRAMS = [gram(0), *(gram(LARGE * 2 - back) for back in (6, 4, 3, 1))]
INCREMENT = ("NGRAM.MINCRBY", *(word for gram in GRAMS for word in (gram, 1)))
# How many slices the job has had, beyond its first.
POINTS = [0, 2]


def partway(slices, key="t"):
    """Commands that take the job on a little, with writes in between."""
    increment = (INCREMENT[0], key, *INCREMENT[1:])
    return [increment, *[("NGRAM.JOB", key, "ADVANCE"), increment] * slices]


def assert_applied_once(server, increments, key="t"):
    wait_for_job(server, key)
    assert apply(server, key, "SCALE", 2, "JOB", "nightly")["repeated"] == 1
    assert digest(server, key) == digest_of_results(server, *[INCREMENT] * increments)


def commands_in(aof):
    """Each command of an AOF, and the offset of its end."""
    stream = io.BytesIO(aof)
    while line := stream.readline():
        words = [stream.read(int(stream.readline()[1:]) + 2)[:-2] for _ in range(int(line[1:]))]
        yield words, stream.tell()


def test_a_crash_after_any_command_of_the_stream(start_server):
    """The AOF has what replicas get, so its every prefix is also what a failover can leave."""
    server = start_server(appendonly="yes", aof_use_rdb_preamble="no")
    load_both(server)
    server("PEXPIRE", "s", 10**9)
    during_job(server, *partway(3))
    wait_for_job(server)
    server.restart()
    aof = max(server.directory.rglob("*.aof"), key=lambda path: path.stat().st_size).read_bytes()

    points, increments, is_taken_on = [], 0, False
    for words, end in commands_in(aof):
        is_taken_on |= b"TAKEN" in words
        increments += words[0].upper() == b"NGRAM.MINCRBY"
        if is_taken_on or words[0].upper() == b"PEXPIREAT":
            points.append((end, increments))
    # A slow machine takes many slices, all alike after the last write.
    points = points[:14] + points[14:-2][:: len(points) // 3] + points[-2:]
    assert increments == 4 and len(points) > 12
    expected = [digest_of_results(server, *[INCREMENT] * count) for count in range(increments + 1)]

    outcomes = set()
    for end, increments in points:
        restarted = start_server(started=False, appendonly="yes")
        (restarted.directory / "appendonly.aof").write_bytes(aof[:end])
        restarted.start()
        was_taken_on = not restarted("EXISTS", "s")
        outcomes.add((was_taken_on, info(restarted, "t")["last-job"] is None))
        # The client never got its reply, and so sends the same command again.
        assert apply(restarted, "t", "ADD", "s", *JOB, "WAIT")["repeated"] == was_taken_on
        assert digest(restarted, "t") == expected[increments]
        restarted.close()
    assert outcomes >= {(False, True), (True, False)}


@pytest.mark.parametrize("slices", POINTS)
def test_a_restart_from_an_rdb_file(start_server, slices):
    server = start_server()
    load_both(server)
    *_, running, _ = during_job(server, *partway(slices), ("NGRAM.JOB", "t", "STATUS", "nightly"), ("SAVE",))
    assert status(running)["state"] == "running"
    assert_applied_once(server.restart(kill=True), slices + 1)


@pytest.mark.parametrize("slices", POINTS)
@pytest.mark.parametrize("preamble", ["yes", "no"])
def test_an_aof_rewrite(start_server, slices, preamble):
    server = start_server(appendonly="yes", aof_use_rdb_preamble=preamble)
    load_both(server)
    server.wait_for_aof_rewrite()
    during_job(server, *partway(slices), ("BGREWRITEAOF",), *partway(1))
    server.wait_for_aof_rewrite()
    assert_applied_once(server.restart(), slices + 3)


@pytest.mark.parametrize("slices", POINTS)
@pytest.mark.parametrize("joins", ["before", "during"])
def test_a_failover(start_server, slices, joins):
    primary, replica = start_server(), start_server()
    load_both(primary)
    if joins == "before":
        replica.follow(primary)
    during_job(primary, *partway(slices), ("CLIENT", "PAUSE", 60_000, "WRITE"))
    replica.follow(primary)
    assert_same_data(primary, replica)
    assert status(info(replica, "t")["job"])["state"] == "running"
    primary.kill()
    replica("REPLICAOF", "NO", "ONE")
    run_with_slices(replica, *partway(0))
    primary.start().follow(replica)
    assert_applied_once(replica, slices + 2)
    assert_same_data(replica, primary)
    assert info(primary, "t")["job"] is None


def test_a_replica_that_joins_part_of_the_way_follows_to_the_end(start_server, start_replica):
    primary = start_server()
    load_both(primary)
    during_job(primary, *partway(1), ("CLIENT", "PAUSE", 60_000, "WRITE"))
    replica = start_replica(primary)
    primary("CLIENT", "UNPAUSE")
    run_with_slices(primary, *partway(1))
    assert_applied_once(primary, 4)
    assert_same_data(primary, replica)
    assert (info(replica, "t")["job"], replica("NGRAM.LEN", "t")) == (None, primary("NGRAM.LEN", "t"))


@pytest.mark.parametrize(
    ("move", "db", "key"),
    [
        ("RENAME t u", 0, "u"),
        ("MOVE t 2", 2, "t"),
        ("SWAPDB 0 3", 3, "t"),
        ("COPY t u DB 1", 1, "u"),
        ("DEBUG RELOAD", 0, "t"),
    ],
)
def test_the_job_goes_where_its_table_goes(start_server, move, db, key):
    server = start_server()
    load_both(server)
    during_job(server, *partway(1), move.split())
    assert_applied_once(server.client(db=db).execute_command, 2, key)


@pytest.mark.parametrize("slices", POINTS)
def test_a_dump(server, slices):
    load_both(server)
    *_, payload = during_job(server, *partway(slices), ("DUMP", "t"))
    server("RESTORE", "u", 0, payload)
    assert_applied_once(server, slices + 1, "u")


@pytest.mark.parametrize("is_atomic", [False, True][: 1 + flavour().has_atomic_migration])
def test_a_migration(start_cluster, is_atomic):
    cluster, key = start_cluster(primaries=2, replicas=1), "{expected}"
    source, slot = cluster.owner(key), cluster.nodes[0]("CLUSTER", "KEYSLOT", key)
    target = next(node for node in cluster.primaries if node is not source)
    load_both(source, key, key + "s")
    if not is_atomic:
        cluster.begin_move(slot, target)
        move = ("MIGRATE", "127.0.0.1", target.port, key, 0, 60_000)
    elif flavour().is_valkey:
        move = ("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", node_id(target))
    else:
        move = None
    commands = [("NGRAM.APPLY", key, "ADD", key + "s", *JOB), *partway(1, key), *([move] if move else [])]
    assert status(run_with_slices(source, *commands)[0])["state"] == "running"
    if not move:
        target("CLUSTER", "MIGRATION", "IMPORT", slot, slot)

    def negate(number):
        return cluster.owner(key)("NGRAM.APPLY", key, "SCALE", -1, "JOB", number)

    # Jobs keep coming while the slot moves, so that one is running whenever the key is copied.
    for number in range(20 * is_atomic):
        wait_until(partial(negate, number), "a job", ignoring=redis.ResponseError)
    if not is_atomic:
        cluster.end_move(slot, source, target)
    wait_until(lambda: cluster.owner(key) is target, "the migration")
    assert_applied_once(target, 2, key)
    assert_same_data(target, *cluster.replicas_of(target))


def wait_in_line(server, key, *events):
    """Has a second job wait for a first when `events` come. Returns its command, which may or may not have applied."""
    load_both(server, key, key + "s")
    first, second = ("NGRAM.APPLY", key, "ADD", key + "s", *JOB), ("NGRAM.APPLY", key, "SCALE", 3, "JOB", "second")
    run_together(server, first, ("CLIENT", "PAUSE", 60_000, "WRITE"))
    connection = send(server, *second)
    wait_until(lambda: server.redis.info("clients")["blocked_clients"])
    run_together(server, ("CLIENT", "UNPAUSE"), ("WAIT", 2, 1), *events)
    with contextlib.suppress(redis.ResponseError):
        connection.read_response()
    return second


def test_a_job_that_is_sent_away_by_a_failover_is_repeated_on_the_new_primary(start_server, start_replica):
    server = start_server()
    replica = start_replica(server)
    command = wait_in_line(server, "t", ("FAILOVER",))
    wait_until(lambda: server.redis.info("replication")["master_failover_state"] == "no-failover")
    replica(*command, "WAIT")
    assert scan(replica, "t") == applied(results(), {}, scale=3)
    assert_same_data(replica, server)


def test_a_job_whose_key_migrates_while_it_waits_is_repeated_on_the_new_node(start_cluster):
    cluster, key = start_cluster(primaries=2), "{t}"
    source, slot = cluster.owner(key), cluster.nodes[0]("CLUSTER", "KEYSLOT", key)
    target = next(node for node in cluster.primaries if node is not source)
    # A migrating slot would send the loads of new keys on, so it is opened only on the target's side.
    target("CLUSTER", "SETSLOT", slot, "IMPORTING", node_id(source))
    migrating = ("CLUSTER", "SETSLOT", slot, "MIGRATING", node_id(target))
    command = wait_in_line(source, key, migrating, ("MIGRATE", "127.0.0.1", target.port, key, 0, 60_000))
    cluster.end_move(slot, source, target)
    target(*command, "WAIT")
    assert (scan(target, key), source("DBSIZE")) == (applied(results(), {}, scale=3), 0)
