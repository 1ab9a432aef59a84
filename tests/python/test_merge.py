"""`merge` against plain arithmetic and against the tool, and what it leaves when it fails."""

import random
from collections import defaultdict

import pytest
from redis import ResponseError
from redis.crc import key_slot

from harness import wait_until
from ngram_redis import Table, _sorting, _staging

# Each source's settings, the weights, and the floor.
CASES = {
    "plain": ([{}, {}], None, None),
    "exact weights": ([{"tokens": "words"}, {}, {"shards": 3}], [3, -1, 2.0], 0),
    "fractions": ([{"shards": 5, "tokens": "chars"}, {"shards": 2}], [0.7, -0.35], None),
    "floats": ([{}, {"values": "float"}], [0.1, 3], 2.5),
    "ids": ([{"ids": 12, "shards": 4}, {"ids": 12}], None, 10),
    "hashes": ([{"layout": "hashes", "bits": 9}, {}], [1, 2], None),
}


@pytest.fixture(autouse=True)
def small_runs(monkeypatch):
    monkeypatch.setattr(_sorting, "RUN_BYTES", 200_000)


def table_of(server, name, entries, **settings):
    table = Table(server.redis, name)
    table.create(**settings)
    table.set_many(entries)
    return table


@pytest.mark.parametrize("case", CASES)
def test_the_sum(server, case):
    settings, weights, floor = CASES[case]
    rng = random.Random(case)
    grams = [bytes(rng.choices(b"ab \0\xe5\x8c\xff", k=rng.choice([0, 3, 6, 7, 8, 1024]))) for _ in range(6000)]
    sources = []
    for index, options in enumerate(settings):
        entries = {gram: rng.choice([-5, 0, 1, 7, 30, 2**58 + 1]) for gram in rng.sample(grams, 4000)}
        sources.append(table_of(server, f"s{index}", entries, **options))
        if case != "hashes":
            sources[-1].expire(next(iter(entries)), 3600)

    sums = defaultdict(int)
    for source, weight in zip(sources, weights or [1, 1], strict=True):
        for gram, value in source.items():
            sums[gram] += value * (int(weight) if case == "exact weights" else weight)
    kind = float if case == "floats" else int
    expected = {gram: kind(total) for gram, total in sums.items() if floor is None or kind(total) >= floor}

    ours, reports = Table(server.redis, "ours"), []
    assert ours.merge(sources, weights, floor=floor, progress=lambda *report: reports.append(report)) == len(expected)
    assert dict(ours.items()) == expected
    assert ours.info()["expiring"] == 0
    assert {server("TTL", key) for key in server("KEYS", "ours*")} == {-1}
    read = sum(map(len, sources))
    assert ("reading", read, None if case == "hashes" else read) in reports
    assert reports[-1] == ("writing", read, read)

    options = {"weights": weights and ",".join(map(str, weights)), "min": floor}
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    server.tool("merge", "tools", *(source.name for source in sources), *flags)
    tools = Table(server.redis, "tools")
    assert dict(tools.items()) == expected
    for field in ("layout", "values", "tokens", "ids", "shards"):
        assert ours.info().get(field) == tools.info().get(field)


@pytest.mark.parametrize("old", [{}, {"shards": 3}, {"layout": "hashes", "bits": 9}], ids=str)
@pytest.mark.parametrize("other", [{}, {"shards": 2}], ids=str)
def test_a_table_can_be_its_own_source(server, old, other):
    week = table_of(server, "week", {"a": 10, "b": 1}, **old)
    today = table_of(server, "today", {"a": 1, "c": 4}, **other)
    assert week.merge([today, week], [1, 0.5], replace=True, floor=1) == 2
    assert week == {"a": 6, "c": 4}
    assert week.info().get("shards") == old.get("shards", other.get("shards"))
    week.drop()
    today.drop()
    wait_until(lambda: server("DBSIZE") == 0, "the old table's buckets to go")


