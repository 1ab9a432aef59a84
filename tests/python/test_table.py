"""What does not vary with the kind of client."""

import asyncio
from collections import Counter
from fractions import Fraction

import pytest
import redis.asyncio
from redis import ResponseError

from harness import wait_until
from ngram_redis import AsyncTable, MissingShardError, Table


@pytest.mark.parametrize("settings", [None, {"shards": 3}, {"layout": "hashes", "bits": 9}], ids=str)
def test_counter_syntax(server, settings):
    table = Table(server.redis, "t")
    if settings:
        table.create(**settings)
    assert not table
    table["北京"] = 2
    table["上海"] += 5
    table.update("aab")
    del table["b"], table["absent"]
    expected = Counter({"北京": 2, "上海": 5, "a": 2})
    assert table == expected
    assert Counter(table) == dict(table) == dict(table.items()) == expected
    assert (len(table), sorted(table.values()), table.keys() & {"a", "z"}) == (3, [2, 2, 5], {"a"})
    assert (("a", 2) in table.items(), ("z", 0) in table.items(), 5 in table.values()) == (True, False, True)
    assert 7 not in table
    assert table.most_common() == [("上海", 5), ("a", 2), ("北京", 2)]
    assert table.drop()
    assert server("DBSIZE") == 0


def test_numbers_of_other_types_are_converted(server):
    table = Table(server.redis, "t")
    table.create(values="float")
    table.update({"a": Fraction(1, 4), "b": True})
    assert table == {"a": 0.25, "b": 1.0}
    with pytest.raises(ResponseError, match="packed INT"):
        table.total()


def test_mistakes_are_named(server):
    table = Table(server.redis, "t")
    for call in (table.get_many, table.score_many, lambda text: table.count(text, 2)):
        with pytest.raises(TypeError, match="not one string"):
            call("北京")
    with pytest.raises(TypeError, match="not tuple"):
        table.update([("北京", 3)])
    with pytest.raises(TypeError, match="AsyncTable"):
        Table(redis.asyncio.Redis.from_url(server.url), "t")
    with pytest.raises(TypeError, match="blocking"):
        AsyncTable(server.redis, "t")
    with pytest.raises(TypeError, match="not iterable"):
        assert "北京" in AsyncTable(redis.asyncio.Redis.from_url(server.url), "t")
    server("SET", "t", "a string")
    with pytest.raises(ResponseError, match=r"^WRONGTYPE"):
        table["北京"]


def test_a_failed_create_changes_nothing(server):
    table = Table(server.redis, "t")
    table.create(shards=4)
    table["kept"] = 1
    with pytest.raises(ResponseError):
        table.create(shards=4)
    assert table == {"kept": 1}
    in_the_way = table.info()["shard-keys"][2]
    table.drop()
    server("SET", in_the_way, "somebody's")
    with pytest.raises(ResponseError):
        table.create(shards=4)
    assert server("KEYS", "*") == [in_the_way]


def test_an_open_table_follows_changes_of_layout(server):
    table, other = Table(server.redis, "t"), Table(server.redis, "t")
    assert table["a"] == 0
    other.create(values="float")
    other["a"] = 0.5
    assert table["a"] == 0.5

    other.drop()
    other.create(shards=4)
    table.update(["a", "b", "b"])
    assert other == {"a": 1, "b": 2}

    other.drop()
    other["a"] = 9
    wait_until(lambda: table["a"] == 9, "the table to be seen as plain again")


def test_a_lost_shard_is_an_error_and_not_an_empty_answer(server):
    table = Table(server.redis, "t")
    table.create(shards=4)
    server("DEL", table.info()["shard-keys"][1])
    for call in (lambda: table["a"], table.info):
        with pytest.raises(MissingShardError, match="t:1"):
            call()
    assert table.drop()
    assert server("DBSIZE") == 0


def test_the_tool_and_the_client_read_each_others_shards(server):
    counts = {f"w{n % 97} x{n}": n for n in range(1, 3000)}
    lines = "".join(f"{gram}\t{count}\n" for gram, count in counts.items())
    server.tool("load", "loaded", "-", "--shards", 7, "--tokens", "words", stdin=lines)
    assert Table(server.redis, "loaded").get_many(counts) == list(counts.values())

    written = Table(server.redis, "written")
    written.create(shards=7, tokens="words")
    written.set_many(counts)
    assert set(lines.splitlines()) <= set(server.tool("export", "written").stdout.splitlines())


def test_tasks_share_one_table(server):
    async def count():
        async with redis.asyncio.Redis.from_url(server.url) as client:
            table = AsyncTable(client, "t")
            await table.create(shards=3)
            await asyncio.gather(*(table.update(["a", "b", f"c{n}"]) for n in range(20)))
            return await table["a"], await table.length()

    assert asyncio.run(count()) == (20, 22)
