"""What does not vary with the kind of client."""

import asyncio
from collections import Counter
from fractions import Fraction

import pandas
import pytest
import redis.asyncio
from redis import ResponseError

from ngram_redis import AsyncTable, Table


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


@pytest.mark.parametrize("shards", [None, 3])
def test_assignment_keeps_a_ttl(server, shards):
    table = Table(server.redis, "t")
    table.create(shards=shards)
    table.set("a", 1, ttl=3600)
    table["a"] += 1
    assert (table["a"], 3000 < table.ttl("a") <= 3600) == (2, True)
    table.set("a", 5)
    assert table.ttl("a") is None


def test_numbers_of_other_types_are_converted(server):
    table = Table(server.redis, "t")
    table.create(values="float")
    table.update({"a": Fraction(1, 4), "b": True})
    assert table == {"a": 0.25, "b": 1.0}
    with pytest.raises(ResponseError, match="packed INT"):
        table.total()
    assert sum(table.values()) == 1.25


def test_a_pandas_series(server):
    table = Table(server.redis, "t")
    words = pandas.Series(["北京", "上海", "北京"], index=["x", "y", "z"])
    table.update(words)
    assert table == {"北京": 2, "上海": 1}
    table.update(words.value_counts())
    table.update(pandas.Series([5, 6], index=["twice", "twice"], dtype=object))
    table.subtract(pandas.Series({"上海": 3}, dtype="uint8"))
    table.update(pandas.Series([], dtype="int64"))
    assert table == {"北京": 4, "上海": -1, "twice": 11}
    assert table.set_many(pandas.Series({"北京": 7, "new": 1})) == 1
    assert table.set_many(pandas.Series([("pair", 8)])) == 1
    assert table.get_many(pandas.Series(["北京", "pair"])) == [7, 8]
    with pytest.raises(TypeError, match="not int"):
        table.update(pandas.Series([1, 2]))


def test_a_pipeline_is_refused(server, cluster):
    with cluster.client() as client:
        for pipeline in (server.redis.pipeline(), client.pipeline()):
            with pytest.raises(TypeError, match="not a pipeline"):
                Table(pipeline, "t")
    for client in (redis.asyncio.Redis.from_url(server.url), redis.asyncio.RedisCluster.from_url(cluster.url)):
        with pytest.raises(TypeError, match="not a pipeline"):
            AsyncTable(client.pipeline(), "t")


def test_the_advice_in_errors_works(server):
    table, elsewhere = Table(server.redis, "t"), Table(server.client(), "source")
    with pytest.raises(ResponseError, match="create one with tokens="):
        table.discover()
    elsewhere.create(tokens="chars")
    elsewhere.count(["甲茶馆一", "乙茶馆二", "丙茶馆三", "丁茶馆四"], 3)
    with pytest.raises(ValueError, match="give its name"):
        table.merge([elsewhere])
    table.merge([elsewhere.name])
    assert [word.gram for word in table.discover(min_pmi=1)] == ["茶馆"]
    with pytest.raises(ResponseError, match="give replace=True or add=True"):
        table.merge(["source"])
    with pytest.raises(ValueError, match="give replace=True instead"):
        table.merge(["t", "source"], add=True)
    for sources, mode, count in [(["source"], "add", 8), (["source"], "replace", 4), (["t", "source"], "replace", 8)]:
        table.merge(sources, **{mode: True})
        assert table["茶馆"] == count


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


@pytest.mark.parametrize("tokens", ["chars", "words"])
def test_counting_goes_in_short_commands(start_server, tokens):
    server = start_server(slowlog_log_slower_than=0, slowlog_max_len=10_000)
    join = " ".join if tokens == "words" else "".join
    lines = [[chr(0x4E00 + (n * n + at) % 50) for at in range(20)] for n in range(500)]
    lines.append([token for line in lines for token in line])
    table = Table(server.redis, "t")
    table.create(tokens=tokens)
    grams = Counter(join(line[at : at + n]) for line in lines for n in range(1, 6) for at in range(len(line) - n + 1))
    assert table.count(map(join, lines), 5) == grams.total()
    assert table == grams
    counts = [entry[3] for entry in server("SLOWLOG", "GET", 10_000) if entry[3][0] == b"NGRAM.COUNT"]
    assert sum(len(words[3:]) for words in counts) == 500
    assert max(len(words[3:]) for words in counts) * 20 * 5 <= 2000
    with pytest.raises(TypeError, match="needs an order"):
        table.count(["a"])


@pytest.mark.parametrize("options", [{}, {"max_connections": 1}, {"single_connection_client": True}], ids=str)
def test_many_scores_keep_their_order(connect, server, options):
    table = connect(server, **options)("t")
    table.create(tokens="chars")
    table.count(["abcdefghij"], 1)
    lengths = [n * n % 41 for n in range(12_000)]
    texts = ["a" * length for length in lengths]
    assert table.score_many(texts) == pytest.approx([-length for length in lengths])
    for at in (0, 2000, 11_999):
        with pytest.raises(ResponseError, match="UTF-8"):
            table.score_many([*texts[:at], b"\xff", *texts[at:]])
    assert table.score("abc") == pytest.approx(-3)


def test_most_common_scans_only_if_it_must(start_server):
    server = start_server()
    server("NGRAM.MSET", "t", "a", 1, "b", 2)
    for user, refused in [("ranker", "-ngram.scan"), ("scanner", "-ngram.top")]:
        server("ACL", "SETUSER", user, "on", ">secret", "~*", "+@all", refused)
        assert Table(server.client(username=user, password="secret"), "t").most_common(1) == [("b", 2)]


def test_a_failed_create_changes_nothing(server):
    table = Table(server.redis, "t")
    table.create(shards=4)
    table["kept"] = 1
    with pytest.raises(ResponseError):
        table.create(shards=4)
    assert table == {"kept": 1}
    assert server("DBSIZE") == 5
    table.drop()
    server("SET", "t", "somebody's")
    with pytest.raises(ResponseError):
        table.create(shards=4)
    assert server("KEYS", "*") == [b"t"]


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
    assert table["a"] == 9

    other.drop()
    other.create(values="bytes")
    other["a"] = b"0.5"
    assert table["a"] == b"0.5"

    other.drop()
    other.create(values="float")
    assert (table.increment("a", 0.5), table["a"]) == (0.5, 0.5)

    for order in (2, 3):
        other.drop()
        other.create(tokens="words", order=order)
        assert table.count(["a b c"]) == {2: 5, 3: 6}[order]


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


@pytest.mark.parametrize("shards", [None, 3])
def test_a_table_is_created_with_its_preparation(server, shards):
    table = Table(server.redis, "t")
    steps = {"lowercase": True, "break_punctuation": True, "ignore_spaces": True, "markers": True}
    table.create(tokens="chars", shards=shards, order=3, **steps)
    for key in ("t", *table.info().get("shard-keys", [])):
        info = Table(server.redis, key).info()
        assert (info["preparation"], info["order"]) == (["lowercase", "breakpunctuation", "ignorespaces", "markers"], 3)


def test_values_add_up_where_there_is_no_total(server):
    table = Table(server.redis, "t")
    table.create(values="float")
    table.update({"a": 0.5, "b": 2})
    with pytest.raises(ResponseError, match=r"add up values\(\) instead"):
        table.total()
    assert sum(table.values()) == 2.5
