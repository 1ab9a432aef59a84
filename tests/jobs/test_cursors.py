"""Cursors that read one state of a table."""

import random

import pytest

from harness import wait_until
from jobs.helpers import digest, digest_of_results, during_job, gram, load, load_both, old_entries
from module.formats import chunk_length
from module.helpers import as_dict, both_layouts, fill, pages, refused, scan, since, stats, user

SMALL = {gram(number): number for number in range(3000)}
CHANGES = [
    "NGRAM.APPLY t SCALE 2",
    f"NGRAM.DEL t {max(SMALL).decode().replace(' ', '_')}",
    "DEL t",
    "RENAME t u",
    "RENAME other t",
    "NGRAM.REPLACE t other",
    "FLUSHALL",
]


def rest(run, cursor, key="t", count=500):
    """The entries from a cursor on."""
    entries = []
    while cursor != b"0":
        cursor, page = run("NGRAM.SCAN", key, cursor, "COUNT", count)
        entries += page
    return as_dict(entries)


def start(run, key="t"):
    return as_dict(run("NGRAM.SNAPSHOT", key)[0])[b"cursor"]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("command", ["NGRAM.SCAN t 0 COUNT 1 SNAPSHOT", "NGRAM.SCANDUMP t 0 COUNT 1"])
def test_a_cursor_reads_one_state_on_any_connection(server, command, change):
    fill(server, "t", SMALL)
    fill(server, "other", {"z": 1})
    before = stats(server)["ngram_open_cursors"]
    cursor, _ = server(*command.split())
    assert server(*[word.replace("_", " ") for word in change.split()])
    assert server("NGRAM.SCAN", "t", cursor) == server("NGRAM.SCAN", "t", cursor)
    assert rest(server.client().execute_command, cursor) == dict(list(SMALL.items())[1:])
    assert stats(server)["ngram_open_cursors"] == before
    with refused("STALECURSOR"):
        server("NGRAM.SCAN", "t", cursor)


def test_a_plain_scan_takes_no_snapshot(server):
    fill(server, "t", SMALL)
    cursor, _ = server("NGRAM.SCAN", "t", 0)
    fill(server, "t", {"z": 1})
    assert rest(server, cursor)[b"z"] == 1


def test_long_pages_come_from_the_snapshot_too(server):
    load(server, "t", old_entries)
    cursor = start(server)
    server("DEL", "t")
    assert rest(server, cursor, count=50_000) == old_entries()
    wait_until(lambda: stats(server)["ngram_pinned_bytes"] == 0, "the snapshot to go")


def test_a_snapshot_has_all_of_a_running_job(server):
    load_both(server)
    ((cursor, page),) = during_job(server, ("NGRAM.SCANDUMP", "t", 0))
    server("NGRAM.APPLY", "t", "SCALE", 0, "WAIT")
    server("NGRAM.LOADCHUNK", "copy", page)
    while cursor != b"0":
        cursor, page = server("NGRAM.SCANDUMP", "t", cursor)
        server("NGRAM.LOADCHUNK", "copy", page)
    assert digest(server, "copy") == digest_of_results(server)


def test_a_cursor_works_only_with_its_own_key_and_database(server):
    fill(server, "t", SMALL)
    cursor, elsewhere = start(server), server.client(db=1).execute_command
    for run, key in [(server, "u"), (elsewhere, "t")]:
        with refused("STALECURSOR"):
            run("NGRAM.SCANDUMP", key, cursor)
        run("NGRAM.SCANDUMP", key, cursor, "RELEASE")
    assert server("NGRAM.SCAN", "t", cursor, "COUNT", 1)[1] == [gram(0), 0]
    for _ in range(2):
        assert server("NGRAM.SCANDUMP", "t", cursor, "RELEASE") == b"OK"
    with refused("STALECURSOR"):
        server("NGRAM.SCANDUMP", "t", cursor)


def test_several_tables_are_taken_at_one_instant(server):
    fill(server, "t", SMALL)
    server("NGRAM.CREATE", "hashes", "LAYOUT", "HASHES")
    first, missing, hashes, second = server("NGRAM.SNAPSHOT", "t", "missing", "hashes", "t")
    assert (missing, hashes[:-2]) == (None, server("NGRAM.INFO", "hashes"))
    assert first[:-4] == server("NGRAM.INFO", "t")
    server("DEL", "t")
    assert [rest(server, as_dict(fields)[b"cursor"]) for fields in (first, second)] == [SMALL, SMALL]
    with refused("no snapshot holds still"):
        server("NGRAM.SCAN", "hashes", 0, "SNAPSHOT")


