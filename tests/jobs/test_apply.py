"""NGRAM.APPLY on one key: its results, its refusals, and writes and reads while its job runs."""

import random

import pytest

from harness import wait_until
from jobs.helpers import (
    ADVANCE,
    JOB,
    LARGE,
    applied,
    apply,
    digest,
    digest_of_results,
    during_job,
    gram,
    job,
    load,
    load_both,
    old_entries,
    results,
    staged_entries,
    status,
    wait_for_job,
)
from module.formats import chunk
from module.helpers import (
    FAR_FUTURE,
    MAX_INT,
    after_expiry,
    assert_same_data,
    both_layouts,
    fill,
    flat,
    info,
    layouts_with_ttls,
    pages,
    refused,
    run_together,
    scan,
    send,
    since,
    stats,
    user,
)

OLD, STAGED = {b"a": 7, b"b": 2, b"c": -3}, {b"b": 5, b"c": 4, b"d": 1}


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ("ADD s", {}),
        ("ADD s WEIGHT -1 MIN 1", {"weight": -1, "floor": 1}),
        ("SCALE 0.5 ADD s WEIGHT 0.5", {"scale": 0.5, "weight": 0.5}),
        ("SCALE -2 MIN 0", {"scale": -2, "weight": 0, "floor": 0}),
    ],
)
def test_each_value_becomes_the_weighted_sum(server, options, rule):
    fill(server, "t", OLD)
    fill(server, "s", STAGED)
    adds = "ADD" in options
    expected = applied(OLD, STAGED if adds else {}, **rule)
    done = apply(server, "t", *options.split())
    assert scan(server, "t") == expected
    assert (done["state"], done["new"], done["removed"]) == (
        "done",
        len(expected.keys() - OLD),
        len(OLD.keys() - expected),
    )
    assert server("EXISTS", "s") == (not adds)


