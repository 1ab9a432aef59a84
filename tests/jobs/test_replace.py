"""Staged tables, and NGRAM.REPLACE."""

import pytest

from harness import wait_until
from jobs.helpers import apply, digest, during_job, job, load_both
from module.formats import chunk
from module.helpers import as_dict, assert_same_data, both_layouts, fill, info, refused, scan, stats

OLD, NEW = {b"a": 1}, {b"b": 2, b"c": 3}


def stage(server, *options, key="s", entries=NEW):
    server("NGRAM.CREATE", key, *options, "STAGED", 600)
    fill(server, key, entries)


def stamp(server, key):
    fields = as_dict(server("NGRAM.SNAPSHOT", key)[0])
    server("NGRAM.SCANDUMP", key, fields[b"cursor"], "RELEASE")
    return fields[b"stamp"]


@both_layouts
@pytest.mark.parametrize("old", [None, "packed", "hashes"])
def test_the_key_keeps_its_ttl_and_its_job_ids(start_server, start_replica, layout, old):
    primary = start_server()
    replica = start_replica(primary)
    if old:
        primary("NGRAM.CREATE", "t", "LAYOUT", old)
        stage(primary, entries=OLD)
        apply(primary, "t", "ADD", "s", "JOB", "earlier")
        primary("EXPIRE", "t", 10_000)
    stage(primary, "LAYOUT", layout)
    assert [primary("NGRAM.REPLACE", "t", "s", "JOB", "swap") for _ in range(2)] == [1, 0]
    assert_same_data(primary, replica)
    for server in [primary, replica]:
        assert (scan(server, "t"), info(server, "t")["staged"]) == (NEW, 0)
        assert server("TTL", "t") > 600 if old else server("TTL", "t") == -1
        assert info(server, "t")["last-job"] == b"swap"
        assert server("EXISTS", "s") == (old == "hashes")
    assert bool(job(primary, "t", "STATUS", "earlier")) == bool(old)


def test_a_table_that_was_replaced_cannot_be_swapped_back_by_a_repeat(server):
    server("NGRAM.CREATE", "t", "LAYOUT", "HASHES")
    fill(server, "t", OLD)
    stage(server)
    server("NGRAM.REPLACE", "t", "s")
    with refused("NOSTAGED"):
        server("NGRAM.REPLACE", "t", "s")
    assert (scan(server, "t"), scan(server, "s")) == (NEW, OLD)
    server("NGRAM.DROP", "s")
    assert server("KEYS", "*") == [b"t"]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("t s NX", "EXISTS"),
        ("t s ENTRIES 3", "NOSTAGED"),
        ("t missing", "NOSTAGED"),
        ("t t", "another key"),
        ("t s UNCHANGED 0123456789abcdef", "CHANGED"),
        ("missing s UNCHANGED 0123456789abcdef", "CHANGED"),
        ("text s", "WRONGTYPE"),
        ("t text", "WRONGTYPE"),
    ],
)
def test_a_refusal_changes_nothing(server, words, reason):
    fill(server, "t", OLD)
    server("SET", "text", 1)
    stage(server)
    before = server.digest()
    with refused(reason):
        server("NGRAM.REPLACE", *words.split())
    assert server.digest() == before


@pytest.mark.parametrize("write", ["NGRAM.INCRBY t a 1", "NGRAM.DEL t a", "NGRAM.APPLY t SCALE 2", "COPY u t REPLACE"])
def test_a_stamp_lasts_until_the_next_write(server, write):
    fill(server, "t", OLD)
    fill(server, "u", OLD)
    stage(server)
    seen = stamp(server, "t")
    server(*write.split())
    with refused("CHANGED"):
        server("NGRAM.REPLACE", "t", "s", "UNCHANGED", seen)
    seen = stamp(server, "t")
    assert server("NGRAM.DEL", "t", "absent") == 0
    assert server("NGRAM.REPLACE", "t", "s", "UNCHANGED", seen, "ENTRIES", 2) == 1


def test_a_held_table_refuses_writes_until_it_is_let_go(server):
    fill(server, "t", OLD)
    seen = stamp(server, "t")
    with refused("at most 10000"):
        server("NGRAM.JOB", "t", "HOLD", seen, 10_001)
    server("NGRAM.JOB", "t", "HOLD", seen, 10_000)
    for write in ["NGRAM.INCRBY t a 1", "NGRAM.APPLY t SCALE 2"]:
        with refused("being replaced"):
            server(*write.split())
    assert scan(server, "t") == OLD
    server("NGRAM.JOB", "t", "HOLD", seen, 0)
    assert server("NGRAM.INCRBY", "t", "a", 1) == 2
    with refused("CHANGED"):
        server("NGRAM.JOB", "t", "HOLD", seen, 1)


