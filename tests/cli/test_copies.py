"""What the user does not mention is kept: a replaced table's settings, and a copied entry's deadline."""

import re

import pytest

from cli.helpers import as_json, contents, keys, lines, recipe_bucket, refusal, sample, settings, whole

NAMES = "layout", "values", "tokens", "ids", "bits", "shards", "preparation", "order"
HOUR = 3600


def shape(server, key="t"):
    info = as_json(server, "info", key)
    return {name: info[name] for name in NAMES if info.get(name) is not None}


def ttl(server, key, gram):
    """A gram's TTL in hours, from whichever shard has it."""
    [part] = [part for part in settings(server, key).get("shard-keys", [key]) if gram in contents(server, part)]
    seconds = server("NGRAM.TTL", part, gram)
    return None if seconds == -1 else round(seconds / HOUR)


def has_field_ttls(server):
    return "hpexpiretime" in server.redis.command()


@pytest.mark.parametrize("command", ["load t -", "merge t source", "import t --hash hash"])
@pytest.mark.parametrize(
    "made_by",
    ["load --values float --tokens chars --shards 3", "load --bits 9", "count --tokens words --order 2 --lowercase"],
)
def test_replace_keeps_every_setting(server, made_by, command):
    server.tool(made_by.split()[0], "t", "-", *made_by.split()[1:], stdin="old 1\n")
    server("NGRAM.SET", "source", "a", 2)
    server("HSET", "hash", "a", 2)
    server("EXPIRE", "t", 1000)
    before = shape(server)
    server.tool(*command.split(), "--replace", stdin="a 2\n")
    assert (shape(server), server("TTL", "t") > 900) == (before, True)
    assert {gram: float(value) for gram, value in whole(server, "t").items()} == {b"a": 2}


@pytest.mark.parametrize(
    ("flags", "changes"),
    [
        ("", {}),
        ("--values float", {"values": "float"}),
        ("--tokens chars", {"tokens": "chars"}),
        ("--ids 9", {"ids": 9}),
        ("--shards 2", {"shards": 2}),
        ("--bits 9", {"layout": "hashes", "bits": 9, "shards": None}),
        ("--without shards", {"layout": "packed", "shards": None}),
        ("--without ids,preparation", {"ids": None, "preparation": None, "order": None}),
        ("--without tokens", {"tokens": None, "preparation": None, "order": None}),
        ("--without ttl", {}),
    ],
)
def test_a_flag_overrides_one_setting(server, flags, changes):
    made = ["--tokens", "words", "--order", 2, "--lowercase", "--ids", 12, "--shards", 3]
    server.tool("count", "t", "-", *made, stdin="old\n")
    server("EXPIRE", "t", 1000)
    expected = {name: value for name, value in (shape(server) | changes).items() if value is not None}
    server.tool("load", "t", "-", "--replace", *flags.split(), stdin="a 2\n")
    assert shape(server) == expected
    assert (server("TTL", "t") == -1) == ("ttl" in flags)
    assert as_json(server, "get", "t", "a")[0]["value"] == 2


def test_buckets_can_be_sized_anew(server):
    server.tool("load", "t", "-", "--bits", 23, stdin="a 1\n")
    server.tool("load", "t", "-", "--replace", "--without", "bits", stdin=lines(sample(500)))
    server.tool("load", "fresh", "-", "--layout", "hashes", stdin=lines(sample(500)))
    assert shape(server) == shape(server, "fresh")


def test_a_merge_neither_rounds_nor_mixes_preparations_unasked(server):
    count = ["-", "--tokens", "words", "--order", 1]
    server.tool("count", "lower", *count, "--lowercase", stdin="A\n")
    server.tool("count", "cased", *count, stdin="A\n")
    server.tool("load", "floats", "-", "--values", "float", stdin="A 2.5\n")
    assert "--without preparation" in refusal(server, "merge", "t", "lower", "cased")
    server.tool("merge", "t", "lower", "cased", "--without", "preparation")
    assert "--values int rounds" in refusal(server, "merge", "t", "floats", "--add")
    server.tool("merge", "t", "floats", "--add", "--values", "int")
    assert (contents(server, "t"), "preparation" in shape(server)) == ({b"a": 1, b"A": 3}, False)
    server.tool("merge", "copy", "lower")
    assert shape(server, "copy") == shape(server, "lower")


