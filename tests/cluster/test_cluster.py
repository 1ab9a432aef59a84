"""A sharded table on three primaries with replicas: balance, resharding under load, and failover."""

import contextlib
import itertools
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import redis
from redis.crc import key_slot

from harness import flavour, wait_until
from harness.cluster import node_id
from harness.published import chinese_paragraphs
from ngram_redis import Table

HOUR = 3600
LOADED = {f"w{n % 499} x{n}": n for n in range(20_000)}


@pytest.fixture
def replicated(start_cluster):
    return start_cluster(replicas=1, cluster_node_timeout=2000, cluster_replica_validity_factor=0)


@pytest.fixture
def table(replicated):
    with replicated.client() as client:
        table = Table(client, "t")
        table.create(shards=12, tokens="words")
        table.set_many(LOADED)
        yield table


class Writer:
    """Keeps writing new entries, a third with no TTL and some that expire at once, and notes each acknowledgement."""

    def __init__(self, cluster, tolerated):
        self.table, self.tolerated = Table(cluster.client(), "t"), tolerated
        self.acknowledged = []
        self.stopping = Event()

    def run(self):
        for n in itertools.count():
            if self.stopping.wait(0.001):
                return
            with contextlib.suppress(*self.tolerated):
                gram, hours = f"n{n} y", n % 3
                self.table.set(gram, n, ttl=hours * HOUR or None)
                self.acknowledged.append((gram, n, hours))
                self.table.set(f"n{n} fleeting", n, ttl=0.02)
                assert self.table.get_many(["w1 x1", "w2 x2", "w3 x3", gram])[:3] == [1, 2, 3]

    def make_progress(self, writes=60):
        goal = len(self.acknowledged) + writes
        wait_until(lambda: self.job.done() or len(self.acknowledged) >= goal, "more writes", timeout=60)
        assert not self.job.done(), self.job.result()


@contextlib.contextmanager
def under_load(cluster, tolerated=()):
    writer = Writer(cluster, tolerated)
    with ThreadPoolExecutor() as pool, writer.table.client:
        writer.job = pool.submit(writer.run)
        try:
            writer.make_progress()
            yield writer
            writer.make_progress()
        finally:
            writer.stopping.set()
        writer.job.result()


def assert_nothing_lost(cluster, written):
    cluster.settle()
    with cluster.client() as client:
        table = Table(client, "t")
        assert table.get_many(LOADED) == list(LOADED.values())
        assert [(gram, table.get(gram), round((table.ttl(gram) or 0) / HOUR)) for gram, _, _ in written] == written

        # Active expiry must have found each shard in its new home, since the tally counts what is merely hidden.
        time.sleep(0.02)
        live = sum(1 for _ in table.scan())
        wait_until(lambda: len(table) == live, "expired entries to be removed")
    for primary in cluster.primaries:
        for replica in cluster.replicas_of(primary):
            replica.catch_up(primary)
            assert replica.digest() == primary.digest()


def slots_held_by(cluster, table, node):
    """The slots of that node's shards, and of the descriptor if it is there."""
    return sorted({key_slot(key) for key in [b"t", *table.info()["shard-keys"]] if cluster.owner(key) is node})


def test_classic_reshard_under_load(replicated, table):
    source = replicated.owner("t")
    target = next(node for node in replicated.primaries if node is not source)
    with under_load(replicated) as writer:
        for slot in slots_held_by(replicated, table, source):
            replicated.begin_move(slot, target)
            writer.make_progress(20)
            replicated.move_keys(slot, source, target)
            # Until the move ends, every command for this shard is answered with ASK.
            writer.make_progress(40)
            replicated.end_move(slot, source, target)
    assert source("DBSIZE") == 0
    assert_nothing_lost(replicated, writer.acknowledged)


@pytest.mark.skipif(not flavour().has_atomic_migration, reason="this server has no atomic slot migration")
def test_atomic_reshard_under_load(replicated, table):
    source = replicated.owner("t")
    target = next(node for node in replicated.primaries if node is not source)
    slots = slots_held_by(replicated, table, source)
    # A slow snapshot, so that writes and expiries have to follow it as a stream.
    source("CONFIG SET", "rdb-key-save-delay", 100_000)
    with under_load(replicated) as writer:
        if flavour().is_valkey:
            source("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slots[0], slots[-1], "NODE", node_id(target))
        else:
            target("CLUSTER", "MIGRATION", "IMPORT", slots[0], slots[-1])
        wait_until(lambda: replicated.owner(slots[0]) is target, "the migration")
    wait_until(lambda: source("DBSIZE") == 0, "the source to let go of its shards")
    assert_nothing_lost(replicated, writer.acknowledged)


def test_manual_failover_under_load(replicated, table):
    (replica,) = replicated.replicas_of(replicated.owner("t"))
    with under_load(replicated) as writer:
        replica("CLUSTER", "FAILOVER")
        wait_until(lambda: replicated.owner("t") is replica, "the failover")
    assert_nothing_lost(replicated, writer.acknowledged)


def test_a_primary_crashes_under_load(replicated, table):
    primary = replicated.owner("t")
    (replica,) = replicated.replicas_of(primary)
    outage = (redis.ConnectionError, redis.exceptions.ClusterError, redis.exceptions.RedisClusterException)
    with under_load(replicated, outage) as writer:
        confirmed = list(writer.acknowledged)
        replica.catch_up(primary)
        primary.kill()
        # The next to be noted may be a write that the old primary acknowledged and never passed on.
        safe_again = len(writer.acknowledged) + 1
        wait_until(lambda: replicated.owner("t") is replica, "the replica to take over", timeout=60)
        writer.make_progress()
        primary.start()
    wait_until(lambda: replicated.replicas_of(replica) == [primary], "the old primary to follow the new")
    assert_nothing_lost(replicated, confirmed + writer.acknowledged[safe_again:])


def test_real_chinese_counts_spread_evenly(replicated, tmp_path):
    lines = ["".join(words) for words in chinese_paragraphs()[:2500]]
    counts = Counter(line[at : at + n] for line in lines for n in range(1, 6) for at in range(len(line) - n + 1))
    (tmp_path / "zh.counts").write_text("".join(f"{gram} {count}\n" for gram, count in counts.items()), "utf-8")
    replicated.tool("load", "zh", tmp_path / "zh.counts", "--tokens", "chars", "--shards", 48)

    with replicated.client() as client:
        table = Table(client, "zh")
        assert (len(table), table.total()) == (len(counts), counts.total())
        sample = list(counts)[::50]
        assert table.get_many(sample) == [counts[gram] for gram in sample]
        entries, memory = Counter(), Counter()
        for key in table.info()["shard-keys"]:
            node = replicated.owner(key)
            entries[node.port] += node("NGRAM.LEN", key)
            memory[node.port] += node("MEMORY USAGE", key)
    for load in (entries, memory):
        assert len(load) == 3
        assert max(load.values()) <= 1.25 * load.total() / 3


def test_a_client_unaware_of_the_shards_gets_an_error(cluster):
    with cluster.client() as client:
        table = Table(client, "t")
        table.create(shards=2)
        with pytest.raises(redis.ResponseError, match=r"^SHARDED "):
            client.execute_command("NGRAM.GET", "t", "北京")
        table["北京"] = 1
        (other,) = (key for key in table.info()["shard-keys"] if client.execute_command("NGRAM.LEN", key) == 0)
        with pytest.raises(redis.ResponseError, match=r"^WRONGSHARD "):
            client.execute_command("NGRAM.GET", other, "北京")
