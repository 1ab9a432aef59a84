"""Tables that win back their waste by themselves, and NGRAM.COMPACT."""

import random
import time
from collections import Counter

import pytest

from harness import wait_until
from module.helpers import (
    assert_same_data,
    fill,
    info,
    load,
    now_ms,
    refused,
    run_together,
    scan,
    stats,
    wait_for_length,
)
from module.saved_images import sentences


def grams_of(topic):
    texts = [[b"%s%d" % (topic, number) for number in sentence] for sentence in sentences(2500, 3000)]
    return dict(Counter(b" ".join(text[at : at + n]) for text in texts for n in range(1, 5) for at in range(9 - n)))


KEPT, OTHERS = grams_of(b"word"), grams_of(b"other")


def removal(key, grams):
    return ("NGRAM.DEL", key, *grams)


def wear(server, key="t"):
    """A command that leaves the table with KEPT, and with twice the vocabulary that they need."""
    load(server, key, KEPT | OTHERS)
    settle(server)
    return removal(key, OTHERS)


def settle(server):
    wait_until(lambda: stats(server)["ngram_compacting_tables"] == 0, "compaction to end")


def assert_settles(server, key="t", entries=KEPT, primary=None):
    load(primary or server, "fresh", entries)
    if primary:
        assert_same_data(primary, server)
    settle(server)
    assert info(server, key)["compaction"] is None
    assert info(server, key)["bytes"] <= 1.15 * info(server, "fresh")["bytes"]
    assert scan(server, key) == entries


def assert_stays_due(server, key="t"):
    """Compaction would start within three tenths of a second."""
    before = info(server, key)["bytes"]
    time.sleep(0.6)
    assert (info(server, key)["compaction"], info(server, key)["bytes"]) == (b"due", before)


def test_a_primary_and_its_replica_each_compact_with_no_command(start_server, start_replica):
    primary = start_server()
    replica = start_replica(primary)
    _, worn = run_together(primary, wear(primary), ("NGRAM.INFO", "t"))
    assert worn[worn.index(b"compaction") + 1] == b"due"
    assert_settles(replica, primary=primary)
    assert_settles(primary)
    assert worn[worn.index(b"bytes") + 1] > 1.3 * info(primary, "t")["bytes"]
    for server in (primary, replica):
        figures = stats(server)
        assert figures["ngram_compactions"] > 0
        assert figures["ngram_compaction_usec"] >= figures["ngram_longest_compaction_slice_usec"] > 0


def test_writes_in_random_order_settle(server):
    fill(server, "t", random.Random(1).sample(list(KEPT.items()), len(KEPT)))
    assert_settles(server)


def test_values_that_shrink_settle(server):
    fill(server, "t", {gram: count << 40 for gram, count in KEPT.items()})
    fill(server, "t", KEPT)
    assert_settles(server)


def test_what_a_job_leaves_settles(server):
    load(server, "t", KEPT | dict.fromkeys(OTHERS, 0))
    server("NGRAM.APPLY", "t", "MIN", 1)
    wait_for_length(server, "t", len(KEPT))
    assert_settles(server)


def test_what_expiry_leaves_settles(server):
    load(server, "t", KEPT | OTHERS)
    deadline = now_ms() + 500
    run_together(server, *(("NGRAM.PEXPIREAT", "t", gram, deadline) for gram in OTHERS))
    wait_for_length(server, "t", len(KEPT))
    assert_settles(server)


@pytest.mark.parametrize(
    "moves",
    [
        [("RENAME", "old", "t")],
        [("RENAME", "old", "t"), ("MOVE", "t", 1), ("SWAPDB", 0, 1)],
        [("COPY", "old", "t"), ("DEL", "old")],
    ],
    ids=["rename", "move", "copy"],
)
def test_compaction_follows_the_table(start_server, moves):
    server = start_server()
    run_together(server, wear(server, "old"), *moves)
    assert_settles(server)


def test_a_restart_forgets_no_waste(start_server):
    server = start_server()
    run_together(server, wear(server), ("SAVE",))
    server.restart(kill=True)
    assert_settles(server)


def test_a_deleted_table_leaves_the_queue(server):
    run_together(server, wear(server), ("DEL", "t"))
    settle(server)
    assert stats(server)["ngram_bytes"] == 0


def test_compaction_waits_for_a_snapshot(server):
    _, (cursor, _) = run_together(server, wear(server), ("NGRAM.SCANDUMP", "t", 0))
    assert_stays_due(server)
    while cursor != b"0":
        cursor, _ = server("NGRAM.SCANDUMP", "t", cursor)
    assert_settles(server)


def test_compaction_waits_for_a_fork(start_server):
    server = start_server(rdb_key_save_delay=60_000_000)
    run_together(server, wear(server), ("BGSAVE",))
    assert_stays_due(server)
    # That also ends the fork.
    server("CONFIG", "SET", "rdb-key-save-delay", 0)
    server("FLUSHALL")
    server(*wear(server))
    assert_settles(server)


def test_a_full_server_compacts_too(start_server):
    server = start_server()
    command = wear(server)
    before = info(server, "t")["bytes"]
    run_together(server, ("CONFIG", "SET", "maxmemory", 1), command, ("NGRAM.COMPACT", "t"))
    wait_until(lambda: info(server, "t")["bytes"] < 0.8 * before, "the buckets to shrink")
    server("CONFIG", "SET", "maxmemory", 0)
    assert_settles(server)


def test_compact_runs_on_replicas_and_tells_no_client(start_server, start_replica):
    primary = start_server()
    replica = start_replica(primary)
    load(primary, "t", KEPT)
    assert_same_data(primary, replica)
    for server in (primary, replica):
        settle(server)
    before = [stats(server)["ngram_compactions"] for server in (primary, replica)]
    with primary.redis.pipeline() as watcher:
        watcher.watch("t")
        reply, fields = run_together(primary, ("NGRAM.COMPACT", "t"), ("NGRAM.INFO", "t"))
        assert (reply, fields[fields.index(b"compaction") + 1]) == (b"OK", b"running")
        assert_same_data(primary, replica)
        for server, compactions in zip((primary, replica), before, strict=True):
            settle(server)
            assert stats(server)["ngram_compactions"] > compactions
        watcher.multi()
        assert watcher.execute_command("NGRAM.LEN", "t").execute() == [len(KEPT)]


def test_writes_during_compactions_are_all_kept(server):
    rng, expected, grams = random.Random(2), Counter(KEPT), [*KEPT, *OTHERS]
    load(server, "t", KEPT)
    target = stats(server)["ngram_compactions"] + 3
    while stats(server)["ngram_compactions"] < target:
        if info(server, "t")["compaction"] != b"running":
            server("NGRAM.COMPACT", "t")
        added, removed = rng.sample(grams, 50), rng.sample(grams, 50)
        server("NGRAM.MINCRBY", "t", *(word for gram in added for word in (gram, 1)))
        server(*removal("t", removed))
        expected.update(added)
        for gram in removed:
            del expected[gram]
    assert scan(server, "t") == expected


def test_compact_needs_a_packed_table(server):
    assert server("NGRAM.COMPACT", "missing") == b"OK"
    assert not server("EXISTS", "missing")
    server("NGRAM.CREATE", "hashes", "LAYOUT", "HASHES")
    server("NGRAM.CREATE", "sharded", "SHARDS", 2)
    for key, message in [("hashes", "LAYOUT PACKED"), ("sharded", "SHARDED")]:
        with refused(message):
            server("NGRAM.COMPACT", key)
