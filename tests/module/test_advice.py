"""The advice in the server's errors, followed, gives what the user wanted."""

import pytest

from module.helpers import as_dict, fill, info, refused, scan, since

# What is run first, what is refused, its advice, that advice followed, and the value of `a` in `t` then.
CASES = [
    ("", "SET t a 0.5", "VALUES FLOAT", "CREATE t VALUES FLOAT; SET t a 0.5", b"0.5"),
    ("", "SET t a x", "VALUES BYTES", "CREATE t VALUES BYTES; SET t a x", b"x"),
    ("CREATE t VALUES FLOAT", "SET t a 1,5", "such as 0.25", "SET t a 0.25", b"0.25"),
    ("CREATE u VALUES BYTES", "INCRBY u a 1", "VALUES INT", "CREATE t VALUES INT; INCRBY t a 1", 1),
    ("SET t a 1", "CREATE t", "NGRAM.DROP it first", "DROP t; CREATE t", None),
    ("", "CREATE t SHARD 0 1 LAYOUT HASHES", "leave out LAYOUT HASHES", "CREATE t SHARD 0 1; SET t a 1", 1),
    ("", "CREATE t BITS 9", "needs no sizing", "CREATE t; SET t a 1", 1),
    ("", "CREATE t TOKENS CHARS MODEL 2 SHARDS 2", "leave out SHARDS", "CREATE t TOKENS CHARS MODEL 2; COUNT t 2 a", 1),
    ("CREATE t TOKENS CHARS MODEL 2", "SET t a 1", "only NGRAM.COUNT", "COUNT t 2 a", 1),
    ("SET u a 1", "COUNT u 1 a", "LAYOUT PACKED TOKENS", "CREATE t LAYOUT PACKED TOKENS CHARS; COUNT t 1 a", 1),
    (
        "CREATE u LAYOUT HASHES TOKENS CHARS",
        "NEXT u a",
        "create the table with LAYOUT PACKED",
        "CREATE t LAYOUT PACKED TOKENS CHARS; SET t a 1; NEXT t a",
        1,
    ),
    ("CREATE t LAYOUT HASHES; SET t a 1", "SCAN t 0 SNAPSHOT", "leave out SNAPSHOT", "SCAN t 0", 1),
    ("SET t a 1", "SCAN t nonsense", "start with 0", "SCAN t 0", 1),
    ("SET t a 1", "APPLY t ADD s", "stage it again", "CREATE s STAGED 60; SET s a 2; APPLY t ADD s", 3),
    ("SET s b 1", "REPLACE t s ENTRIES 2", "stage it again", "MSET s a 2 b 1; REPLACE t s ENTRIES 2", 2),
    ("SET t a 1", "APPLY t ADD t", "COPY the table to one", "!COPY t s; APPLY t ADD s", 2),
]


@pytest.mark.parametrize(("given", "wrong", "advice", "followed", "value"), CASES, ids=[case[1] for case in CASES])
def test_advice(server, given, wrong, advice, followed, value):
    def run(commands):
        for name, *words in filter(None, map(str.split, commands.split(";"))):
            server(name[1:] if name.startswith("!") else f"NGRAM.{name}", *words)

    run(given)
    with refused(advice):
        run(wrong)
    run(followed)
    assert server("NGRAM.GET", "t", "a") == value


def test_the_tool_counts_a_hashes_table(server):
    server("NGRAM.CREATE", "t", "LAYOUT", "HASHES")
    fill(server, "t", {"a": 1, "b": 2})
    with refused("`ngram info` counts them"):
        server("NGRAM.LEN", "t")
    assert '"entries":2' in server.tool("--json", "info", "t").stdout


@pytest.mark.skipif(since(7, 0), reason="this server can check the ACLs of buckets")
def test_a_table_without_a_prefix_owns_its_buckets(server):
    with refused("leave it out, and the table owns its buckets"):
        server("NGRAM.CREATE", "t", "LAYOUT", "HASHES", "PREFIX", "p:")
    server("NGRAM.CREATE", "t", "LAYOUT", "HASHES")
    assert info(server, "t")["owns-buckets"] == 1


def test_a_read_whose_snapshot_has_gone_starts_again(server):
    fill(server, "t", {"a": 1, "b": 2})
    cursor, _ = server("NGRAM.SCAN", "t", 0, "COUNT", 1, "SNAPSHOT")
    server("NGRAM.SCANDUMP", "t", cursor, "RELEASE")
    with refused("start again with 0"):
        server("NGRAM.SCAN", "t", cursor)
    assert scan(server, "t", "SNAPSHOT") == {b"a": 1, b"b": 2}


def test_a_replacement_of_a_table_that_was_written_starts_again(server):
    def stamp():
        return as_dict(server("NGRAM.SNAPSHOT", "t")[0])[b"stamp"]

    fill(server, "t", {"a": 1})
    fill(server, "s", {"b": 1})
    stale = stamp()
    fill(server, "t", {"a": 2})
    with refused("take another and start again"):
        server("NGRAM.REPLACE", "t", "s", "UNCHANGED", stale)
    server("NGRAM.REPLACE", "t", "s", "UNCHANGED", stamp())
    assert scan(server, "t") == {b"b": 1}


def test_a_hashes_table_is_dumped_once_its_job_is_done(start_server):
    server, entries = start_server(), {b"%d" % number: 1 for number in range(3000)}
    server("NGRAM.CREATE", "t", "LAYOUT", "HASHES")
    fill(server, "s", entries)
    with server.redis.pipeline() as transaction:
        _, early = transaction.execute_command("NGRAM.APPLY", "t", "ADD", "s", "JOB", "j").dump("t").execute()
    with refused("Bad data format"):
        server("RESTORE", "u", 0, early)
    server("NGRAM.APPLY", "t", "JOB", "j", "WAIT")
    # Redis 6.2 restores no HASHES table at all.
    if since(7, 0):
        assert "DUMP it once the job is done" in server.log
        server("RESTORE", "u", 0, server("DUMP", "t"))
        assert scan(server, "u") == entries