@pytest.mark.parametrize(
    ("command", "hours"),
    [
        ("merge t a b", [1, 3, None, 4]),
        ("merge t a b --shards 3", [1, 3, None, 4]),
        ("merge a a b --replace", [1, 3, None, 4]),
        ("merge a a b --replace --shards 3", [1, 3, None, 4]),
        ("merge a b --add", [1, 2, 2, 4]),
    ],
)
def test_a_merge_carries_deadlines(server, command, hours):
    for key, ttls in ("a", {"first": 1, "both": 2, "one": 2}), ("b", {"both": 3, "one": None, "second": 4}):
        for gram, lifetime in ttls.items():
            server("NGRAM.SET", key, gram, 1)
            if lifetime:
                server("NGRAM.EXPIRE", key, gram, lifetime * HOUR)
    server.tool(*command.split())
    assert [ttl(server, command.split()[1], gram) for gram in (b"first", b"both", b"one", b"second")] == hours


@pytest.mark.parametrize("source", ["--hash h", "--buckets 9"])
def test_an_import_carries_deadlines(server, source):
    hours = {b"brief": 2 if has_field_ttls(server) else None, b"lasting": None}
    for field, lifetime in hours.items():
        key = "h" if "hash" in source else recipe_bucket(field, 9)
        server("HSET", key, field, 1)
        if lifetime:
            server("HEXPIRE", key, lifetime * HOUR, "FIELDS", 1, field)
    server.tool("import", "t", *source.split())
    server.tool("merge", "buckets", "t", "--layout", "hashes")
    server.tool("merge", "back", "buckets")
    assert {gram: ttl(server, "back", gram) for gram in hours} == hours


@pytest.mark.parametrize(("written", "given"), [(17, 18), (17, 16), (21, 15)])
def test_an_import_with_other_bits_than_the_buckets_have_is_refused(server, written, given):
    counts = sample(300)
    for field, count in counts.items():
        server("HSET", recipe_bucket(field, written), field, count)
    [bits] = re.findall(r"give --buckets (\d+)", refusal(server, "import", "t", "--buckets", given))
    assert not server("EXISTS", "t")
    server.tool("import", "t", "--buckets", bits)
    assert contents(server, "t") == counts


ARCHIVED = {
    "counts": "load t - --tokens words",
    "bytes": "load t - --values bytes",
    "ids": "load t - --values float --ids 12",
    "model": "count t - --tokens words --order 3 --model --lowercase --plain",
    "sharded": "load t - --shards 3",
    "hashes": "load t - --bits 9",
}


@pytest.mark.parametrize("kind", ARCHIVED)
def test_an_archive_loads_as_the_same_table_whatever_it_replaces(server, tmp_path, kind):
    server.tool(*ARCHIVED[kind].split(), stdin=lines(sample(10_000)))
    if kind == "counts":
        server("NGRAM.EXPIRE", "t", "w1 v1", HOUR)
    server.tool("export", "t", tmp_path / "t.ngram")
    server.tool("load", "copy", "-", "--tokens", "chars", "--shards", 2, stdin="a 1\n")
    server.tool("load", "copy", tmp_path / "t.ngram", "--replace")
    assert (shape(server, "copy"), whole(server, "copy")) == (shape(server), whole(server, "t"))
    if shape(server)["layout"] == "packed":
        assert server("DEBUG", "DIGEST-VALUE", "copy") == server("DEBUG", "DIGEST-VALUE", "t")


def test_an_archive_can_be_added_or_take_another_layout(server, tmp_path):
    counts, archive = sample(10_000), tmp_path / "t.ngram"
    server.tool("load", "t", "-", "--shards", 3, stdin=lines(counts))
    server.tool("export", "t", archive)
    assert "give --capacity or --bits" in refusal(server, "load", "u", archive, "--layout", "hashes")
    assert "--values int, which a load cannot change" in refusal(server, "load", "u", archive, "--values", "float")
    for flags in "--shards 2", "--without shards", "--capacity 10000":
        server.tool("load", "u", archive, "--replace", *flags.split())
        server.tool("load", "u", archive, "--add")
        assert whole(server, "u") == {gram: 2 * count for gram, count in counts.items()}


@pytest.mark.parametrize("mode", ["--replace", "--add"])
def test_an_archive_that_is_cut_short_changes_nothing(server, tmp_path, mode):
    server.tool("load", "t", "-", stdin=lines(sample(20_000)))
    archive, before = server.tool("export", "t", "--format", "ngram").raw, server.digest()
    assert re.search("cut short.*t is unchanged", refusal(server, "load", "t", "-", mode, stdin=archive[:-1]))
    assert (server.digest(), keys(server)) == (before, [b"t"])
