"""Calls go on while a table's primary changes, and while the client's pool is busy."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import redis.asyncio
from redis.crc import key_slot

from harness import wait_until
from harness.server import HOST
from ngram_redis import AsyncTable, Table

ENTRIES = {f"g{n:05}": n for n in range(24_000)}


@pytest.mark.parametrize("kind", ["server", "cluster"])
def test_a_read_is_repeated_when_its_primary_steps_down(connect, kind, start_server, start_cluster, shimmed):
    if kind == "cluster":
        place = start_cluster(replicas=1, loadmodule=shimmed())
        primary = place.owner("t")
        (replica,) = place.replicas_of(primary)
    else:
        place = primary = start_server(loadmodule=shimmed())
        replica = start_server(loadmodule=shimmed())
        replica.follow(primary)
    table = connect(place, retry=None)("t")
    table.set_many(ENTRIES)
    replica.catch_up(primary)
    expected = table.top(100_000)
    assert len(expected) == len(ENTRIES)

    def running_reads():
        return primary.redis.info("ngram")["ngram_running_reads"]

    wait_until(lambda: running_reads() == 0, "the workers to finish")
    # The shim holds a worker in the middle of its read for as long as this file exists.
    hold = primary.directory / "hold"
    hold.touch()
    with ThreadPoolExecutor(1) as pool:
        try:
            read = pool.submit(table.top, 100_000)
            wait_until(running_reads, "a worker to take the read")
            replica("CLUSTER", "FAILOVER", "TAKEOVER") if kind == "cluster" else primary("FAILOVER")
            wait_until(lambda: primary("ROLE")[0] == b"slave", "the primary to step down")
        finally:
            hold.unlink()
        assert read.result() == expected


@pytest.mark.parametrize("by", ["a table", "other commands"])
def test_a_redirect_spoils_no_other_tasks_increment(start_cluster, by):
    cluster = start_cluster()
    paused = cluster.owner("t")
    moving = next(name for name in "abcdefgh" if cluster.owner(name) is not paused)
    target = next(node for node in cluster.nodes if node not in (paused, cluster.owner(moving)))

    async def main():
        async with redis.asyncio.RedisCluster(HOST, paused.port, socket_timeout=60) as client:
            table, other = AsyncTable(client, "t"), AsyncTable(client, moving)
            for each in (table, other):
                await each.create()
                assert await each.increment("a") == 1
            cluster.move_slot(key_slot(moving.encode()), target)
            cluster.settle()
            paused("CLIENT", "PAUSE", 60_000, "WRITE")
            increments = asyncio.gather(*(table.increment("a") for _ in range(5)))
            await asyncio.to_thread(wait_until, lambda: paused.redis.info("clients")["blocked_clients"] == 5)
            if by == "a table":
                assert await other.increment("a") == 2
            else:
                # Every few redirects, redis-py starts afresh.
                client.reinitialize_counter = client.reinitialize_steps - 1
                assert await client.ttl(moving) == -1
            paused("CLIENT", "UNPAUSE")
            assert sorted(await increments) == [2, 3, 4, 5, 6]

    asyncio.run(main())


def test_an_increment_follows_sentinel_to_the_new_primary(connect, style, start_server, start_replica, tmp_path):
    primary = start_server()
    replica = start_replica(primary)
    (tmp_path / "sentinel.conf").write_text(f"sentinel monitor main {HOST} {primary.port} 1\n")
    sentinel = start_server(started=False, module=None, config_file=tmp_path / "sentinel.conf")
    sentinel.config = {"bind": HOST, "port": sentinel.port, "sentinel": []}
    sentinel._is_ready = sentinel.redis.ping
    sentinel.start()
    table = connect((redis if style == "sync" else redis.asyncio).Sentinel([(HOST, sentinel.port)]))("t")
    table.create()
    assert table.increment("a") == 1
    replica.catch_up(primary)

    wait_until(lambda: sentinel("SENTINEL", "FAILOVER", "main"), "a failover", ignoring=redis.ResponseError)
    wait_until(lambda: replica("ROLE")[0] == b"master", "the promotion")
    # Sentinel would do this some seconds later.
    primary("REPLICAOF", HOST, replica.port)
    wait_until(lambda: int(sentinel("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")[1]) == replica.port)
    assert table.increment("a") == 2
    assert "errorstat_READONLY" in primary.redis.info("errorstats")
    assert replica("NGRAM.GET", "t", "a") == 2


def test_a_write_to_a_replica_is_plainly_refused(connect, start_server, start_replica):
    with pytest.raises(redis.ReadOnlyError):
        connect(start_replica(start_server()))("t").increment("a")


@pytest.mark.once
@pytest.mark.parametrize("calls", [60, 120])
def test_many_calls_share_the_default_pool(server, style, calls):
    table = Table(server.redis, "t")
    table.create(tokens="chars")
    table.count(["abcdefghij"], 1)
    texts = ["a" * 1000] * 70

    async def in_tasks():
        async with redis.asyncio.Redis(host=HOST, port=server.port) as client:
            return await asyncio.gather(*(AsyncTable(client, "t").score_many(texts) for _ in range(calls)))

    def in_threads():
        def score(_):
            ready.wait()
            return Table(client, "t").score_many(texts)

        ready = threading.Barrier(calls)
        with redis.Redis(HOST, server.port) as client, ThreadPoolExecutor(calls) as pool:
            return list(pool.map(score, range(calls)))

    before = server.redis.info("stats")["total_connections_received"]
    scores = in_threads() if style == "sync" else asyncio.run(in_tasks())
    assert scores == [pytest.approx([-1000] * 70)] * calls
    assert server.redis.info("stats")["total_connections_received"] - before <= calls + 1
