"""A descriptor holds its shards' keys, and the job that is on its way to them."""

import pytest

from jobs.helpers import apply, job, restart
from module.helpers import MAX_INT, as_dict, assert_same_data, fill, info, refused, scan


def create(server, key="t", *options, shards=2):
    server("NGRAM.CREATE", key, "SHARDS", shards, *options)
    keys = info(server, key)["shard-keys"]
    for index, shard in enumerate(keys):
        server("NGRAM.CREATE", shard, "SHARD", index, shards)
    return keys


def unheld(server, origin="t"):
    keys = as_dict(server("NGRAM.SHARDKEYS", origin))
    return set(keys[b"stored"]) - set(keys[b"held"])


@pytest.fixture(params=["rdb", "aof", "aof rewritten"])
def way(request):
    return request.param


@pytest.fixture
def durable(start_server, way):
    return start_server(appendonly="no" if way == "rdb" else "yes", aof_use_rdb_preamble="no")


@pytest.mark.parametrize("generation", [[], ["GENERATION", "g7"]])
def test_the_keys_last_through_a_rename(durable, way, start_replica, generation):
    replica = start_replica(durable)
    keys = create(durable, "next", *generation)
    assert keys[1].startswith(b"next:1:g7{" if generation else b"next:1{")
    before = info(durable, "next")
    durable("RENAME", "next", "{t}")
    replica.catch_up(durable)
    restart(durable, way)
    for server in [durable, replica]:
        assert info(server, "{t}") == before
        assert unheld(server, "next") == set()
    durable("DEL", "{t}")
    assert unheld(durable, "next") == set(keys)


def test_a_signature_shows_a_replaced_table(server):
    old = create(server, "t", "GENERATION", "a")
    signature = info(server, "t")["signature"]
    new = create(server, "s", "ORIGIN", "t", "GENERATION", "b", "STAGED", 60)
    assert (server("NGRAM.INFO", "t", "IS", signature), unheld(server)) == (b"OK", set())
    server("NGRAM.REPLACE", "t", "s")
    with refused("REPLACED"):
        server("NGRAM.INFO", "t", "IS", signature)
    assert (info(server, "t")["shard-keys"], info(server, "s")["shard-keys"]) == (new, old)
    assert unheld(server) == set(old)
    assert server("NGRAM.INFO", "missing", "IS", info(server, "missing")["signature"]) == b"OK"


def test_a_sweep_finds_only_shards_of_its_own_name_that_will_not_go(server):
    lost, _ = create(server, "t"), create(server, "t:0")
    create(server, "tt")
    server("DEL", "t", "tt")
    server("COPY", lost[0], lost[0] + b".backup")
    server("EXPIRE", lost[1], 600)
    assert unheld(server) == {lost[0]}
    server("RENAME", lost[0], "elsewhere")
    assert unheld(server) == set()
    server("NGRAM.CREATE", "filled", "SHARD", 0, 2)
    server("RENAME", "filled", lost[0])
    assert unheld(server) == {lost[0]}


def test_two_descriptors_in_one_database_never_hold_the_same_shards_by_copy(server):
    keys = create(server, "t", "GENERATION", "a")
    with refused("failed to copy"):
        server("COPY", "t", "u")
    assert server("COPY", "t", "t", "DB", 1)
    assert info(server.client(db=1).execute_command, "t")["shard-keys"] == keys


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("GENERATION a", "need SHARDS"),
        ("SHARDS 2 GENERATION A", "lower-case"),
        (f"SHARDS 2 GENERATION {'a' * 33}", "at most 32"),
        ("SHARDS 2 ORIGIN {t}", "cannot hold"),
        ("STAGED 0", "at least 1"),
        (f"STAGED {MAX_INT}", "invalid expire time"),
    ],
)
def test_bad_options(server, options, reason):
    with refused(reason):
        server("NGRAM.CREATE", "t", *options.split())


