"""Each test runs sync and asyncio, on a server and a cluster, in RESP2 and RESP3, decoded or not, plain and sharded."""

import math
import time
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest
from redis import ResponseError

from harness import wait_until


def test_counts(create):
    table = create()
    assert (table["北京"], table.get("北京"), table.get("北京", 7), "北京" in table, len(table)) == (
        0,
        None,
        7,
        False,
        0,
    )
    assert table.set("北京", 100) is True
    assert table.set("北京", 1, nx=True) is False
    assert table.set("上海", 1, xx=True) is False
    assert table.set_many({"北京": 5, "zero": 0, "": 2**63 - 1}) == 2
    assert (table["北京".encode()], "zero" in table, table.get("zero", 7)) == (5, True, 0)
    assert table.increment("北京") == 6
    assert table.increment("北京", -7, floor=0) is None
    assert table.increment("北京", -6, floor=0) == 0
    with pytest.raises(ResponseError, match="overflow"):
        table.increment("")
    table.set("other", 2**63 - 1)
    assert table.total() == 2**64 - 2
    assert table.delete("other", "", "absent") == 2
    assert table.delete() == 0
    assert sorted(table) == ["zero", "北京"]
    assert (table.exists(), table.drop(), table.exists(), table.drop(), len(table)) == (True, True, False, False, 0)


def test_batches_agree_with_a_counter(create):
    table, counter = create(), Counter()
    for target in (table, counter):
        target.update(f"g{n * n % 2503}" for n in range(5100))
        target.update({"g1": 40, "new": 3})
        target.subtract(["g4", "negative"])
    assert dict(table.scan()) == counter
    assert (len(table), table.total(), table.info()["entries"]) == (len(counter), counter.total(), len(counter))
    assert dict(table.scan("g12")) == {gram: n for gram, n in counter.items() if gram.startswith("g12")}
    grams = [f"g{n}" for n in range(1200)] * 2
    assert table.get_many(grams) == [counter.get(gram) for gram in grams]
    assert table.get_many([]) == []
    assert table.most_common(3) == sorted(counter.items(), key=lambda entry: (-entry[1], entry[0]))[:3]


def test_floats_and_bytes(create):
    weights = create("weights", values="float")
    weights.set_many([("a", 0.1), ("b", 3)])
    assert weights.increment("a", 0.2) == 0.1 + 0.2
    found = [weights["b"], weights["absent"], weights.get("b"), *weights.get_many(["b"]), dict(weights.scan())["b"]]
    assert [repr(value) for value in found] == ["3.0", "0.0", "3.0", "3.0", "3.0"]

    blobs = create("blobs", values="bytes")
    blobs.set_many({b"\xff\0": b"\xfe\0", "text": "北京", "empty": b""})
    assert dict(blobs.scan()) == {"\udcff\0": b"\xfe\0", "text": "北京".encode(), "empty": b""}
    assert blobs.get_many(["\udcff\0", "absent", "empty"]) == [b"\xfe\0", None, b""]
    with pytest.raises(KeyError):
        blobs["absent"]


def test_ttls(create):
    table = create()
    table.set("a", 1, ttl=timedelta(minutes=2))
    table.set("a", 2, keep_ttl=True)
    table.set("b", 1, expires_at=time.time() + 500)
    table.set("c", 1)
    assert (60 < table.ttl("a") <= 120, 440 < table.ttl("b") < 501, table.ttl("c")) == (True, True, None)
    assert (table.persist("a"), table.persist("a"), table.ttl("a")) == (True, False, None)
    assert (table.expire("a", 99.5), table.expire("absent", 100)) == (True, False)
    assert 40 < table.ttl("a") <= 100
    assert table.expire_at("c", datetime.now(timezone.utc) + timedelta(hours=1))
    assert 3540 < table.ttl("c") < 3601
    table.set("c", 1, ttl=0.005)
    wait_until(lambda: "c" not in table)
    with pytest.raises(KeyError):
        table.ttl("c")


