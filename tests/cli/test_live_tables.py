"""Commands over a whole table stay exact while other clients write it, replace it or rename it."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import redis

from cli.helpers import (
    Proxy,
    as_json,
    increment,
    is_apply,
    is_chunk,
    is_page,
    is_step,
    is_swap,
    keys,
    lines,
    refusal,
    sample,
    settings,
    whole,
)
from harness import wait_until
from ngram_redis import Table

OLD = sample(20_000)
NEW = {gram: count + 1 for gram, count in OLD.items()}
SHARDING = pytest.mark.parametrize("sharding", [[], ["--shards", 2]], ids=["plain", "sharded"])


def load(target, name, counts, *flags):
    target.tool("load", name, "-", "--replace", "--tokens", "words", *flags, stdin=lines(counts))


@SHARDING
def test_a_table_that_is_its_own_source_loses_no_increment_on_a_cluster(cluster, sharding):
    load(cluster, "t", OLD, *sharding)
    load(cluster, "x", NEW, "--shards", 3)
    done = Event()

    def keep_incrementing():
        count = 0
        while not done.is_set():
            count += 1
            increment(lambda *command: cluster.owner(command[1])(*command), "t", b"live")
        return count

    with ThreadPoolExecutor(1) as pool:
        increments = pool.submit(keep_incrementing)
        try:
            cluster.tool("merge", "t", "t", "x", "--replace")
        finally:
            done.set()
    expected = {gram: OLD[gram] + NEW[gram] for gram in OLD} | {b"live": increments.result()}
    assert cluster.tool("export", "t").raw == lines(dict(sorted(expected.items())))


@SHARDING
def test_a_table_that_is_its_own_source_is_rounded_once(server, sharding):
    for name in "tab":
        load(server, name, {b"g": 3, name.encode(): 3}, *sharding)
    summary = as_json(server, "merge", "t", "t", "a", "b", "--weights", "0.5,0.25,0.25", "--min", 1, "--replace")
    assert (whole(server, "t"), summary["entries"]) == ({b"g": 3, b"t": 1}, 2)


@SHARDING
@pytest.mark.parametrize("event", ["replace", "rename", "drop", "scale"])
def test_a_merge_reads_one_state(server, sharding, event):
    load(server, "t", OLD, *sharding)
    load(server, "next", NEW, *sharding)
    events = {
        "replace": lambda _: load(server, "t", NEW),
        "rename": lambda _: server("RENAME", "next", "t"),
        "drop": lambda _: server.tool("drop", "t"),
        "scale": lambda _: server.tool("scale", "t", 2),
    }
    with Proxy(server, is_page, events[event], nth=2) as proxy:
        proxy.tool("merge", "copy", "t")
    assert whole(server, "copy") == OLD


def test_a_merge_that_is_refused_lets_go_of_its_snapshots(server):
    load(server, "t", OLD, "--shards", 2)
    with Proxy(server, lambda command: command[-1] == b"RELEASE", nth=2) as proxy:
        assert "--ids" in refusal(proxy, "merge", "copy", "t", "--ids", 9)
    for _, key, cursor, _ in proxy.matched:
        with pytest.raises(redis.ResponseError, match="STALECURSOR"):
            server("NGRAM.SCANDUMP", key, cursor)


def test_a_hashes_source_cannot_be_held_still_and_must_not_be_replaced(server):
    load(server, "t", OLD, "--layout", "hashes")
    assert "cannot be held still" in server.tool("merge", "copy", "t").stderr
    with Proxy(server, is_page, lambda _: load(server, "t", NEW), nth=2) as proxy:
        assert re.search("t was replaced.*try again", refusal(proxy, "merge", "copy", "t", "--replace"))
    assert whole(server, "copy") == OLD
    server.tool("merge", "copy", "t", "--replace")
    assert whole(server, "copy") == NEW


@SHARDING
@pytest.mark.parametrize("change", ["--shards 3", "--values float"])
def test_a_change_of_settings_fails_rather_than_lose_a_write(server, sharding, change):
    load(server, "t", {b"a": 1}, *sharding)
    before, merge = keys(server), ["merge", "t", "t", "--replace", *change.split()]
    with Proxy(server, is_chunk, lambda _: increment(server, "t", b"a")) as proxy:
        assert re.search("pause its writers.*t is unchanged", refusal(proxy, *merge))
    assert (increment(server, "t", b"a"), keys(server)) == (3, before)
    server.tool(*merge)
    assert as_json(server, "get", "t", "a")[0]["value"] == 3


@pytest.mark.parametrize("change", ["--layout packed", "--weights 1.25", "--min 1"])
def test_a_hashes_table_that_is_built_anew_loses_no_write_either(server, change):
    load(server, "t", {b"a": 1}, "--layout", "hashes")
    merge = ["merge", "t", "t", "--replace", *change.split()]
    with Proxy(server, is_chunk, lambda _: server("NGRAM.INCRBY", "t", "a", 1)) as proxy:
        assert re.search("pause its writers.*t is unchanged", refusal(proxy, *merge))
    assert server("NGRAM.INCRBY", "t", "a", 1) == 3
    server.tool(*merge)
    assert whole(server, "t") == {b"a": 3}


@SHARDING
def test_compact_packs_a_table_as_a_load_does(server, sharding):
    def size(name):
        wait_until(lambda: Table(server.redis, name).info()["compaction"] is None, "compaction to end")
        return as_json(server, "info", name)["bytes"]

    load(server, "fresh", OLD, *sharding)
    passing = {b"%s %040x" % (gram, 7**40 * number % 16**40): 1 for number, gram in enumerate(list(OLD)[::5])}
    load(server, "t", OLD | passing, *sharding)
    Table(server.redis, "t").delete(*passing)
    server.tool("compact", "t")
    assert size("t") <= 1.01 * size("fresh")
    assert whole(server, "t") == OLD


@SHARDING
def test_a_table_that_is_its_only_source_keeps_a_write_meanwhile(server, sharding):
    load(server, "t", {b"a": 1}, *sharding)
    before = keys(server)
    with Proxy(server, lambda command: command[0] == b"NGRAM.APPLY", lambda _: increment(server, "t", b"a")) as proxy:
        proxy.tool("merge", "t", "t", "--replace")
    assert (whole(server, "t"), keys(server)) == ({b"a": 2}, before)


def test_the_old_shards_take_no_write_between_their_check_and_the_swap(server):
    load(server, "t", {b"a": 1}, "--shards", 2)
    acknowledged = []

    def write(_):
        with contextlib.suppress(redis.exceptions.TryAgainError):
            acknowledged.append(increment(server, "t", b"a"))

    with Proxy(server, is_swap, write) as proxy:
        proxy.tool("merge", "t", "t", "--replace", "--shards", 3)
    assert (acknowledged, whole(server, "t")) == ([], {b"a": 1})


@SHARDING
def test_one_overflow_stops_all_of_an_add(server, sharding):
    counts = {b"w500 v500": 2**63 - 1, b"a": 1}
    load(server, "t", counts, *sharding)
    before = keys(server)
    assert re.search("overflow.*t is unchanged", refusal(server, "load", "t", "-", "--add", stdin=lines(OLD)))
    assert (whole(server, "t"), keys(server)) == (counts, before)


@SHARDING
def test_a_scale_never_reaches_part_of_the_table_that_replaces_its_own(server, sharding):
    load(server, "t", OLD, *sharding)
    applied = False

    def is_just_after_apply(command):
        nonlocal applied
        was_applied, applied = applied, applied or is_apply(command)
        return was_applied

    with Proxy(server, is_just_after_apply, lambda _: load(server, "t", NEW)) as proxy:
        proxy.tool("scale", "t", 2, check=False)
    assert whole(server, "t") == NEW


def test_a_job_for_one_generation_is_refused_by_the_next(server):
    load(server, "t", OLD, "--shards", 2)
    with Proxy(server, is_step("BEGIN"), lambda _: load(server, "t", NEW)) as proxy:
        assert "run the command again" in refusal(proxy, "load", "t", "-", "--add", stdin="a 1\n")
    assert (whole(server, "t"), len(keys(server))) == (NEW, 3)
    server.tool("load", "t", "-", "--add", stdin="a 1\n")
    assert whole(server, "t") == NEW | {b"a": 1}


@SHARDING
def test_the_floor_of_an_add_meets_the_result(server, sharding):
    load(server, "a", {b"gone": 5, b"kept": 5, b"low": 0}, *sharding)
    load(server, "b", {b"gone": 5, b"kept": 2, b"other": 1})
    server.tool("merge", "a", "b", "--add", "--weights=-1", "--min", 1)
    assert whole(server, "a") == {b"kept": 3}


def test_a_hashes_table_takes_a_floor_once_it_is_packed(server):
    load(server, "a", {b"gone": 5, b"kept": 5}, "--layout", "hashes")
    load(server, "b", {b"gone": 5, b"kept": 2})
    subtract = ["merge", "a", "b", "--add", "--weights=-1", "--min", 1]
    assert "`ngram merge TABLE TABLE --replace --layout packed`" in refusal(server, *subtract)
    server.tool("merge", "a", "a", "--replace", "--layout", "packed")
    server.tool(*subtract)
    assert (whole(server, "a"), keys(server)) == ({b"kept": 3}, [b"a", b"b"])


@pytest.mark.parametrize("event", ["load t - --replace", "load t - --replace --without shards", "scale t 2"])
@pytest.mark.parametrize("query", ["get t a b c d", "top t", "next t a", "score t a", "info t"])
def test_a_query_answers_from_one_generation(server, query, event):
    load(server, "t", {b"a": 1, b"b": 2, b"c": 3, b"d": 4, b"a b": 1}, "--shards", 3)
    shards = settings(server, "t")["shard-keys"]
    text = "a 9\nb 8\nc 7\nd 6\na c 5\n"
    with Proxy(server, lambda c: c[1:2] and c[1] in shards, lambda _: server.tool(*event.split(), stdin=text)) as proxy:
        answer = proxy.tool(*query.split()).stdout
    assert answer == server.tool(*query.split()).stdout


@pytest.mark.parametrize("mode", ["", "--replace", "--add"])
def test_a_named_job_is_applied_once(server, mode):
    for _ in range(2):
        outcome = server.tool("load", "t", "-", "--job", "monday", *mode.split(), stdin="a 1\n")
        increment(server, "t", b"a", 10)
    assert whole(server, "t") == {b"a": 21}
    assert "not applied again" in outcome.stdout


def test_info_shows_a_running_job(start_server):
    server = start_server()
    load(server, "t", sample(100_000))
    # While writes are paused, the server does not work the job off either.
    with server.redis.pipeline() as transaction:
        transaction.execute_command("NGRAM.APPLY", "t", "SCALE", 2, "JOB", "twice")
        transaction.execute_command("CLIENT", "PAUSE", 60_000, "WRITE").execute()
    job = as_json(server, "info", "t")["job"]
    assert (job["id"], job["state"], 0 < job["left"] < 100_000) == ("twice", "running", True)
    assert re.search(r"job +twice, running, [\d,]+ entries to go", server.tool("info", "t").stdout)
