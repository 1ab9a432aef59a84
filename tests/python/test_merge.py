"""`merge` against plain arithmetic and against the tool, and what it leaves when it fails."""

import random
from collections import defaultdict

import pytest
from redis import ResponseError
from redis.crc import key_slot

from harness import flavour, wait_until
from ngram_redis import Table, _staging

# Each source's settings, the weights, and the floor.
CASES = {
    "plain": ([{}, {}], None, None),
    "exact weights": ([{"tokens": "words"}, {}, {"shards": 3}], [3, -1, 2.0], 0),
    "fractions": ([{"shards": 5, "tokens": "chars"}, {"shards": 2}], [0.7, -0.35], None),
    "three fractions": ([{}, {"shards": 2}, {}], [0.5, 0.25, 0.25], 1),
    "floats": ([{}, {"values": "float"}], [0.1, 3], 2.5),
    "ids": ([{"ids": 12, "shards": 4}, {"ids": 12}], None, 10),
    "hashes": ([{"layout": "hashes", "bits": 9}, {}], [1, 2], None),
}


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

    sums = defaultdict(int)
    for source, weight in zip(sources, weights or [1, 1], strict=True):
        for gram, value in source.items():
            sums[gram] += value * (int(weight) if case == "exact weights" else weight)
    kind = float if case == "floats" else int
    expected = {gram: kind(total) for gram, total in sums.items() if floor is None or kind(total) >= floor}

    ours, reports = Table(server.redis, "ours"), []
    assert ours.merge(sources, weights, floor=floor, progress=lambda *report: reports.append(report)) == len(expected)
    assert dict(ours.items()) == expected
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


@pytest.mark.parametrize("old", [{}, {"shards": 3}], ids=str)
@pytest.mark.parametrize("other", [{}, {"shards": 2}], ids=str)
def test_a_table_can_be_its_own_source(server, old, other):
    week = table_of(server, "week", {"a": 10, "b": 1}, **old)
    today = table_of(server, "today", {"a": 1, "c": 4}, **other)
    assert week.merge([today, week], [1, 0.5], replace=True, floor=1) == 2
    assert week == {"a": 6, "c": 4}
    assert week.info().get("shards") == old.get("shards")
    week.drop()
    today.drop()
    assert server("DBSIZE") == 0


def test_a_hashes_table_is_replaced_or_added_to(server):
    week = table_of(server, "week", {"a": 10, "b": 1}, layout="hashes", bits=9)
    today = table_of(server, "today", {"a": 1, "c": 4}, shards=2)
    assert week.merge([today], [2.5], add=True) == 3
    assert week.merge([week, today], replace=True) == 3
    assert week == {"a": 13, "b": 1, "c": 14}
    with pytest.raises(ResponseError, match="use another name"):
        week.merge([today, week], [1, 0.5], replace=True, floor=1)
    other = Table(server.redis, "other")
    other.merge([today, week], [1, 0.5], floor=1)
    assert other == {"a": 7, "c": 11}
    assert week.merge([other], [0.5], replace=True, floor=4) == 1
    assert (week, week.info()["layout"], week.info()["bits"]) == ({"c": 5}, "hashes", 9)
    for table in (week, today, other):
        table.drop()
    wait_until(lambda: server("DBSIZE") == 0, "the old table's buckets to go")


@pytest.mark.parametrize("shards", [None, 3])
def test_the_floor_meets_the_result_of_an_addition(server, shards):
    table = table_of(server, "t", {"a": 5, "b": 2, "c": 1}, shards=shards)
    assert table.merge([table_of(server, "s", {"a": 1, "b": 2, "d": 1})], [-1], add=True, floor=1) == 2
    assert table == {"a": 4, "c": 1}
    assert Table(server.redis, "new").merge([table], add=True) == 2


@pytest.mark.parametrize("shards", [None, 3])
def test_a_replacement_inherits_the_settings_and_the_ttl(server, shards):
    table = table_of(server, "t", {"old": 1}, values="float", tokens="words", lowercase=True, order=2, shards=shards)
    server("EXPIRE", "t", 3600)
    before = table.info()
    table.merge([table_of(server, "s", {"a b": 2, "c": 1}, shards=2)], replace=True)
    assert repr(sorted(table.items())) == "[('a b', 2.0), ('c', 1.0)]"
    for field in ("settings", "layout", "shards"):
        assert table.info().get(field) == before.get(field)
    assert 3000 < server("TTL", "t") <= 3600


