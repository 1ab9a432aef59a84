"""The methods that send grams joined, and those that look up a text's grams, on plain and sharded tables."""

import pytest
from redis import ResponseError

from harness import wait_until
from module.helpers import counts, stats
from ngram_redis import Table


@pytest.mark.parametrize(("values", "half"), [("int", 3), ("float", 0.25)])
def test_any_gram_can_be_among_many(create, values, half):
    table = create(values=values)
    for grams in (["", "北京", "\udcff"], ["of", b"\xfe", "the"], ["a\nb", "\n", "c"]):
        assert table.set_many(dict.fromkeys(grams, half)) == 3
        table.update(dict.fromkeys(grams, half))
        assert repr(table.get_many(["absent", *grams])) == repr([None, *[2 * half] * 3])
    assert len(table) == 9


def test_plain_grams_go_joined_and_keep_their_order(server):
    entries = counts(2500)
    for name, shards in [("plain", None), ("sharded", 3)]:
        table = Table(server.redis, name)
        table.create(shards=shards)
        server("CONFIG", "RESETSTAT")
        table.set_many(entries)
        table.update(iter(entries))
        assert table.get_many(iter(entries)) == [count + 1 for count in entries.values()]
        sent = {name.removeprefix("cmdstat_ngram.") for name in server.redis.info("commandstats")}
        assert sent & {"jset", "jincrby", "jget", "mset", "mincrby", "mget"} == {"jset", "jincrby", "jget"}


@pytest.mark.parametrize("value", [float("nan"), "many", 2**70, 0.5])
def test_a_bad_value_is_named_by_its_gram(server, value):
    with pytest.raises(ResponseError, match=r"at gram .b."):
        Table(server.redis, "t").set_many({"a": 1, "b": value})


def test_grams_of_texts(create):
    table = create(tokens="words", lowercase=True)
    table.count(["the cat saw the dog"], 2)
    assert table.grams("The cat ran", 2) == [[2, 1], [1, None], [None]]
    assert table.grams_many(["", "dog " + "x" * 2000], 3) == [[], [[1, None], [None]]]


def test_grams_of_floats_and_of_many_texts(create):
    table = create(tokens="chars", values="float")
    table.set_many({"北": 1.0, "北京": 0.5})
    assert repr(table.grams_many(["北京"] * 6000, 2)) == repr([[[1.0, 0.5], [None]]] * 6000)
    with pytest.raises(ResponseError, match=r"texts\[6000\].*UTF-8"):
        table.grams_many(["北京"] * 6000 + [b"\xff"], 2)


def test_grams_of_a_hashes_table(server):
    table = Table(server.redis, "t")
    table.create(tokens="words", layout="hashes")
    table["a b"] = 2
    assert table.grams("a b", 2) == [[None, 2], [None]]


@pytest.mark.parametrize("shards", [None, 3])
@pytest.mark.parametrize("client", ["python", "tool"])
def test_compact_reaches_every_shard(server, shards, client):
    table = Table(server.redis, "t")
    table.create(shards=shards)
    table.set_many(counts(3000))
    wait_until(lambda: table.info()["compaction"] is None, "the table to settle")
    before = stats(server)["ngram_compactions"]
    if client == "python":
        table.compact()
    else:
        server.tool("compact", "t")
    wait_until(lambda: table.info()["compaction"] is None, "the compaction's end")
    assert stats(server)["ngram_compactions"] >= before + (shards or 1)
    assert {gram.encode(): count for gram, count in table.items()} == counts(3000)
