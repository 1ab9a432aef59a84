"""`top` and `next`, against brute force, on one key and on a cluster's shards."""

import random

import pytest

from cli.helpers import as_json, refusal

WORDS = ["of", "off", "the", "them", "a", "*", "end", "北京"]
RNG = random.Random(1)
COUNTS = {" ".join(RNG.choices(WORDS, k=RNG.randrange(1, 4))): RNG.randrange(-2, 30) for _ in range(300)}


@pytest.fixture(params=["one key", "floats", "70 shards"])
def loaded(request, server, cluster):
    """Where the table is, and its entries."""
    target, flags, entries = {
        "one key": (server, [], COUNTS),
        "floats": (cluster, ["--shards", 3, "--values", "float"], {gram: n / 10 for gram, n in COUNTS.items()}),
        "70 shards": (cluster, ["--shards", 70], COUNTS),
    }[request.param]
    text = "".join(f"{gram}\t{value}\n" for gram, value in entries.items())
    target.tool("load", "t", "-", "--tokens", "words", *flags, stdin=text)
    return target, entries


def ranked(pairs):
    return sorted(pairs, key=lambda pair: (-pair[1], pair[0].encode()))


def test_top(loaded):
    target, entries = loaded
    for flags, selects in [
        ([], lambda words: True),
        (["--prefix", "of"], lambda words: words[0].startswith("of")),
        (["--prefix", "of t"], lambda words: " ".join(words).startswith("of t")),
        (["--prefix", "the", "--order", 2], lambda words: words[0].startswith("the") and len(words) == 2),
        (["--like", "* of *"], lambda words: len(words) == 3 and words[1] == "of"),
        (["--like", "北京 *"], lambda words: len(words) == 2 and words[0] == "北京"),
        (["--like", r"\* * *"], lambda words: len(words) == 3 and words[0] == "*"),
    ]:
        expected = ranked((gram, value) for gram, value in entries.items() if selects(gram.split()))
        assert len(expected) > 1
        for count in 3, 1000:
            rows = as_json(target, "top", "t", "--count", count, *flags)
            assert [(row["gram"], row["value"]) for row in rows] == expected[:count]
    assert as_json(target, "top", "t", "--prefix", "absent") == []


def test_next_backs_off(loaded):
    target, entries = loaded

    def following(context):
        grams = ((gram.split(), value) for gram, value in entries.items() if value > 0)
        return ranked((words[-1], value) for words, value in grams if words[:-1] == context.split())

    for context, matched in ("zebra of the", "of the"), ("of zebra the", "the"), ("the zebra", ""), ("of", "of"):
        rows = as_json(target, "next", "t", context, "--backoff")
        assert [(row["token"], row["count"]) for row in rows] == following(matched) != []
    assert as_json(target, "next", "t", "zebra the") == []
    assert as_json(target, "next", "t", "zebra the", "--backoff", "--partial", "zz") == []


@pytest.mark.parametrize("sharding", [[], ["--shards", 5]])
def test_characters(server, sharding):
    server.tool("count", "t", "-", "--order", 4, "--tokens", "chars", *sharding, stdin="北京大学\n北方大学\n北京\n")
    assert server.tool("top", "t", "--like", "北*大学").stdout == "北京大学\t1\n北方大学\t1\n"
    assert server.tool("top", "t", "--prefix", "北", "--count", 2).stdout == "北\t3\n北京\t2\n"
    assert server.tool("top", "t", "--prefix", "大".encode()[:2], "--order", 2).stdout == "大学\t2\n"
    assert server.tool("next", "t", "去北京", "--backoff").stdout == "大\t1\n"


def test_tables_that_cannot_be_ranked(server):
    server("NGRAM.SET", "plain", "a", 1)
    server("NGRAM.CREATE", "bytes", "VALUES", "BYTES")
    server("NGRAM.CREATE", "hashes", "LAYOUT", "HASHES")
    assert server.tool("top", "plain").stdout == "a\t1\n"
    for arguments, advice in [
        ("plain --like *", "--tokens"),
        ("plain --order 1", "--tokens"),
        ("bytes", "holds bytes"),
        ("hashes", "packed copy"),
        ("absent", "no table"),
    ]:
        assert advice in refusal(server, "top", *arguments.split())