@pytest.mark.parametrize("shards", [None, 3])
@pytest.mark.parametrize("weights", [None, [0.5, 1.5]], ids=str)
def test_an_entry_lives_as_long_as_any_of_its_terms(server, shards, weights):
    first, second = table_of(server, "a", {}, shards=shards), table_of(server, "b", {})
    for table, ttls in [(first, {"own": 1000, "both": 2000, "kept": 1000}), (second, {"both": 3000, "kept": None})]:
        for gram, ttl in ttls.items():
            table.set(gram, 2, ttl=ttl)

    def thousands(table):
        return {gram: table.ttl(gram) and round(table.ttl(gram) / 1000) for gram in table}

    copy, added = Table(server.redis, "copy"), Table(server.redis, "added")
    copy.merge([first, second], weights)
    added.merge([first])
    added.merge([second], add=True)
    first.merge([first, second], weights, replace=True)
    assert thousands(copy) == thousands(first) == {"own": 1, "both": 3, "kept": None}
    assert thousands(added) == {"own": 1, "both": 2, "kept": 1}


def test_what_a_table_cannot_become_goes_under_another_name(server):
    counts, floats = table_of(server, "counts", {"a": 1}), table_of(server, "floats", {"a": 0.5}, values="float")
    shard = Table(server.redis, table_of(server, "sharded", {}, shards=1).info()["shard-keys"][0])
    with pytest.raises(ResponseError, match="use that table's name"):
        shard.merge([counts], replace=True)
    assert Table(server.redis, "sharded").merge([counts], replace=True) == 1
    refused = [(counts, [floats])]
    if flavour().version >= (7, 0):
        refused.append((table_of(server, "borrower", {}, layout="hashes", prefix="p:"), [counts]))
    for table, sources in refused:
        with pytest.raises(ResponseError, match="use another name"):
            table.merge(sources, replace=True)
        other = Table(server.redis, f"other {table.name}")
        other.merge(sources)
        assert other == sources[0]


def test_models_add_up_to_the_model_of_all_their_sentences(server):
    rng = random.Random(1)
    sentences = [" ".join(f"w{rng.randrange(40)}" for _ in range(rng.randrange(12))) for _ in range(4000)]
    whole, first, second = (table_of(server, name, {}, tokens="words", model=3) for name in ("whole", "a", "b"))
    for model, texts in [(whole, sentences), (first, sentences[:3000]), (second, sentences[3000:])]:
        model.count(texts)
    server.tool("merge", "tools", "a", "b")

    assert Table(server.redis, "new").merge([first, second]) == len(whole)

    reports, read = [], len(second)
    assert first.merge([first, second], replace=True, progress=lambda *report: reports.append(report)) == len(whole)
    assert reports[-2:] == [("reading", read, read), ("writing", read, read)]
    assert len(set(server("DEBUG", "DIGEST-VALUE", "whole", "tools"))) == 1
    probes = [*sentences[:50], "w1 never w2"]
    assert first == whole == Table(server.redis, "new")
    assert first.score_many(probes) == whole.score_many(probes) == Table(server.redis, "new").score_many(probes)

    # A model that goes on learning is read as it was.
    before = second.score_many(probes)
    first.merge([second], replace=True, progress=lambda *_: second.count(["w1 w2"]))
    assert first.score_many(probes) == before != second.score_many(probes)

    with pytest.raises(ResponseError, match=r"is a model.*use another name"):
        first.merge([whole], [2], replace=True)
    counts = Table(server.redis, "counts")
    counts.merge([whole], [2])
    assert [counts.info().get(field) for field in ("model", "preparation", "order")] == [None, ["markers"], 3]
    assert counts == {gram: 2 * count for gram, count in whole.items()}


@pytest.mark.parametrize("shards", [None, 3])
def test_a_failure_changes_nothing(server, shards):
    table = table_of(server, "t", {"kept": 1}, shards=shards)
    table_of(server, "large", {f"g{n}": n for n in range(9000)} | {"z": 2**62}, shards=shards)
    for name, settings in [("bytes", {"values": "bytes"}), ("ids", {"ids": 9})]:
        table_of(server, name, {"a": 1}, **settings)
    for tokens in ("chars", "words"):
        table_of(server, tokens, {"a": 1}, tokens=tokens)
    for step in ("lowercase", "break_punctuation"):
        table_of(server, step, {"a": 1}, tokens="words", **{step: True})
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
        (ResponseError, "prepared", ["lowercase", "break_punctuation"], {}),
        (ResponseError, "'z' would overflow", ["large", "large"], {}),
        (ResponseError, "'z' would overflow", ["large"], {"weights": [2], "replace": False, "add": True}),
        (ResponseError, None, ["t", "large"], {"progress": lose_the_staging_keys}),
        (InterruptedError, "stop", ["t", "large"], {"progress": interrupt}),
        (ValueError, "replace=True instead", ["t"], {"replace": False, "add": True}),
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


def test_a_staged_key_is_in_its_tables_slot():
    for name in (b"zh", b"", b"{user}:zh", b"a{b", b"a{}b", b"a}b", b"}{", b"{}{x}"):
        assert key_slot(_staging.in_slot_of(name, name + b":loading")) == key_slot(name)