def test_language(create):
    table = create(tokens="words")
    assert table.count(["the cat sat", "the cat ran", "a dog  sat"], 2) == 15
    assert table.info()["orders"] == [(1, 6, 9), (2, 5, 6)]
    assert table.next("cat") == [("ran", 1), ("sat", 1)]
    assert table.next(" cat ", partial="s") == [("sat", 1)]
    assert table.next(top=4) == [("cat", 2), ("sat", 2), ("the", 2), ("a", 1)]
    assert len(table.next(top=None)) == 6
    expected = [math.log10(2 / 9), math.log10(2 / 2), math.log10(0.4 * 1 / 9), math.log10(0.4 * 0.1 / 9)]
    tokens = table.score_tokens("the cat dog emu")
    assert [(token.token, token.order) for token in tokens] == [("the", 1), ("cat", 2), ("dog", 1), ("emu", 0)]
    assert [token.log10 for token in tokens] == pytest.approx(expected)
    assert table.score_many(["the cat dog emu", ""]) == pytest.approx([sum(expected), 0])
    assert table.score("the cat emu", order=1, total=100, unseen=-20) == pytest.approx(2 * math.log10(0.02) - 20)
    assert table.prune(2, order=2) == 4
    assert table.prune(2) == 3
    assert sorted(table) == ["cat", "sat", "the", "the cat"]


def test_questions_about_the_whole_table(create):
    table = create(tokens="words")
    table.count(["one of the cats", "some of the dogs", "one of us"], 3)
    assert table.top(3) == table.most_common(3) == [("of", 3), ("of the", 2), ("one", 2)]
    assert table.top(2, prefix="of t") == [("of the", 2), ("of the cats", 1)]
    assert table.top(like="* of the") == [("one of the", 1), ("some of the", 1)]
    assert table.top(1, order=3) == [("of the cats", 1)]
    assert table.next("none of", backoff=True) == [("the", 2), ("us", 1)]
    assert table.next("none of") == []
    entries = len(table)
    assert table.scale(2.5, floor=3) == entries - 5
    assert dict(table.scan()) == {"of": 7, "of the": 5, "one": 5, "one of": 5, "the": 5}


def test_the_same_questions_of_floats(create):
    table = create(values="float", tokens="chars")
    table.set_many({"北": 4, "北京": 2.5, "北方": 0.5, "北海": 0})
    assert repr(table.top(2)) == repr(table.most_common(2)) == "[('北', 4.0), ('北京', 2.5)]"
    assert table.next("东北", backoff=True) == [("京", 2.5), ("方", 0.5)]
    assert (table.scale(0.5), table.prune(0.25)) == (0, 1)
    assert dict(table.scan()) == {"北": 2.0, "北京": 1.25, "北方": 0.25}


def test_a_count_over_a_window(create):
    table = create()
    assert (table.increment("a", ttl=timedelta(minutes=2)), table.increment("a", 2, ttl=5000)) == (1, 3)
    assert 60 < table.ttl("a") <= 120


def test_merge_and_discover(create, open_table):
    today = create("today", tokens="chars")
    today.count(["甲茶馆一", "乙茶馆二"], 3)
    create("yesterday", tokens="chars").count(["丙茶馆三", "丁茶馆四"], 3)
    both = open_table("both")
    assert both.merge([today, "yesterday"]) == 27
    assert both.discover(min_pmi=1) == [("茶馆", 4, 2.0, 2.0, 2.0)]
    assert both.merge(["both", "today"], [0.5, 2], floor=3, replace=True) == 3
    assert dict(both.scan()) == {"茶": 6, "茶馆": 6, "馆": 6}


def test_a_model(open_table):
    model = open_table("model")
    model.create(tokens="words", model=3)
    model.count(["the cat sat", "the cat ran", "a dog sat"])
    assert (model.info()["model"], model["<s> the"], model.next("cat sat")) == (3, 2, [])
    tokens = model.score_tokens("the cat sat")
    assert [token.token for token in tokens] == ["the", "cat", "sat", "</s>"]
    whole = model.score("the cat sat")
    assert whole == pytest.approx(sum(token.log10 for token in tokens))
    assert model.score("the cat sat", end=False) == pytest.approx(whole - tokens[-1].log10)
    assert model.perplexity("the cat sat") == pytest.approx(10 ** (-whole / 4))

    vocabulary = ["the", "cat", "sat", "ran", "a", "dog", "unknown"]
    alone = model.score_many(vocabulary, start=False, end=False)
    assert sum(10**score for score in [*alone, model.score("", start=False)]) == pytest.approx(1)
    assert model.perplexity_many(vocabulary, start=False, end=False) == pytest.approx([10**-score for score in alone])
    with pytest.raises(ResponseError):
        model.score("the cat", alpha=0.4)
