"""Random writes with TTLs on a primary and a replica, through crashes, AOF rewrites, pauses and failovers.

The seed fixes the writes and the order of the faults. NGRAM_FAULT_SEEDS=1,2,3 runs others.
"""

import os
import random
import time

import pytest
import redis

from faults.workload import GRAMS, LONGEST_FLEETING_MS, create_tables, random_write, read_back
from harness import wait_until

SEEDS = [int(seed) for seed in os.environ.get("NGRAM_FAULT_SEEDS", "1,2").split(",")]
BURST = 150


class Pair:
    def __init__(self, primary, replica, seed):
        self.primary, self.replica = primary, replica
        self.seed, self.bursts = seed, 0
        self.model = {}

    def write(self, fault=None):
        """Sends a burst of writes, and calls `fault` while some are unanswered.

        Returns the states that may result: after the last acknowledged write, or after any later one.
        """
        self.bursts += 1
        rng = random.Random(f"{self.seed}/{self.bursts}")
        commands, states = [], [self.model]
        for _ in range(BURST):
            states.append(dict(states[-1]))
            commands.append(random_write(rng, states[-1]))
        fault_at = rng.randrange(BURST // 2, BURST - 20)

        # A connection of our own, which outlives the server so that its last replies can still be read.
        connection = redis.Connection(host="127.0.0.1", port=self.primary.port, socket_timeout=60, protocol=2)
        acknowledged = 0
        try:
            for index, command in enumerate(commands):
                connection.send_command(*command)
                if index < fault_at - 20:
                    connection.read_response()
                    acknowledged += 1
                elif index == fault_at and fault:
                    fault()
        except redis.ConnectionError:
            assert fault
            return states[acknowledged:]
        try:
            while acknowledged < BURST:
                connection.read_response()
                acknowledged += 1
        except (redis.ConnectionError, redis.ReadOnlyError):
            assert fault
        finally:
            connection.disconnect()
        self.model = states[-1]
        return states[acknowledged:]

    def check(self, possible):
        """No acknowledged write is lost, and once the short TTLs have run out the digests agree."""
        held = read_back(self.primary)
        if held not in possible:
            assert held == possible[0]
        self.model = held
        self.replica.catch_up(self.primary)
        assert read_back(self.replica) == held
        time.sleep(LONGEST_FLEETING_MS / 1000)
        wait_until(lambda: self.primary.digest() == self.replica.digest(), "the digests to agree", timeout=10)

    def revive(self, server):
        server.start(replicaof=None if server is self.primary else ["127.0.0.1", self.primary.port])

    def nothing(self):
        return self.write()

    def kill_the_primary(self):
        possible = self.write(self.primary.kill)
        self.revive(self.primary)
        return possible

    def kill_the_replica(self):
        self.write(self.replica.kill)
        self.revive(self.replica)
        return self.write()

    def rewrite_the_aof(self):
        return self.write(self.primary.rewrite_aof)

    def kill_during_a_rewrite(self):
        def fault():
            self.primary("CONFIG SET", "rdb-key-save-delay", 20_000)
            self.primary("BGREWRITEAOF")
            self.primary.kill()

        possible = self.write(fault)
        self.revive(self.primary)
        return possible

    def replay_the_aof(self):
        """The same bytes come back, fleeting grams included, although every short deadline has passed by then."""
        self.check(self.write())
        wait_until(self._nothing_is_due, "expired entries to be removed")
        before = self.primary.digest()
        self.primary.kill()
        self.revive(self.primary)
        wait_until(lambda: self.primary.digest() == before, "the digest from before the crash", timeout=10)
        return [self.model]

    def _nothing_is_due(self):
        before = self.primary.digest()
        time.sleep(0.3)
        return self.primary.digest() == before

    def pause_writes(self):
        """Entries fall due during the pause, when neither a timer nor a read may replicate their removal."""

        def fault():
            self.primary("CLIENT PAUSE", 60_000, "WRITE")
            for _ in range(3):
                time.sleep(0.08)
                self.primary("NGRAM.SCAN", "counts", 0, "COUNT", 1000)
                self.primary("NGRAM.NEXT", "counts", "w1")
            self.primary("CLIENT UNPAUSE")

        return self.write(fault)

    def fail_over(self):
        def fault():
            self.primary("FAILOVER", "TO", "127.0.0.1", self.replica.port)
            wait_until(lambda: self.primary.redis.info("replication")["master_failover_state"] == "no-failover")

        possible = self.write(fault)
        self.primary, self.replica = self.replica, self.primary
        assert self.primary("ROLE")[0] == b"master"
        return possible

    def promote_after_a_crash(self):
        """Replication is asynchronous, so this loses nothing only of what the replica had confirmed."""
        possible = self.write()
        self.replica.catch_up(self.primary)
        self.primary.kill()
        self.primary, self.replica = self.replica, self.primary
        self.primary("REPLICAOF", "NO", "ONE")
        self.revive(self.replica)
        return possible


FAULTS = [
    Pair.nothing,
    Pair.kill_the_primary,
    Pair.kill_the_primary,
    Pair.kill_the_replica,
    Pair.rewrite_the_aof,
    Pair.kill_during_a_rewrite,
    Pair.replay_the_aof,
    Pair.pause_writes,
    Pair.fail_over,
    Pair.promote_after_a_crash,
]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_acknowledged_write_is_lost(start_server, start_replica, seed):
    settings = {"appendonly": "yes", "appendfsync": "always", "aof_use_rdb_preamble": "yes" if seed % 2 else "no"}
    primary = start_server(**settings)
    create_tables(primary)
    pair = Pair(primary, start_replica(primary, **settings), seed)
    for fault in random.Random(seed).sample(FAULTS, len(FAULTS)):
        print(fault.__name__)
        for server in (pair.primary, pair.replica):
            # A replica rewrites its AOF after a full sync, and is not durable until that ends.
            server.wait_for_aof_rewrite()
        pair.check(fault(pair))

    # The comparison can fail: one count changed on the replica alone makes the digests differ, until it is put back.
    pair.primary("CLIENT PAUSE", 60_000, "WRITE")
    pair.replica.catch_up(pair.primary)
    pair.replica("CONFIG SET", "replica-read-only", "no")
    for table in ("counts", "ids", "buckets"):
        gram = next(gram for gram in GRAMS if (table, gram) in pair.model)
        pair.replica("NGRAM.INCRBY", table, gram, 1)
        assert pair.primary.digest() != pair.replica.digest()
        pair.replica("NGRAM.INCRBY", table, gram, -1)
        assert pair.primary.digest() == pair.replica.digest()
