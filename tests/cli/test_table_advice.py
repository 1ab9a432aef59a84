"""The advice in an error about a table, followed, gives what the user wanted."""

import pytest

from cli.helpers import Proxy, as_json, contents, is_page, keys, lines, recipe_bucket, refusal, sample, settings, whole

pytestmark = pytest.mark.once

MODEL = "- --tokens words --model --plain --order"
# What is run first, what is refused, its advice, that advice followed, and the value of `a` in `t` then.
CASES = [
    ("load t -", "load t -", "use --replace", "load t - --replace", 1),
    ("load t -", "load t -", "or --add", "load t - --add", 2),
    ("load t - --values bytes", "load t - --add", "with --replace", "load t - --replace", "1"),
    ("load t -", "load t - --add --shards 2", "leave the flag out", "load t - --add", 2),
    ("load t -", "merge t t --add", "use --replace", "merge t t --replace", 1),
    ("load h - --layout hashes", "scale h 3", "`ngram merge COPY TABLE", "merge t h --tokens words; scale t 3", 3),
    ("load s -", "merge t s --ids 9", "export the grams and load", "export s FILE.tsv; load t FILE.tsv --ids 9", 1),
    ("load s - --values bytes", "merge t s", "to a .ngram file", "export s FILE.ngram; load t FILE.ngram", "1"),
    (
        "load s -; export s FILE.ngram",
        "load t FILE.ngram --values float",
        "under another name, and `ngram merge`",
        "load u FILE.ngram; merge t u --values float",
        1.0,
    ),
    ("load t - --shards 2", f"count t {MODEL} 2 --replace --shards 2", "leave out", f"count t {MODEL} 2 --replace", 1),
    (f"count t {MODEL} 2", "load t - --add", "`ngram count MODEL FILE --add`", "count t - --plain --add", 2),
    (
        f"count t {MODEL} 2; count m {MODEL} 3",
        "merge t t m --replace",
        "--without model gives their plain counts",
        "merge t t m --replace --without model",
        2,
    ),
    ("load t -", "merge t tt --replace", "check its name", "merge t t --replace", 1),
    ("load t -", "export t FILE.xlsx", "end the name with .tsv", "export t FILE.tsv; load t FILE.tsv --add", 2),
    ("load u -", "load t - --encoding klingon", "try utf-8", "load t - --encoding utf-8", 1),
    (f"count t {MODEL} 2", "score t a --alpha 0.5", "leave them out", "score t a", 1),
]


@pytest.mark.parametrize(("given", "refused", "advice", "followed", "value"), CASES, ids=[case[1] for case in CASES])
def test_advice(server, tmp_path, given, refused, advice, followed, value):
    def words(command):
        return [word.replace("FILE", str(tmp_path / "file")) for word in command.split()]

    for command in given.split(";"):
        server.tool(*words(command), stdin="a 1\n")
    outcome = server.tool(*words(refused), stdin="a 1\n", check=False)
    assert outcome.code != 0 and advice in outcome.stderr
    for command in followed.split(";"):
        server.tool(*words(command), stdin="a 1\n")
    assert as_json(server, "get", "t", "a")[0]["value"] == value


def test_borrowed_buckets_are_replaced_by_a_purge_and_a_load(server):
    load = ["load", "t", "-", "--prefix", "b:", "--bits", 9]
    server.tool(*load, stdin="old 1\n")
    assert "`ngram drop --purge` and then load" in refusal(server, *load, "--replace", stdin="new 1\n")
    server.tool("drop", "t", "--purge")
    server.tool(*load, stdin="new 1\n")
    assert contents(server, "t") == {b"new": 1}


def test_a_lost_shard_can_be_restored(server):
    server.tool("load", "t", "-", "--shards", 2, stdin=lines(sample(50)))
    shard = settings(server, "t")["shard-keys"][0]
    backup = server("DUMP", shard)
    server("DEL", shard)
    assert "restore that key" in refusal(server, "scale", "t", 2)
    server("RESTORE", shard, 0, backup)
    server.tool("scale", "t", 2)
    assert whole(server, "t") == {gram: 2 * count for gram, count in sample(50).items()}


