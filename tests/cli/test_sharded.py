"""Sharded tables: how they are made, replaced and left by a failure."""

import re

import pytest

from cli.helpers import Proxy, as_json, contents, is_chunk, is_exec_of_swap, keys, lines, refusal, sample, settings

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


def test_replace_keeps_the_settings(loaded):
    for flags in "--shards 5", "--tokens chars", "--ids 9", "--values float":
        assert "shard by shard" in refusal(loaded, "load", "t", "-", "--replace", *flags.split(), stdin=lines(NEW))
    assert ages(loaded) == ["old"] * 4
    loaded.tool("load", "t", "-", "--replace", stdin=lines(NEW))
    assert ages(loaded) == ["new"] * 4
    assert [loaded("TTL", key) for key in keys(loaded)] == [-1] * 5


def test_add(loaded):
    loaded.tool("load", "t", "-", "--add", stdin=lines(dict.fromkeys(OLD, 1)))
    assert ages(loaded) == ["new"] * 4


def test_a_plain_table_becomes_sharded(server):
    server.tool("load", "t", "-", "--layout", "hashes", stdin=lines(OLD))
    server.tool(*SHARDED, "--replace", stdin=lines(NEW))
    assert ages(server) == ["new"] * 4
    assert len(keys(server)) == 5


def test_a_failure_before_the_swap_leaves_every_shard_old(loaded):
    with Proxy(loaded, is_chunk, nth=4, cut=True) as proxy:
        assert "t is unchanged" in refusal(proxy, *SHARDED, "--replace", stdin=lines(NEW))
    assert ages(loaded) == ["old"] * 4
    assert len(keys(loaded)) == 5


def lapse(server):
    return lambda _: server("DEL", *server("KEYS", "*:loading:*"))


def test_a_failure_in_the_swap_leaves_whole_shards_and_says_which(loaded):
    with Proxy(loaded, is_exec_of_swap(), lapse(loaded), nth=3) as proxy:
        assert "2 of the 4 shards of t are new" in refusal(proxy, *SHARDED, "--replace", stdin=lines(NEW))
    assert ages(loaded) == ["new", "new", "old", "old"]
    assert len(keys(loaded)) == 5
    loaded.tool(*SHARDED, "--replace", stdin=lines(NEW))
    assert ages(loaded) == ["new"] * 4


def test_a_shard_whose_swap_is_in_doubt_is_whole(loaded):
    with Proxy(loaded, is_exec_of_swap(), nth=2, cut=True) as proxy:
        message = refusal(proxy, *SHARDED, "--replace", stdin=lines(NEW))
    assert "first 1 of the 4 shards of t are new, the next is wholly old or wholly new" in message
    assert ages(loaded) == ["new", "new", "old", "old"]


@pytest.mark.parametrize("cut", [False, True])
def test_a_new_table_appears_whole_or_not_at_all(server, cut):
    with Proxy(server, is_exec_of_swap(), (lambda _: None) if cut else lapse(server), nth=3, cut=cut) as proxy:
        assert "t is unchanged" in refusal(proxy, *SHARDED, stdin=lines(NEW))
    assert keys(server) == []


def test_shards_without_their_table(loaded):
    loaded("DEL", "t")
    assert "drop --shards 4" in refusal(loaded, *SHARDED, stdin=lines(NEW))
    loaded.tool(*SHARDED, "--replace", stdin=lines(NEW))
    assert ages(loaded) == ["new"] * 4
    assert "that many" in refusal(loaded, "drop", "t", "--shards", 2)
    loaded("DEL", "t")
    assert as_json(loaded, "drop", "t", "--shards", 4)["shards"] == 4
    assert keys(loaded) == []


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
    taken = shard_keys(loaded)[3]
    loaded("FLUSHALL")
    loaded("SET", taken, "precious")
    assert re.search("already holds a string", refusal(loaded, *SHARDED, "--replace", stdin="a 1\n"))
    assert keys(loaded) == [taken]


def test_the_most_shards(server):
    server.tool("load", "t", "-", "--shards", 4096, stdin=lines(OLD))
    assert server.tool("export", "t").raw == lines(dict(sorted(OLD.items())))
    server.tool("drop", "t")
    assert keys(server) == []