def test_a_job_goes_with_the_table_that_is_replaced(server):
    load_both(server)
    stage(server, key="next")
    assert during_job(server, ("NGRAM.REPLACE", "t", "next")) == [1]
    assert apply(server, "t", "SCALE", 0.5, "JOB", "nightly")["repeated"] == 1
    assert (scan(server, "t"), stats(server)["ngram_running_jobs"]) == (NEW, 0)


@pytest.mark.parametrize("use", ["NGRAM.REPLACE t s ENTRIES 2", "NGRAM.APPLY t ADD s ENTRIES 2", "NGRAM.JOB s KEEP 2"])
def test_entries_expire_only_once_their_table_is_no_longer_staged(server, use):
    stage(server, entries={})
    server("NGRAM.LOADCHUNK", "s", chunk(NEW, deadlines={b"b": 1}))
    # Active expiry has passed the staged table by the time that it gets to this one.
    server("NGRAM.MSET", "other", "a", 1, "b", 1)
    server("NGRAM.PEXPIREAT", "other", "a", server("TIME")[0] * 1000 + 1100)
    wait_until(lambda: server("NGRAM.LEN", "other") == 1, "expiry")
    server(*use.split())
    key = use.split()[1]
    wait_until(lambda: server("NGRAM.LEN", key) == 1, "expiry")
    assert (scan(server, key), server("TTL", key)) == ({b"c": 3}, -1)


def test_a_late_renewal_gives_no_ttl_to_a_table_that_is_kept(start_server, start_replica):
    primary = start_server()
    replica = start_replica(primary)
    stage(primary)
    assert primary("NGRAM.JOB", "s", "RENEW", 5000) == 1
    replica.catch_up(primary)
    assert (replica("TTL", "s") > 600, info(replica, "s")["staged"]) == (True, 1)
    with refused("NOSTAGED"):
        primary("NGRAM.JOB", "s", "KEEP", 1)
    before = digest(primary, "s")
    for _ in range(2):
        primary("NGRAM.JOB", "s", "KEEP", 2)
    assert primary("NGRAM.JOB", "s", "RENEW", 5000) == 0
    replica.catch_up(primary)
    for server in [primary, replica]:
        assert (server("TTL", "s"), info(server, "s")["staged"], scan(server, "s")) == (-1, 0, NEW)
    assert digest(primary, "s") == digest(replica, "s") != before


@pytest.mark.parametrize("event", ["DEL s", "UNLINK s", "SET s text", "NGRAM.DROP s", "RENAME s moved"])
def test_a_staged_tables_buckets_go_with_it(start_server, start_replica, event):
    primary = start_server()
    replica = start_replica(primary)
    stage(primary, "LAYOUT", "HASHES")
    primary(*event.split())
    wait_until(lambda: stats(primary)["ngram_reclaiming_tables"] == 0, "the removal")
    assert_same_data(primary, replica)
    if "moved" in event:
        assert scan(primary, "moved") == NEW
    else:
        assert primary("KEYS", "*") == [b"s"] * ("SET" in event)


@pytest.mark.parametrize(
    ("terms", "settings"),
    [
        ("TERM TOKENS WORDS MODEL 2 TERM TOKENS WORDS MODEL 2", "VALUES INT TOKENS WORDS MODEL 2"),
        ("WEIGHTED TERM TOKENS WORDS MODEL 2", "VALUES INT TOKENS WORDS ORDER 2 MARKERS"),
        ("TERM VALUES FLOAT TERM TOKENS CHARS ORDER 2 LOWERCASE", "VALUES FLOAT TOKENS CHARS LOWERCASE"),
    ],
)
def test_a_sum_has_the_settings_on_which_its_terms_agree_unless_it_exists(server, terms, settings):
    def of_sum():
        return b" ".join(as_dict(server("NGRAM.JOB", "t", "SUM", *terms.split()))[b"settings"]).decode()

    assert of_sum() == settings
    server("NGRAM.CREATE", "t", "VALUES", "FLOAT")
    assert of_sum() == "VALUES FLOAT"
    for wrong in "", "WEIGHTED", "VALUES INT", "TERM WEIGHTED", "TERM MODEL 2":
        with refused("syntax error|needs TOKENS"):
            server("NGRAM.JOB", "t", "SUM", *wrong.split())