def test_a_merge_that_loses_its_snapshot_can_be_run_again(server):
    server.tool("load", "s", "-", stdin=lines(sample(20_000)))
    with Proxy(server, is_page, lambda command: server(*command[:3], "RELEASE"), nth=2) as proxy:
        assert refusal(proxy, "merge", "t", "s").endswith("run the command again; t is unchanged")
    server.tool("merge", "t", "s")
    assert contents(server, "t") == sample(20_000)


def test_an_add_to_a_table_that_got_other_settings_meanwhile_can_be_run_again(server):
    def retype(_):
        server("NGRAM.CREATE", "t", "VALUES", "FLOAT")

    with Proxy(server, lambda command: command[0] == b"NGRAM.CREATE", retype) as proxy:
        assert "other settings meanwhile; run the command again" in refusal(
            proxy, "load", "t", "-", "--add", stdin="a 1\n"
        )
    server.tool("load", "t", "-", "--add", stdin="a 1\n")
    assert contents(server, "t") == {b"a": b"1"}


def test_a_shard_is_reached_by_its_tables_name(server):
    server.tool("load", "t", "-", "--shards", 1, stdin="a 1\n")
    (shard,) = settings(server, "t")["shard-keys"]
    for command, *flags in ["load", "-", "--add"], ["drop"]:
        assert "give that table's own name" in refusal(server, command, shard, *flags, stdin="a 1\n")
    server.tool("load", "t", "-", "--add", stdin="a 1\n")
    assert whole(server, "t") == {b"a": 2}
    assert "check its name" in refusal(server, "drop", "tt")
    server.tool("drop", "t")
    assert keys(server) == []


def test_a_key_of_another_type_is_left_for_another_name(server):
    server("SET", "u", "text")
    assert "choose another name" in refusal(server, "load", "u", "-", "--replace", stdin="a 1\n")
    server.tool("load", "t", "-", "--replace", stdin="a 1\n")
    assert (server("GET", "u"), contents(server, "t")) == (b"text", {b"a": 1})


@pytest.mark.parametrize(
    ("wrong", "advice", "right", "entries"),
    [
        ("--hash hh", "check --hash", "--hash h --values bytes", {b"a": b"x"}),
        ("--hash h", "choose --values", "--hash h --values bytes", {b"a": b"x"}),
        ("--buckets 9", "check --buckets, --prefix", "--buckets 9 --prefix p:", {b"b": 2}),
        (
            "--buckets 9 --prefix p: --ids 9 --fields ids",
            "check --ids and --fields",
            "--buckets 9 --prefix p:",
            {b"b": 2},
        ),
    ],
)
def test_advice_on_an_import(server, wrong, advice, right, entries):
    server("HSET", "h", "a", "x")
    server("HSET", b"p:" + recipe_bucket(b"b", 9), "b", 2)
    assert advice in refusal(server, "import", "t", *wrong.split())
    server.tool("import", "t", *right.split())
    assert contents(server, "t") == entries


@pytest.mark.parametrize("flags", [[], ["--model"]])
def test_a_line_whose_gram_is_too_long_can_be_left_out(server, flags):
    count, text = ["count", "t", "-", "--tokens", "words", "--order", 2, *flags], f"a\n{'x' * 2000}\n"
    assert "leave such lines out with --skip-bad-lines" in refusal(server, *count, stdin=text)
    server.tool(*count, "--skip-bad-lines", stdin=text)
    assert server("NGRAM.GET", "t", "a") == 1


def test_a_server_that_evicts_a_new_table_at_once_is_given_more_memory(start_server):
    server = start_server(maxmemory_policy="volatile-lru")

    def asks_for_the_staged_table(command):
        return command[0] == b"NGRAM.INFO" and b":loading:" in command[1]

    with Proxy(server, asks_for_the_staged_table, lambda _: server("CONFIG", "SET", "maxmemory", 1)) as proxy:
        assert "give it more memory" in refusal(proxy, "load", "t", "-", stdin="a 1\n")
    server("CONFIG", "SET", "maxmemory", "1gb")
    server.tool("load", "t", "-", stdin="a 1\n")
    assert contents(server, "t") == {b"a": 1}
