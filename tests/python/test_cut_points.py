"""Wherever a job is cut off or overtaken, its table is wholly old or wholly new, and a repeat applies it once."""

import itertools
from collections import Counter

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from harness import Cluster
from ngram_redis import Table, UnknownOutcomeError, _delivery
from python.relay import AFTER, BEFORE, Relay

pytestmark = pytest.mark.once

OLD = {f"g{n}": n + 1 for n in range(12)}
SOURCE = {f"g{n}": 100 for n in range(6, 18)}

# The call, and what it makes of a table's entries.
JOBS = {
    "scale": (
        lambda table, **job: table.scale(3, floor=5, **job),
        lambda old: {gram: 3 * n for gram, n in old.items() if 3 * n >= 5},
    ),
    "add": (
        lambda table, **job: table.merge(["source"], add=True, **job),
        lambda old: dict(Counter(old) + Counter(SOURCE)),
    ),
    "replace": (
        lambda table, **job: table.merge(["source"], [2], replace=True, **job),
        lambda old: dict.fromkeys(SOURCE, 200),
    ),
}


@pytest.fixture
def style():
    return "sync"


@pytest.fixture
def relay(place, monkeypatch):
    # A cluster's client would wait some seconds at each cut, in case a replica took over.
    monkeypatch.setattr(_delivery, "PATIENCE_SECONDS", 0)
    with Relay(place) as relay:
        yield relay


def nodes_of(place):
    return place.primaries if isinstance(place, Cluster) else [place]


def start_afresh(place, open_table, shards):
    for node in nodes_of(place):
        node("FLUSHALL")
    table = open_table("t")
    table.create(shards=shards)
    table.set_many(OLD)
    open_table("source").set_many(SOURCE)
    return table


def lasting_keys(place):
    return {key for node in nodes_of(place) for key in node("KEYS", "*") if node("TTL", key) == -1}


def plus_one(entries):
    return entries | {"g7": entries["g7"] + 1}


def nth(number):
    counter = itertools.count()
    return lambda command: next(counter) == number


@pytest.mark.parametrize("cut", ["death before", "death after", "one lost reply"])
@pytest.mark.parametrize("shards", [None, 2])
@pytest.mark.parametrize("job", JOBS)
def test_a_cut_at_every_command(connect, place, relay, job, shards, cut):
    call, result_of = JOBS[job]
    open_table, through_relay = connect(place), connect(place, retry=Retry(NoBackoff(), 1), **relay.options)
    outcomes = set()
    for number in itertools.count():
        table = start_afresh(place, open_table, shards)
        relay.cut(nth(number), BEFORE if cut == "death before" else AFTER, for_good=cut != "one lost reply")
        try:
            call(through_relay("t"))
            outcome, job_id = "done", None
        except UnknownOutcomeError as error:
            assert f"job={error.job!r}" in str(error)
            outcome, job_id = "unknown", error.job
        except redis.RedisError:
            outcome, job_id = "refused", None
        if not relay.has_cut:
            break
        relay.heal()
        outcomes.add(outcome)

        possible = {"done": [result_of(OLD)], "unknown": [OLD, result_of(OLD)], "refused": [OLD]}[outcome]
        # A reader finishes a committed job, so one kind of cut leaves that to the repeat.
        if cut != "death after":
            seen = dict(table.items())
            assert seen in possible, (number, outcome)
            possible = [seen]
        table.increment("g7")
        if outcome != "done":
            call(through_relay("t"), job=job_id)
        expected = [result_of(plus_one(OLD)) if state == OLD else plus_one(state) for state in possible]
        assert dict(table.items()) in expected, (number, outcome)
        assert table.info()["job"] is None

        # The shards of a replacement that was cut off are held until its descriptor lapses.
        for node in nodes_of(place):
            for key in node("KEYS", "t:loading:*"):
                node("DEL", key)
        if job != "replace":
            assert lasting_keys(place) == {b"source", b"t", *table.info().get("shard-keys", [])}, number
        table.drop()
        assert lasting_keys(place) == {b"source"}, number
    assert outcomes >= ({"done"} if cut == "one lost reply" else {"refused", "unknown"})


@pytest.mark.parametrize("shards", [None, 2])
def test_increments_at_every_command_of_a_merge_are_kept(connect, place, relay, shards):
    table, grams, made = start_afresh(place, connect(place), shards), itertools.cycle(OLD), Counter()

    def increment(command):
        table.increment(gram := next(grams))
        made[gram] += 1

    relay.hook = increment
    connect(place, **relay.options)("t").merge(["t", "source", "source"], replace=True)
    assert made.total() > 15
    assert table == Counter(OLD) + made + Counter(SOURCE) + Counter(SOURCE)