def test_models_add_up_to_the_model_of_all_their_sentences(server):
    rng = random.Random(1)
    sentences = [" ".join(f"w{rng.randrange(40)}" for _ in range(rng.randrange(12))) for _ in range(4000)]
    whole, first, second = (table_of(server, name, {}, tokens="words", model=3) for name in ("whole", "a", "b"))
    for model, texts in [(whole, sentences), (first, sentences[:3000]), (second, sentences[3000:])]:
        model.count(texts)
    server.tool("merge", "tools", "a", "b")

    reports, read = [], len(first) + len(second)
    assert first.merge([first, second], replace=True, progress=lambda *report: reports.append(report)) == len(whole)
    assert reports[-1] == ("reading", read, read)
    assert len(set(server("DEBUG", "DIGEST-VALUE", "whole", "a", "tools"))) == 1
    with pytest.raises(ResponseError, match="changed while"):
        first.merge([second], replace=True, progress=lambda *_: second.count(["w1"]))

    first.merge([whole], [2], replace=True)
    assert first.info().get("model") is None
    assert first == {gram: 2 * count for gram, count in whole.items()}


@pytest.mark.parametrize("shards", [None, 3])
def test_a_failure_changes_nothing(server, shards):
    table = table_of(server, "t", {"kept": 1}, shards=shards)
    table_of(server, "large", {f"g{n}": n for n in range(9000)} | {"z": 2**62}, shards=shards)
    for name, settings in [("bytes", {"values": "bytes"}), ("ids", {"ids": 9})]:
        table_of(server, name, {"a": 1}, **settings)
    for tokens in ("chars", "words"):
        table_of(server, tokens, {"a": 1}, tokens=tokens)
    before = server.digest()

    def lose_the_staging_keys(stage, done, total):
        if keys := server("KEYS", "*:loading:*"):
            assert all(0 < server("TTL", key) <= 60 for key in keys)
            server("DEL", keys[0])

    def interrupt(stage, done, total):
        if stage == "writing":
            raise InterruptedError("stop")

    for error, message, sources, options in [
        (ResponseError, "exists", ["large"], {"replace": False}),
        (ResponseError, "no table 'absent'", ["large", "absent"], {}),
        (ResponseError, "INT and FLOAT", ["bytes"], {}),
        (ResponseError, "agree", ["large", "ids"], {}),
        (ResponseError, "agree", ["chars", "words"], {}),
        (ResponseError, "'z' would overflow", ["large", "large"], {}),
        (ResponseError, "no entries", ["large"], {"weights": [0], "floor": 1}),
        (ResponseError, None, ["large"], {"progress": lose_the_staging_keys}),
        (InterruptedError, "stop", ["large"], {"progress": interrupt}),
        (ValueError, "a weight for each", ["large"], {"weights": [1, 2]}),
        (ValueError, "finite", ["large"], {"weights": [float("inf")]}),
        (ValueError, "another client", [Table(server.client(db=1), "large")], {}),
        (TypeError, "not one", "large", {}),
        (TypeError, "not one", table, {}),
    ]:
        with pytest.raises(error, match=message):
            table.merge(sources, **{"replace": True} | options)
        assert server.digest() == before, message


@pytest.mark.parametrize("shards", [None, 3])
def test_a_table_created_meanwhile_is_kept(server, shards):
    source, table = table_of(server, "source", {"a": 1}, shards=shards), Table(server.redis, "t")
    with pytest.raises(ResponseError):
        table.merge([source], progress=lambda *_: server("NGRAM.SET", "t", "theirs", 1))
    assert table == {"theirs": 1}
    assert server("KEYS", "t*") == [b"t"]


def test_the_names_of_staging_keys_and_shards(server):
    for name in (b"zh", b"", b"{user}:zh", b"a{b", b"a{}b", b"a}b", b"}{", b"{}{x}"):
        assert key_slot(_staging._beside(name, "loading")) == key_slot(name)
    server("NGRAM.CREATE", "zh", "SHARDS", 48)
    info = server("NGRAM.INFO", "zh")
    assert list(_staging.shard_keys(b"zh", 48)) == info[info.index(b"shard-keys") + 1]
