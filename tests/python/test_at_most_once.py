"""No stall, outage or redirect makes the client apply an increment twice."""

import asyncio
import contextlib
import threading

import pytest
import redis
import redis.asyncio.retry
import redis.retry
from redis.backoff import NoBackoff
from redis.crc import key_slot

from harness import wait_until
from ngram_redis import Table, UnknownOutcomeError, _delivery

GRAMS = [f"g{n}" for n in range(60)]
OUTAGE = (redis.ConnectionError, redis.exceptions.ClusterError, redis.exceptions.RedisClusterException)


@contextlib.contextmanager
def stalled(node, seconds):
    node.suspend()
    resume = threading.Timer(seconds, node.resume)
    resume.start()
    try:
        yield
    finally:
        resume.cancel()
        node.resume()


@pytest.mark.once
@pytest.mark.skipif(redis.VERSION < (8,), reason="before version 8, redis-py has no timeout by default")
def test_a_stall_under_the_default_settings(server):
    with redis.Redis("127.0.0.1", server.port) as client:
        table = Table(client, "t")
        table["a"] = 2
        assert table["a"] == 2
        with stalled(server, 6), pytest.raises(UnknownOutcomeError, match="outcome is unknown"):
            table.increment("a")
        wait_until(lambda: table["a"] == 3)


def test_a_stall_with_eager_retries(connect, style, place):
    retry = (redis.retry if style == "sync" else redis.asyncio.retry).Retry(NoBackoff(), 10)
    table = connect(place, socket_timeout=0.4, retry=retry)("t")
    table.create(tokens="words")
    table.set("a", 1)
    node = place.owner("t") if hasattr(place, "owner") else place
    writes = [
        (lambda: table.increment("a"), 2),
        (lambda: table.update(["a"]), 3),
        (lambda: table.count(["a", "a"], 1), 5),
        (lambda: table.uncount(["a"], 1), 4),
    ]
    for write, result in writes:
        # An open connection, on which the write goes out before the stall can be noticed.
        table.get("a")
        with stalled(node, 2), pytest.raises(UnknownOutcomeError, match="outcome is unknown") as raised:
            write()
        assert isinstance(raised.value, redis.ConnectionError)
        assert isinstance(raised.value, redis.TimeoutError)
        wait_until(lambda result=result: node("NGRAM.GET", "t", "a") == result)
    # A job has an id, so it can be repeated. Whether redis-py outlasts the stall depends on its version.
    with stalled(node, 1), contextlib.suppress(redis.TimeoutError):
        table.scale(10, job="tenfold")
    table.scale(10, job="tenfold")
    assert table["a"] == 40


def test_another_primary_is_down(connect, start_cluster, monkeypatch):
    monkeypatch.setattr(_delivery, "PATIENCE_SECONDS", 0.5)
    cluster = start_cluster(cluster_node_timeout=60_000)
    table = connect(cluster)("t")
    table.create(shards=6)
    # Every gram exists, so each MINCRBY replies 0: the reply that redis-py's asyncio pipeline takes for none.
    table.set_many(dict.fromkeys(GRAMS, 2))
    keys = table.info()["shard-keys"]
    victim = next(node for node in cluster.nodes if node not in (cluster.owner("t"), cluster.nodes[0]))
    survivors = [(cluster.owner(key), key) for key in keys if cluster.owner(key) is not victim]
    victim.kill()
    with pytest.raises(UnknownOutcomeError, match="outcome is unknown"):
        table.update(GRAMS)
    assert {count for node, key in survivors for count in node("NGRAM.SCAN", key, 0, "COUNT", 100)[1][1::2]} == {3}


def test_a_write_that_never_left_is_an_ordinary_error(connect, start_server):
    server = start_server()
    table = connect(server, retry=None)("t")
    table.create()
    assert table.increment("a") == 1
    server.kill()
    with pytest.raises(redis.ConnectionError):
        table.get("a")
    with pytest.raises(redis.ConnectionError) as raised:
        table.increment("a")
    assert not isinstance(raised.value, UnknownOutcomeError)
    server.start()
    assert table.increment("a") == 1


def test_redirects_and_a_failover_lose_no_increment(connect, start_cluster):
    cluster = start_cluster(replicas=1)
    table = connect(cluster)("t")
    table.create(shards=6)
    table.update(GRAMS)
    slot = key_slot(table.info()["shard-keys"][3])
    target = next(node for node in cluster.primaries if node is not cluster.owner(slot))

    source = cluster.begin_move(slot, target)
    cluster.move_keys(slot, source, target)
    table.update(GRAMS)
    assert "errorstat_ASK" in source.redis.info("errorstats")
    cluster.end_move(slot, source, target)
    cluster.settle()
    table.update(GRAMS)
    assert "errorstat_MOVED" in source.redis.info("errorstats")

    (replica,) = cluster.replicas_of(target)
    replica.catch_up(target)
    replica("CLUSTER", "FAILOVER")
    wait_until(lambda: cluster.owner(slot) is replica, "the failover")
    cluster.settle()
    table.update(GRAMS)
    assert wait_until(lambda: table.get_many(GRAMS), ignoring=OUTAGE) == [4] * len(GRAMS)


def test_a_write_finds_the_replica_that_took_over(connect, start_cluster):
    cluster = start_cluster(replicas=1, cluster_node_timeout=1000, cluster_replica_validity_factor=0)
    name = next(gram for gram in GRAMS if cluster.owner(gram) is not cluster.nodes[0])
    table, primary = connect(cluster)(name), cluster.owner(name)
    table.create()
    assert table.increment("a") == 1
    (replica,) = cluster.replicas_of(primary)
    replica.catch_up(primary)
    primary.kill()
    wait_until(lambda: cluster.owner(name) is replica, "the replica to take over", timeout=60)
    if not isinstance(table, Table):
        # An event loop sees that a connection has closed only while it runs.
        table.finish(asyncio.sleep(0.1))
    assert table.increment("a") == 2


def test_a_single_connection_client_writes_on_that_connection(connect, server):
    table = connect(server, single_connection_client=True)("t")
    selected = table.client.execute_command("SELECT", 3)
    if not isinstance(table, Table):
        table.finish(selected)
    assert (table.increment("a"), table.increment("a"), table.exists()) == (1, 2, True)
    assert server.client(db=3).execute_command("NGRAM.GET", "t", "a") == 2


def test_a_value_that_cannot_be_sent_spoils_no_connection(connect, place):
    table = connect(place)("t")
    table.create(shards=6)
    with pytest.raises(redis.DataError):
        table.update({**dict.fromkeys(GRAMS, 0), "last": None})
    assert [table.increment(gram, n) for n, gram in enumerate(GRAMS)] == list(range(len(GRAMS)))