@pytest.mark.parametrize("first", JOBS)
@pytest.mark.parametrize("second", JOBS)
def test_a_sharded_job_overtaken_at_every_command(connect, server, first, second):
    (call, result_of), (other_call, other_result_of) = JOBS[first], JOBS[second]
    with Relay(server) as relay:
        open_table, through_relay = connect(server), connect(server, **relay.options)
        for number in itertools.count():
            table, is_due, overtaken = start_afresh(server, open_table, 2), nth(number), []

            def overtake(command, table=table, is_due=is_due, overtaken=overtaken):
                if is_due(command):
                    # The table has taken the first job on if it knows its id.
                    overtaken.append(bool(server("NGRAM.JOB", "t", "STATUS", "first")))
                    other_call(table)

            relay.hook = overtake
            try:
                call(through_relay("t"), job="first")
                is_second = overtaken == [False]
                expected = result_of(other_result_of(OLD)) if is_second else other_result_of(result_of(OLD))
            except redis.RedisError as error:
                assert (first, second, overtaken) == ("add", "replace", [False]), error
                assert not isinstance(error, UnknownOutcomeError)
                expected = other_result_of(OLD)
            if not overtaken:
                break
            assert dict(table.items()) == expected, number
            assert set(server("KEYS", "*")) == {b"source", b"t", *table.info()["shard-keys"]}, number
    assert number > 10


@pytest.mark.parametrize("other", JOBS)
def test_a_sharded_read_overtaken_at_every_command(connect, place, relay, other):
    call, result_of = JOBS[other]
    open_table, through_relay, seen = connect(place), connect(place, **relay.options), []
    for number in itertools.count():
        table, is_due, overtaken = start_afresh(place, open_table, 2), nth(number), []

        def overtake(command, table=table, is_due=is_due, overtaken=overtaken):
            if is_due(command):
                overtaken.append(call(table))

        relay.hook = overtake
        entries = dict(through_relay("t").scan())
        if not overtaken:
            break
        seen.append([OLD, result_of(OLD)].index(entries))
    assert set(seen) == {0, 1}


def test_an_update_overtaken_by_a_copy_of_its_table_counts_once(connect, place, relay):
    open_table, through_relay = connect(place), connect(place, **relay.options)
    # A pipeline's commands reach their shards one at a time here, so the table can change between them.
    for number in itertools.count():
        table, is_due, overtaken = start_afresh(place, open_table, 4), nth(number), []

        def overtake(command, table=table, is_due=is_due, overtaken=overtaken):
            if is_due(command):
                open_table("copy").merge([table])
                overtaken.append(table.merge(["copy"], replace=True))

        relay.hook = overtake
        through_relay("t").update(list(OLD))
        assert table == {gram: n + 1 for gram, n in OLD.items()}, number
        if not overtaken:
            break
    assert number > 6


@pytest.mark.parametrize("shards", [None, 2])
def test_a_drop_and_a_create_cut_at_every_command(connect, server, shards):
    with Relay(server) as relay:
        open_table, through_relay = connect(server), connect(server, retry=None, **relay.options)
        for number in itertools.count():
            table = start_afresh(server, open_table, shards)
            relay.cut(nth(number), AFTER)
            try:
                through_relay("t").drop()
                through_relay("t").create(shards=shards)
            except redis.ConnectionError:
                assert dict(open_table("t").items()) in (OLD, {}), number
            if not relay.has_cut:
                break
            for key in server("KEYS", "t:loading:*"):
                server("DEL", key)
            table.drop()
            assert lasting_keys(server) == {b"source"}, number


def test_a_half_done_job_outlasts_a_restart_and_a_reader_says_how_to_finish_it(
    connect, start_server, start_replica, monkeypatch
):
    monkeypatch.setattr("ngram_redis._snapshot.JOB_SECONDS", 0)
    server = start_server(appendonly="yes")
    table, (call, result_of) = start_afresh(server, connect(server), 2), JOBS["add"]
    with Relay(server) as relay:
        relay.cut(lambda command: command[-1] == b"COMMITTED", AFTER)
        with pytest.raises(UnknownOutcomeError) as raised:
            call(connect(server, retry=None, **relay.options)("t"))
    server.rewrite_aof()
    server.restart()
    replica = start_replica(server)
    server("ACL", "SETUSER", "reader", "on", "nopass", "~*", "+@all", "-ngram.apply", "-ngram.job")
    readers = [Table(replica.redis, "t"), Table(server.client(username="reader", password="any"), "t")]
    for reader in readers:
        with pytest.raises(redis.ResponseError, match="iterate over the table once on its primary"):
            dict(reader.items())
    assert dict(table.items()) == result_of(OLD)
    call(table, job=raised.value.job)
    assert readers == [result_of(OLD)] * 2
    assert replica.digest() == server.digest()
