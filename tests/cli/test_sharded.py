"""Sharded tables: how they are made, replaced and left by a failure."""

import pytest

from cli.helpers import (
    Proxy,
    as_json,
    contents,
    is_chunk,
    is_step,
    is_swap,
    keys,
    lines,
    refusal,
    sample,
    settings,
    whole,
)

OLD = sample(3000)
NEW = {gram: count + 1 for gram, count in OLD.items()}
SHARDED = ["load", "t", "-", "--shards", 4, "--tokens", "words"]


def shard_keys(server):
    return settings(server, "t")["shard-keys"]


def ages(server):
    """Whether each shard is wholly old or wholly new."""
    shards = [contents(server, key).items() for key in shard_keys(server)]
    assert sum(map(len, shards)) == len(OLD)
    return ["old" if shard <= OLD.items() else "new" if shard <= NEW.items() else "mixed" for shard in shards]


@pytest.fixture
def loaded(server):
    server.tool(*SHARDED, stdin=lines(OLD))
    return server


def test_replace_makes_a_new_generation(loaded):
    before = shard_keys(loaded)
    loaded.tool("load", "t", "-", "--replace", stdin=lines(NEW))
    assert ages(loaded) == ["new"] * 4
    assert not set(before) & set(shard_keys(loaded))
    assert [loaded("TTL", key) for key in keys(loaded)] == [-1] * 5


def test_add(loaded):
    loaded.tool("load", "t", "-", "--add", stdin=lines(dict.fromkeys(OLD, 1)))
    assert ages(loaded) == ["new"] * 4


def test_a_plain_table_becomes_sharded(server):
    server.tool("load", "t", "-", "--layout", "hashes", stdin=lines(OLD))
    server.tool(*SHARDED, "--replace", stdin=lines(NEW))
    assert ages(server) == ["new"] * 4
    assert len(keys(server)) == 5


@pytest.mark.parametrize("moment", [is_chunk, is_step("KEEP"), is_swap])
@pytest.mark.parametrize("exists", [True, False])
def test_a_lapsed_descriptor_leaves_every_shard_old(loaded, moment, exists):
    if not exists:
        loaded.tool("drop", "t")
    before = loaded.digest()
    with Proxy(loaded, moment, lambda _: loaded("DEL", *loaded("KEYS", "*:loading:*"))) as proxy:
        assert "t is unchanged" in refusal(proxy, *SHARDED, "--replace", stdin=lines(NEW))
    assert loaded.digest() == before


@pytest.mark.parametrize(
    "moment", [is_chunk, is_step("KEEP"), is_swap, lambda command: command[0] == b"NGRAM.SHARDKEYS"]
)
def test_of_two_replacements_at_once_one_wins_wholly(loaded, moment):
    rival = dict.fromkeys(OLD, 7)
    with Proxy(loaded, moment, lambda _: loaded.tool(*SHARDED, "--replace", stdin=lines(rival))) as proxy:
        proxy.tool(*SHARDED, "--replace", stdin=lines(NEW))
    assert whole(loaded, "t") == (rival if proxy.matched[0][0] == b"NGRAM.SHARDKEYS" else NEW)
    assert len(keys(loaded)) == 5


def test_a_renamed_table_keeps_its_shards(loaded):
    loaded.tool("load", "next", "-", "--shards", 3, stdin=lines(NEW))
    loaded("RENAME", "next", "t")
    assert loaded.tool("export", "t").raw == lines(dict(sorted(NEW.items())))
    # Neither a new table under the name that its shards bear, nor the end of that table, touches them.
    loaded.tool("load", "next", "-", "--shards", 3, stdin="a 1\n")
    loaded.tool("drop", "next")
    loaded.tool("load", "t", "-", "--add", stdin=lines(dict.fromkeys(OLD, -1)))
    assert whole(loaded, "t") == OLD
    assert as_json(loaded, "drop", "t")["shards"] == 3 + 4
    assert keys(loaded) == []


def test_drop_finds_the_shards_of_a_descriptor_that_is_gone(cluster):
    cluster.tool("load", "t:0", "-", "--shards", 2, stdin="a 1\n")
    cluster.tool(*SHARDED, stdin=lines(OLD))
    cluster.owner("t")("DEL", "t")
    assert as_json(cluster, "drop", "t")["shards"] == 4
    assert "no table t" in refusal(cluster, "drop", "t")
    assert sum(len(keys(node)) for node in cluster.primaries) == 3
    assert cluster.tool("export", "t:0").stdout == "a\t1\n"


def test_a_job_that_has_lost_a_shard_does_not_stop_a_replacement(loaded):
    with Proxy(loaded, is_step("COMMIT"), lambda _: loaded("DEL", shard_keys(loaded)[1])) as proxy:
        assert "MISSINGSHARD" in refusal(proxy, "load", "t", "-", "--add", stdin=lines(OLD))
    assert "load the table again with --replace" in refusal(loaded, "export", "t")
    loaded.tool("load", "t", "-", "--replace", stdin=lines(NEW))
    assert (whole(loaded, "t"), len(keys(loaded))) == (NEW, 5)


def test_a_lost_shard_is_never_read_as_empty(loaded):
    lost = shard_keys(loaded)[1]
    gram, elsewhere = min(contents(loaded, lost)), min(contents(loaded, shard_keys(loaded)[0]))
    loaded("DEL", lost)
    for command in ["get", gram], ["next", gram], ["score", "a"], ["info"], ["export"], ["load", "-", "--add"]:
        assert f"lost its shard {lost.decode()}" in refusal(loaded, command[0], "t", *command[1:])
    assert as_json(loaded, "get", "t", elsewhere)[0]["value"] == OLD[elsewhere]
    loaded.tool("load", "t", "-", "--replace", stdin=lines(NEW))
    assert ages(loaded) == ["new"] * 4


def test_one_shard_can_be_read_but_not_written(loaded):
    shard = shard_keys(loaded)[2]
    assert loaded.tool("export", shard).raw.endswith(lines(dict(sorted(contents(loaded, shard).items()))))
    for command in ["load", shard, "-", "--replace"], ["drop", shard]:
        assert "one shard" in refusal(loaded, *command, stdin="a 1\n")


def test_names_that_cannot_be_sharded(loaded):
    assert "cannot hold '{'" in refusal(loaded, "load", "{t}", "-", "--shards", 2, stdin="a 1\n")


def test_the_most_shards(server):
    server.tool("load", "t", "-", "--shards", 4096, stdin=lines(OLD))
    assert server.tool("export", "t").raw == lines(dict(sorted(OLD.items())))
    server.tool("drop", "t")
    assert keys(server) == []