def test_a_floor_can_be_for_one_order(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS")
    fill(server, "t", {"a": 1, "a b": 1, "a c": 2})
    apply(server, "t", "MIN", 2, "ORDER", 2)
    assert scan(server, "t") == {b"a": 1, b"a c": 2}


@both_layouts
def test_fractions_are_added_to_counts_and_rounded_once(server, layout):
    server("NGRAM.CREATE", "t", "LAYOUT", layout)
    server("NGRAM.CREATE", "s", "VALUES", "FLOAT", "STAGED", 60)
    fill(server, "t", {"a": 10})
    server("NGRAM.LOADCHUNK", "s", chunk({b"a": 3, b"b": -5}))
    apply(server, "t", "ADD", "s", "WEIGHT", -0.5)
    assert scan(server, "t") == {b"a": 8, b"b": 2}


def test_a_missing_key_gets_the_staged_tables_settings_and_none_of_its_ttl(server):
    server("NGRAM.CREATE", "s", "TOKENS", "WORDS", "LOWERCASE", "STAGED", 60)
    fill(server, "s", STAGED)
    settings = info(server, "s")["settings"]
    assert apply(server, "t", "ADD", "s")["new"] == 3
    assert (scan(server, "t"), server("TTL", "t")) == (STAGED, -1)
    assert (info(server, "t")["settings"], info(server, "t")["staged"]) == (settings, 0)


@layouts_with_ttls()
@pytest.mark.parametrize("latest", [False, True])
def test_deadlines_are_kept(server, layout, latest):
    soon, late = FAR_FUTURE - 10**10, FAR_FUTURE
    server("NGRAM.CREATE", "t", "LAYOUT", layout)
    own, added = {b"a": soon, b"b": soon}, {b"a": late, b"c": late, b"new": late, b"past": 1}
    server("NGRAM.LOADCHUNK", "t", chunk({b"a": 1, b"b": 1, b"c": 1}, deadlines=own))
    server("NGRAM.CREATE", "s", "STAGED", 60)
    server("NGRAM.LOADCHUNK", "s", chunk(dict.fromkeys([b"a", b"b", b"c", b"new", b"past"], 2), deadlines=added))
    apply(server, "t", "ADD", "s", "ENTRIES", 5, *["LATEST"] * latest)
    deadlines = ({b"a": late} if latest else own) | {b"new": late}
    sums = {b"a": 3, b"b": 3, b"c": 3, b"new": 2}
    for page in list(pages(server, "NGRAM.SCANDUMP", "t")):
        server("NGRAM.LOADCHUNK", "copy", page)
    assert server("NGRAM.SCANDUMP", "copy", 0)[1] == chunk(sums, deadlines=deadlines)


def test_an_expired_entry_counts_as_absent(server):
    fill(server, "t", OLD)
    fill(server, "s", STAGED)
    after_expiry(server, "t", ["b"], ("NGRAM.APPLY", "t", "SCALE", 2, "ADD", "s"))
    assert scan(server, "t") == {b"a": 14, b"b": 5, b"c": -2, b"d": 1}
    assert server("NGRAM.TTL", "t", "b") == -1


def test_the_last_64_ids_change_nothing(server):
    fill(server, "t", {"a": 1})
    for number in range(65):
        fill(server, "s", {"a": 1, f"new {number}": 1})
        assert apply(server, "t", "ADD", "s", "JOB", number)["repeated"] == 0
    fill(server, "s", {"a": 1})
    for number in range(1, 65):
        again = apply(server, "t", "ADD", "s", "JOB", number)
        assert (again["state"], again["repeated"], again["new"]) == ("done", 1, 1)
    assert (server("NGRAM.GET", "t", "a"), server("EXISTS", "s")) == (66, 1)
    assert (job(server, "t", "STATUS", 0), job(server, "missing", "STATUS", 1)) == (None, None)
    assert info(server, "t")["last-job"] == b"64"


def test_a_tiny_table_does_not_grow_by_jobs_that_have_no_id(server):
    fill(server, "t", OLD)
    before = server("MEMORY", "USAGE", "t")
    for _ in range(3):
        apply(server, "t", "SCALE", -1)
        apply(server, "t", "SCALE", -1)
    assert server("MEMORY", "USAGE", "t") == before


@pytest.mark.parametrize(
    ("table", "staged", "options", "reason"),
    [
        ("", "", "ADD missing", "NOSTAGED"),
        ("", "", "ADD s ENTRIES 2", "NOSTAGED .* has 1 entries, not 2"),
        ("", "", "ADD t", "another key"),
        ("", "", "ADD s WEIGHT 1e19", "'a' would overflow"),
        ("", "", "SCALE 1e19", "'a' would overflow"),
        ("", "", "SCALE inf", "finite"),
        ("", "", "MIN 1.5", "MIN: value is not an integer"),
        ("", "", "MIN 1 ORDER 1", "TOKENS"),
        ("", "", "SCALE 2 SCALE 2", "only once"),
        ("", "", "JOB add ADD s", "not the word ADD"),
        ("", "", f"SCALE 2 JOB {'x' * 129}", "1 to 128 bytes"),
        ("", "", "ADD s PREPARE", "MISSINGSHARD"),
        ("", "TOKENS WORDS", "ADD s", "table's settings"),
        ("", "VALUES BYTES", "ADD s", "must hold numbers"),
        ("", "LAYOUT HASHES", "ADD s", "LAYOUT PACKED"),
        ("", "SHARD 0 1", "ADD s", "WRONGSHARD"),
        ("VALUES BYTES", "VALUES BYTES", "ADD s", "numbers"),
        ("LAYOUT HASHES", "", "SCALE 2", "LAYOUT PACKED"),
        ("LAYOUT HASHES", "", "ADD s WEIGHT 1e19", "'a' would overflow"),
    ],
    ids=lambda text: text[:20],
)
def test_a_refusal_changes_nothing(server, table, staged, options, reason):
    for key, settings in [("t", table), ("s", staged)]:
        server("NGRAM.CREATE", key, *settings.split())
        fill(server, key, {"a": 1})
    before = server.digest(), server.redis.info("persistence")["rdb_changes_since_last_save"]
    with refused(reason):
        server("NGRAM.APPLY", "t", *options.split())
    assert (server.digest(), server.redis.info("persistence")["rdb_changes_since_last_save"]) == before


def test_only_a_table_takes_a_job(server):
    server("NGRAM.CREATE", "sharded", "SHARDS", 2)
    server("SET", "text", 1)
    for key, reason in [("missing", "NOTABLE"), ("sharded", "SHARDED"), ("text", "WRONGTYPE")]:
        with refused(reason):
            server("NGRAM.APPLY", key, "SCALE", 2)


def test_the_advice_on_settings_gives_a_table_that_is_taken(server):
    server("NGRAM.CREATE", "t", "TOKENS", "CHARS", "IDS", 9, "ORDER", 3, "IGNORESPACES")
    server("NGRAM.CREATE", "s", *info(server, "t")["settings"])
    fill(server, "s", {"北": 2})
    apply(server, "t", "ADD", "s")
    server("COPY", "t", "s")
    apply(server, "t", "ADD", "s")
    assert server("NGRAM.GET", "t", "北") == 4


def test_an_overflow_at_the_very_end_refuses_all_of_the_job(server):
    load_both(server)
    fill(server, "t", {"z": MAX_INT})
    fill(server, "s", {"z": 1})
    before = server.digest()
    with refused("'z' would overflow"):
        server("NGRAM.APPLY", "t", "ADD", "s")
    assert server.digest() == before
    fill(server, "s", {"z": -1})
    apply(server, "t", "ADD", "s", "WAIT")
    assert scan(server, "t") == applied(old_entries(), staged_entries()) | {b"z": MAX_INT - 1}


def test_an_overflow_that_is_written_behind_the_search_for_one_is_found(server):
    load(server, "t", old_entries)
    fill(server, "t", {"z": MAX_INT // 2})
    # A pause holds both commands, and then they run in the order in which they came.
    server("CLIENT", "PAUSE", 60_000, "WRITE")
    waiting = []
    for command in [("NGRAM.APPLY", "t", "SCALE", 2), ("NGRAM.SET", "t", gram(0), MAX_INT)]:
        waiting.append(send(server, *command))
        wait_until(lambda: server.redis.info("clients")["blocked_clients"] == len(waiting), "the pause")
    server("CLIENT", "UNPAUSE")
    with refused("would overflow"):
        waiting[0].read_response()
    assert server("NGRAM.MGET", "t", gram(0), "z") == [MAX_INT, MAX_INT // 2]


def test_a_full_server_refuses_to_add_and_still_shrinks_a_table(start_server):
    server = start_server()
    load_both(server)
    before = server.digest()
    server("CONFIG SET", "maxmemory", 1)
    with refused("job needs about"):
        server("NGRAM.APPLY", "t", "ADD", "s")
    assert server.digest() == before
    assert apply(server, "t", "MIN", 9, "WAIT")["removed"] == sum(count < 9 for count in old_entries().values())


def test_a_job_finishes_without_its_client_and_shows_its_progress(server):
    load_both(server)
    (described,) = during_job(server, ("NGRAM.INFO", "t"))
    running = status(described[described.index(b"job") + 1])
    assert running["id"] == b"nightly"
    assert 0 < running["done"] < running["total"] == LARGE + len(staged_entries())
    server.redis.connection_pool.disconnect()
    wait_for_job(server)
    assert (server("NGRAM.LEN", "t"), digest(server, "t")) == (len(results()), digest_of_results(server))
    done = job(server, "t", "STATUS", "nightly")
    assert (done["new"], done["removed"]) == (
        len(results().keys() - old_entries()),
        len(old_entries().keys() - results()),
    )
    assert stats(server)["ngram_running_jobs"] == 0


def test_a_pipeline_does_one_slice_and_a_script_as_many_as_it_asks_for(server):
    load_both(server)
    first, *others = map(status, run_together(server, ("NGRAM.APPLY", "t", "ADD", "s", *JOB), ADVANCE, ADVANCE))
    assert first["done"] > 0 and others == [first, first]
    server("EVAL", "while redis.call('NGRAM.JOB', KEYS[1], 'ADVANCE') do end", 1, "t")
    assert server("NGRAM.LEN", "t") == len(results())


def test_reads_see_all_of_a_job_from_its_start(server):
    load_both(server)
    last = [gram(LARGE * 2 - back) for back in range(1, 40)]
    values, value, (_, page), whole, running = during_job(
        server,
        ("NGRAM.MGET", "t", *last),
        ("NGRAM.GET", "t", last[2]),
        ("NGRAM.SCAN", "t", 0, "PREFIX", last[0][:-1], "COUNT", 100),
        ("DEBUG", "DIGEST-VALUE", "t"),
        ("NGRAM.JOB", "t", "STATUS", "nightly"),
    )
    assert status(running)["state"] == "running"
    assert (values, value) == ([results().get(gram) for gram in last], results()[last[2]])
    assert page == flat(sorted(pair for pair in results().items() if pair[0].startswith(last[0][:-1])))
    assert whole == [digest_of_results(server)]


def some_writes(rng):
    def some():
        return gram(rng.randrange(LARGE * 2))

    return [
        ("NGRAM.SET", some(), 100),
        ("NGRAM.SET", some(), 1, "NX"),
        ("NGRAM.SET", some(), 1, "XX"),
        ("NGRAM.SET", some(), 1, "PXAT", 1),
        ("NGRAM.MSET", some(), 1, some(), 3),
        ("NGRAM.INCRBY", some(), 1),
        ("NGRAM.INCRBY", some(), -3, "MIN", 0),
        ("NGRAM.MINCRBY", some(), 1, some(), 1),
        ("NGRAM.DEL", some(), some()),
        ("NGRAM.PEXPIREAT", some(), FAR_FUTURE),
        ("NGRAM.LOADCHUNK", chunk({some(): 5}), "ADD"),
        ("NGRAM.LOADCHUNK", chunk({some(): 1})),
    ]


def test_every_write_comes_after_the_job(start_server, start_replica):
    primary = start_server()
    replica = start_replica(primary)
    load_both(primary)
    load(primary, "done", results)
    rng = random.Random(17)
    writes = [write for _ in range(12) for write in some_writes(rng)]
    commands = [(name, "t", *args) for name, *args in writes]
    commands[60:60] = [ADVANCE]
    replies = during_job(primary, *commands)
    assert status(replies.pop(60))["state"] == "running"
    assert replies == run_together(primary, *[(name, "done", *args) for name, *args in writes])
    assert_same_data(primary, replica)
    wait_for_job(primary)
    assert digest(primary, "t") == digest(primary, "done")
    assert_same_data(primary, replica)
    assert job(primary, "t", "STATUS", "nightly")["state"] == "done"
    assert info(replica, "t")["last-job"] == b"nightly"


def test_counting_comes_after_the_job(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS")
    load(server, "t", old_entries)
    last = gram(LARGE * 2 - 2)
    during_job(server, ("NGRAM.COUNT", "t", 2, last), options=("SCALE", 10))
    wait_for_job(server)
    assert server("NGRAM.MGET", "t", last, last[:4]) == [old_entries()[last] * 10 + 1, 1]


@pytest.mark.parametrize("in_transaction", [False, True])
def test_jobs_on_one_table_run_one_after_another(server, in_transaction):
    load_both(server)
    commands = [("NGRAM.APPLY", "t", "ADD", "s", *JOB), ("NGRAM.APPLY", "t", "SCALE", 3, "WAIT")]
    pipeline = server.redis.pipeline(transaction=in_transaction)
    for command in commands:
        pipeline.execute_command(*command)
    assert [status(reply)["state"] for reply in pipeline.execute()] == ["running", "done"]
    assert scan(server, "t") == applied(results(), {}, scale=3)


def test_a_request_goes_on_after_its_client_has_left(server):
    load_both(server)
    connection = server.client().connection_pool.get_connection()
    commands = [("NGRAM.APPLY", "t", "ADD", "s", *JOB), ("NGRAM.APPLY", "t", "SCALE", 3, "JOB", "second")]
    connection.send_packed_command([b"".join(connection.pack_commands(commands))])
    connection.read_response()
    connection.disconnect()
    wait_until(lambda: info(server, "t")["last-job"] == b"second", "the second job")
    assert scan(server, "t") == applied(results(), {}, scale=3)


def test_pruning_waits_for_the_job(server):
    load_both(server)
    ((cursor, removed),) = during_job(server, ("NGRAM.PRUNE", "t", 0, "MIN", 5))
    assert (cursor, removed) == (b"g", 0)
    while cursor != b"0":
        cursor, _ = server("NGRAM.PRUNE", "t", cursor, "MIN", 5)
    assert scan(server, "t") == applied(results(), {}, floor=5)


def test_a_cursor_of_scale_can_be_sent_twice_and_reaches_no_other_table(server):
    load(server, "t", old_entries)
    cursor, removed = server("NGRAM.SCALE", "t", 0, 0.5, "MIN", 2)
    first = cursor
    while cursor != b"0":
        server("NGRAM.SCALE", "t", cursor, 0.5, "MIN", 2)
        cursor, more = server("NGRAM.SCALE", "t", cursor, 0.5, "MIN", 2)
        removed += more
    expected = applied(old_entries(), {}, scale=0.5, floor=2)
    assert (scan(server, "t"), removed) == (expected, LARGE - len(expected))
    fill(server, "next", OLD)
    server("RENAME", "next", "t")
    with refused("STALECURSOR"):
        server("NGRAM.SCALE", "t", first, 0.5)
    assert scan(server, "t") == OLD


def test_entries_expire_again_once_the_job_is_done(server):
    load_both(server)
    during_job(server, ("NGRAM.SET", "t", "brief", 1, "PX", 1))
    wait_until(lambda: info(server, "t")["job"] is None and info(server, "t")["expiring"] == 0, "expiry")
    assert server("NGRAM.LEN", "t") == len(results())


def test_a_pause_of_writes_stops_the_slices(start_server, start_replica):
    primary = start_server()
    replica = start_replica(primary)
    load_both(primary)
    during_job(primary, ("CLIENT", "PAUSE", 60_000, "WRITE"))
    before = info(primary, "t")["job"]
    assert_same_data(primary, replica)
    assert info(primary, "t")["job"] == info(replica, "t")["job"] == before
    primary("CLIENT", "UNPAUSE")
    wait_for_job(replica)


def add_and_write(server, write):
    """Starts to add `s` to a HASHES table. Its check of the buckets may block, except in a transaction."""
    pipeline = server.redis.pipeline().execute_command("NGRAM.APPLY", "t", "ADD", "s", "JOB", "a")
    assert status(pipeline.execute_command(*write).execute()[0])["state"] == "running"


def test_a_hashes_table_is_added_to_in_slices_and_replicas_get_the_results(start_server, start_replica):
    primary = start_server()
    replica = start_replica(primary)
    old, staged = ({gram(n): 2 for n in range(0, 6000, step)} for step in (2, 3))
    primary("NGRAM.CREATE", "t", "LAYOUT", "HASHES", "BITS", 7 + 6)
    fill(primary, "t", old)
    fill(primary, "s", staged)
    last = max(staged)
    add_and_write(primary, ("NGRAM.INCRBY", "t", last, 10))
    wait_for_job(primary)
    assert scan(primary, "t") == applied(old, staged) | {last: 12}
    assert job(primary, "t", "STATUS", "a")["new"] == len(staged.keys() - old) - 1
    assert_same_data(primary, replica)


def test_a_hashes_job_that_meets_a_bad_field_says_so_and_goes_on_once_that_is_mended(server):
    staged = {gram(n): 2 for n in range(3000)}
    server("NGRAM.CREATE", "t", "LAYOUT", "HASHES")
    fill(server, "s", staged)
    last = max(staged)
    add_and_write(server, ("NGRAM.SET", "t", last, MAX_INT))
    assert b"would overflow" in wait_until(lambda: job(server, "t", "ADVANCE", "a")["error"], "the error")
    with refused("JOBRUNNING"):
        server("NGRAM.APPLY", "t", "JOB", "b")
    with refused("Bad data format"):
        server("RESTORE", "other", 0, server("DUMP", "t"))
    server("NGRAM.DEL", "t", last)
    wait_for_job(server)
    assert scan(server, "t") == staged


def test_both_keys_are_declared(start_server):
    server = start_server()
    for command, keys in [
        ("NGRAM.APPLY t SCALE 2", "t"),
        ("NGRAM.APPLY t SCALE 2 add ADD JOB x", "t ADD"),
        ("NGRAM.REPLACE t s NX", "t s"),
        ("NGRAM.SNAPSHOT a b c", "a b c"),
    ]:
        assert server("COMMAND GETKEYS", *command.split()) == keys.split()
    fill(server, "theirs", OLD)
    fill(server, "ours", OLD)
    run = user(server, "limited", "+@all", "~ours*", *["%R~theirs"] * since(7, 0))
    for command in ["NGRAM.APPLY ours ADD theirs", "NGRAM.APPLY theirs ADD ours", "NGRAM.REPLACE ours theirs"]:
        with refused("(?i)permission"):
            run(*command.split())
    assert scan(server, "ours") == scan(server, "theirs") == OLD


@pytest.mark.skipif(not since(7, 0), reason="a module can check ACLs from Redis 7.0")
def test_a_job_reaches_no_bucket_that_its_user_may_not(start_server):
    server = start_server()
    server("NGRAM.CREATE", "ours", "LAYOUT", "HASHES", "PREFIX", "theirs:")
    fill(server, "ours:staged", OLD)
    with refused("buckets"):
        user(server, "limited", "+@all", "~ours*")("NGRAM.APPLY", "ours", "ADD", "ours:staged")
    assert scan(server, "ours") == {}


def test_only_a_primary_sends_notes(server):
    fill(server, "t", OLD)
    with refused("unknown option"):
        server("NGRAM.JOB", "t", "NOTE", "STAGED")
    for step in ["STATUS", "ADVANCE a b", "KEEP", "BEGIN a", "FINISH a 1"]:
        with refused("wrong number"):
            server("NGRAM.JOB", "t", *step.split())