def test_a_recorded_job_can_be_finished_after_a_restart_at_any_step(durable, way):
    (shard,) = create(durable, shards=1)
    staged = shard + b":add"
    fill(durable, shard, {"a": 10})
    durable("NGRAM.CREATE", staged, "SHARD", 0, 1, "STAGED", 60)
    fill(durable, staged, {"a": 1})
    formula = ["SCALE", 0.5, "MIN", 2, "LATEST"]
    begin = ["NGRAM.JOB", "t", "BEGIN", "j", info(durable, "t")["signature"], "SUFFIX", ":add", *formula]
    on_shard = ["NGRAM.APPLY", shard, *formula, "ADD", staged, "JOB", "j"]
    steps = [
        (begin, "checking", 10),
        ([*on_shard, "PREPARE"], "checking", 10),
        (["NGRAM.JOB", "t", "COMMIT", "j"], "committed", 10),
        ([*on_shard, "COMMITTED"], "committed", 6),
        (["NGRAM.JOB", "t", "FINISH", "j", 0, 0], "done", 6),
    ]
    for taken, (_, state, value) in enumerate(steps, 1):
        for command, _, _ in steps[:taken]:
            durable(*command)
        restart(durable, way)
        recorded = job(durable, "t", "STATUS", "j")
        assert (recorded["state"], scan(durable, shard), unheld(durable)) == (state, {b"a": value}, set())
        if state != "done":
            assert (recorded["suffix"], recorded["options"]) == (b":add", [str(word).encode() for word in formula])
        assert (durable("TTL", staged) > 0) == (taken == 1)


def test_one_job_is_recorded_at_a_time_and_only_a_checking_one_is_cancelled(start_server, start_replica):
    primary = start_server()
    replica = start_replica(primary)
    create(primary)
    create(primary, "next")
    signature = info(primary, "t")["signature"]
    with refused("REPLACED"):
        primary("NGRAM.JOB", "t", "BEGIN", "a", "stale")
    with refused("MIN"):
        primary("NGRAM.JOB", "t", "BEGIN", "a", signature, "MIN", "x")
    assert [job(primary, "t", "BEGIN", "a", signature)["repeated"] for _ in range(2)] == [0, 1]
    for command in [("NGRAM.JOB", "t", "BEGIN", "b", signature), ("NGRAM.REPLACE", "t", "next")]:
        with refused("JOBRUNNING"):
            primary(*command)
    with refused("not committed"):
        primary("NGRAM.JOB", "t", "FINISH", "a", 0, 0)
    assert [primary("NGRAM.JOB", "t", "CANCEL", "a") for _ in range(2)] == [1, 0]
    with refused("NOJOB"):
        primary("NGRAM.JOB", "t", "COMMIT", "a")
    job(primary, "t", "BEGIN", "a", signature, "SCALE", 2)
    job(primary, "t", "COMMIT", "a")
    assert primary("NGRAM.JOB", "t", "CANCEL", "a") == 0
    assert_same_data(primary, replica)
    assert info(replica, "t") == info(primary, "t")


def test_a_committed_job_is_not_refused(server):
    (shard,) = create(server, shards=1)
    fill(server, shard, {"a": 1})
    assert apply(server, shard, "SCALE", 2, "JOB", "j", "PREPARE")["state"] == "prepared"
    fill(server, shard, {"b": MAX_INT - 1})
    with refused("overflow"):
        apply(server, shard, "SCALE", 2, "JOB", "j", "PREPARE")
    apply(server, shard, "SCALE", 2, "JOB", "j", "COMMITTED")
    assert scan(server, shard) == {b"a": 2, b"b": MAX_INT}


def test_a_table_that_was_staged_for_a_cancelled_job_is_swept(server):
    (shard,) = create(server, shards=1)
    server("NGRAM.CREATE", shard + b":add", "SHARD", 0, 1, "STAGED", 60)
    job(server, "t", "BEGIN", "j", info(server, "t")["signature"], "SUFFIX", ":add")
    apply(server, shard, "ADD", shard + b":add", "JOB", "j", "PREPARE")
    assert unheld(server) == set()
    server("NGRAM.JOB", "t", "CANCEL", "j")
    assert unheld(server) == {shard + b":add"}


def test_a_table_of_one_key_is_sent_apply_in_place_of_begin(server):
    server("NGRAM.SET", "t", "a", 2)
    with refused("send this one NGRAM.APPLY"):
        server("NGRAM.JOB", "t", "BEGIN", "j", info(server, "t")["signature"], "SCALE", 3)
    server("NGRAM.APPLY", "t", "SCALE", 3, "JOB", "j")
    assert server("NGRAM.GET", "t", "a") == 6
