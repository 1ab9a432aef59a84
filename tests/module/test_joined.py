"""JGET, JSET and JINCRBY, against the commands that take an argument for each gram."""

import json
import random

import pytest

from module.helpers import MAX_INT, assert_same_data, both_layouts, counts, flat, refused, scan, stats

GRAMS = [b"", b"of", b"of the", "北京".encode(), b"a\nb", b"\xff\x00", b"x" * 1024]


@both_layouts
@pytest.mark.parametrize("options", [(), ("IDS", 12)], ids=["grams", "ids"])
@pytest.mark.parametrize(
    ("kind", "numbers"),
    [
        ("INT", [0, 1, -7, MAX_INT // 2, -(2**62), 2**53 + 1, 300]),
        ("FLOAT", [0.0, 1.0, 0.1, -2.5e-300, 5e-324, 8e307, 1e16]),
    ],
)
def test_they_do_what_the_plain_commands_do(server, layout, options, kind, numbers):
    for key in ("joined", "plain"):
        server("NGRAM.CREATE", key, "LAYOUT", layout, "VALUES", kind, *options)
    pairs, joined = flat(zip(GRAMS, numbers, strict=True)), b"<>".join(GRAMS)
    for ours, theirs in [("JSET", "MSET"), ("JINCRBY", "MINCRBY")]:
        new = server(f"NGRAM.{ours}", "joined", "<>", joined, json.dumps(numbers))
        assert new == server(f"NGRAM.{theirs}", "plain", *pairs)
        assert scan(server, "joined") == scan(server, "plain")
    found = json.loads(server("NGRAM.JGET", "joined", "<>", b"absent<>" + joined))
    assert repr(found) == repr([None, *(2 * number for number in numbers)])


def test_a_missing_key_reads_as_empty_and_is_made_by_a_write(server):
    assert server("NGRAM.JGET", "t", ",", "") == b"[null]"
    assert server("NGRAM.JINCRBY", "t", ",", "a,b,a,", "[1, 2, 3, 4]") == 3
    assert scan(server, "t") == {b"a": 4, b"b": 2, b"": 4}


def test_a_long_read_goes_to_a_worker(server):
    entries = counts(5000)
    server("NGRAM.JSET", "t", "\n", b"\n".join(entries), json.dumps(list(entries.values())))
    before = stats(server)
    grams = random.Random(1).sample([*entries, b"absent"], 5001)
    assert json.loads(server("NGRAM.JGET", "t", "\n", b"\n".join(grams))) == [entries.get(gram) for gram in grams]
    growth = {name: stats(server)[f"ngram_{name}"] - before[f"ngram_{name}"] for name in ("threaded_reads", "hits")}
    assert growth == {"threaded_reads": 1, "hits": 5000}


@pytest.mark.parametrize("command", ["NGRAM.JSET", "NGRAM.JINCRBY"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("", "ab", "[1,2]"), "separator must have"),
        ((",", "a,b", "[1]"), "each of the 2 grams"),
        ((",", "a,b", "[1,2,3]"), "each of the 2 grams"),
        ((",", "a", "[]"), "each of the 1 grams"),
        ((",", "a,b", "[[1,2]]"), "each of the 2 grams"),
        ((",", "a,b", "1,2"), "JSON array"),
        ((",", "a,b", "[1,2"), "JSON array"),
        ((",", "a", b"[\xff]"), "JSON array"),
        ((",", "a", "[" * 100_000), "JSON array"),
        ((",", "a,b", "[1,null]"), "integer.*at gram .b."),
        ((",", "a,b", "[1,2.5]"), "integer.*at gram .b."),
        ((",", "a,b", f"[1,{MAX_INT + 1}]"), "integer.*at gram .b."),
        ((",", "a," + "b" * 1025, "[1,2]"), "1,?024"),
        ((",", "," * 1_000_000, "[1]"), "at most 1000000 grams"),
        ((",", "a", "[1]", "SHARD", 0, 2), "MISSINGSHARD"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_changes_nothing(server, command, arguments, message):
    server("NGRAM.SET", "t", "a", 5)
    with refused(message):
        server(command, "t", *arguments)
    assert scan(server, "t") == {b"a": 5}


def test_a_separator_inside_a_gram_is_refused_and_the_advice_works(server):
    with refused("choose a separator that no gram contains"):
        server("NGRAM.JSET", "t", ",", "1,000,2,000", "[1,2]")
    assert server("NGRAM.JSET", "t", ";", "1,000;2,000", "[1,2]") == 2


def test_a_table_of_bytes_is_refused_and_the_advice_works(server):
    server("NGRAM.CREATE", "t", "VALUES", "BYTES")
    for command in [("NGRAM.JGET", "t", ",", "a"), ("NGRAM.JSET", "t", ",", "a", "[1]")]:
        with refused("use NGRAM.MGET and NGRAM.MSET"):
            server(*command)
    assert (server("NGRAM.MSET", "t", "a", 1), server("NGRAM.MGET", "t", "a")) == (1, [b"1"])


def test_a_read_past_the_limit_is_refused(server):
    with refused("at most 1000000 grams"):
        server("NGRAM.JGET", "t", ",", "," * 1_000_000)
    assert len(json.loads(server("NGRAM.JGET", "t", ",", "," * 999_999))) == 1_000_000


@both_layouts
def test_replicas_get_the_writes(start_server, start_replica, layout):
    primary = start_server()
    replica = start_replica(primary)
    primary("NGRAM.CREATE", "t", "LAYOUT", layout)
    primary("NGRAM.JSET", "t", ",", "a,b", "[1,2]")
    primary("NGRAM.JINCRBY", "t", ",", "b,c", "[3,4]")
    assert_same_data(primary, replica)
    assert replica("NGRAM.JGET", "t", ",", "a,b,c") == b"[1,5,4]"