def test_a_refusal_leaves_no_snapshot(server):
    fill(server, "t", SMALL)
    server("SET", "text", 1)
    before = stats(server)["ngram_open_cursors"]
    for command in ["NGRAM.SNAPSHOT t text", f"NGRAM.SCAN t 0 SNAPSHOT PREFIX {'x' * 1025}"]:
        with refused("WRONGTYPE|limit"):
            server(*command.split())
    assert stats(server)["ngram_open_cursors"] == before


def test_a_replica_a_reader_and_a_full_server_all_have_snapshots(start_server, start_replica):
    primary = start_server()
    fill(primary, "t", SMALL)
    replica = start_replica(primary)
    reader = user(primary, "reader", "+ngram.snapshot", "+ngram.scan", "%R~t" if since(7, 0) else "~t")
    primary("CONFIG SET", "maxmemory", 1)
    cursors = {run: start(run) for run in (replica, reader)}
    primary("NGRAM.DEL", "t", max(SMALL))
    replica.catch_up(primary)
    assert [rest(run, cursor) for run, cursor in cursors.items()] == [SMALL, SMALL]


def test_a_snapshot_gives_way_before_a_key_is_evicted(start_server):
    server, noise = start_server(maxmemory_policy="allkeys-lru"), random.Random(1)
    server("NGRAM.CREATE", "t", "VALUES", "BYTES")
    grams = [gram(number) for number in range(16_000)]
    batches = [grams[at : at + 100] for at in range(0, len(grams), 100)]
    for batch in batches:
        fill(server, "t", {gram: noise.randbytes(1000) for gram in batch})
    server("CONFIG SET", "maxmemory", server.redis.info("memory")["used_memory"] + 6_000_000)
    cursor = start(server)
    for batch in batches:
        fill(server, "t", {gram: noise.randbytes(1000) for gram in batch})
    assert (server.redis.info("stats")["evicted_keys"], server("NGRAM.LEN", "t")) == (0, len(grams))
    with refused("STALECURSOR"):
        server("NGRAM.SCANDUMP", "t", cursor)


def test_the_snapshot_of_a_deleted_table_does_not_keep_the_server_full(start_server):
    server = start_server()
    load(server, "t", old_entries)
    start(server)
    server("DEL", "t")
    server("CONFIG SET", "maxmemory", 1)
    wait_until(lambda: stats(server)["ngram_open_cursors"] == 0, "the snapshot to go")


def test_the_idlest_cursor_goes_when_there_are_too_many(start_server):
    server = start_server()
    fill(server, "t", SMALL)
    used, idle = start(server), start(server)
    server("NGRAM.SCAN", "t", used)
    for count in [8191] * 4 + [3]:
        server("EVAL", "for _ = 1, ARGV[1] do redis.call('NGRAM.SCANDUMP', 't', 0, 'COUNT', 1) end", 1, "t", count)
    assert stats(server)["ngram_open_cursors"] == 32_768
    server("NGRAM.SCAN", "t", used)
    with refused("STALECURSOR"):
        server("NGRAM.SCAN", "t", idle)


def test_a_snapshot_goes_after_five_idle_minutes(start_server, shimmed):
    server = start_server(loadmodule=shimmed())

    def skip_to(seconds):
        (server.directory / "next").write_text(str(seconds * 1000))
        (server.directory / "next").rename(server.directory / "clock")

    fill(server, "t", SMALL)
    used, idle = start(server), start(server)
    skip_to(200)
    server("NGRAM.SCAN", "t", used)
    skip_to(301)
    wait_until(lambda: stats(server)["ngram_open_cursors"] == 1, "the idle snapshot to go")
    with refused("STALECURSOR"):
        server("NGRAM.SCAN", "t", idle)
    assert rest(server, used) == SMALL


@both_layouts
def test_split_chunks_fit_the_shards_of_another_table(server, layout):
    server("NGRAM.CREATE", "t", "LAYOUT", layout)
    fill(server, "t", SMALL)
    for index in range(20):
        server("NGRAM.CREATE", index, "TOKENS", "WORDS", "SHARD", index, 20)
    parts = [part for page in pages(server, "NGRAM.SCANDUMP", "t", "SPLIT", 20, "WORDS") for part in enumerate(page)]
    assert any(part is None for _, part in parts)
    for index, part in parts:
        if part:
            server("NGRAM.LOADCHUNK", index, part, "SHARD", index, 20)
    assert {gram: value for index in range(20) for gram, value in scan(server, index).items()} == SMALL


def test_count_bounds_a_chunk(server):
    fill(server, "t", SMALL)
    assert list(map(chunk_length, pages(server, "NGRAM.SCANDUMP", "t", "COUNT", 1200))) == [1200, 1200, 600]
