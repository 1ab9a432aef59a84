"""`merge`."""

import math

import pytest

from cli.helpers import Proxy, as_json, contents, keys, lines, refusal, sample, settings

A = sample(12_000) | {b"": 1, b"x": 2, b"x\0": 3, b"x" * 1024: 4}
B = sample(9000, seed=2) | {b"x\0\0": 5, b"x": -2}


def fill(server, name, entries, *options):
    server("NGRAM.CREATE", name, *options)
    server("NGRAM.MSET", name, *[word for entry in entries.items() for word in entry])


def weighted(a, b, rounded=math.trunc):
    return {gram: rounded(a * A.get(gram, 0) + b * B.get(gram, 0)) for gram in A | B}


@pytest.fixture
def filled(server):
    fill(server, "a", A, "TOKENS", "WORDS")
    fill(server, "b", B, "LAYOUT", "HASHES", "CAPACITY", 9000)
    return server


@pytest.mark.parametrize("weights", [None, (3, -1), (0.5, 0.5), (-0.3, 1e-3)])
def test_the_weighted_sum(filled, weights):
    flags = ["--weights", ",".join(map(str, weights))] if weights else []
    summary = as_json(filled, "merge", "t", "a", "b", *flags)
    assert contents(filled, "t") == weighted(*weights or (1, 1))
    assert summary["entries"] == len(A | B)
    assert (settings(filled, "t")["tokens"], contents(filled, "a"), contents(filled, "b")) == (b"words", A, B)


def test_floats(filled):
    filled.tool("merge", "f", "a", "b", "--weights", "0.1,0.25", "--values", "float")
    assert {gram: float(value) for gram, value in contents(filled, "f").items()} == weighted(0.1, 0.25, float)
    filled.tool("merge", "g", "a", "f", "--min", 0.5)
    assert settings(filled, "g")["values"] == b"float"
    assert float(filled("NGRAM.GET", "g", "x")) == 2 + (0.1 * 2 - 0.25 * 2)
    filled.tool("merge", "whole", "f", "--values", "int")
    assert contents(filled, "whole") == weighted(0.1, 0.25)


def test_a_source_can_be_replaced_or_a_third_table_added_to(filled):
    assert "already exists" in refusal(filled, "merge", "a", "a", "b")
    assert "twice" in refusal(filled, "merge", "a", "a", "b", "--add")
    filled.tool("merge", "a", "a", "b", "--weights", "0.5,1", "--min", 300, "--replace")
    assert contents(filled, "a") == {gram: n for gram, n in weighted(0.5, 1).items() if n >= 300}
    for _ in range(2):
        filled.tool("merge", "t", "b", "--add")
    assert contents(filled, "t") == {gram: 2 * n for gram, n in B.items()}


def test_large_counts_are_exact_and_an_overflow_changes_nothing(server):
    fill(server, "a", {"g": 2**63 - 1})
    fill(server, "b", {"g": 2**63 - 2})
    server.tool("merge", "t", "a", "b", "--weights", "2,-2")
    for weights in "1,1", "1.5,0":
        assert '"g" is too large' in refusal(server, "merge", "t", "a", "b", "--weights", weights, "--replace")
    assert (contents(server, "t"), keys(server)) == ({b"g": 2}, [b"a", b"b", b"t"])


def test_entries_that_a_scan_repeats_count_once(filled):
    with Proxy(filled, lambda command: command[0] == b"NGRAM.SCANDUMP", nth=2, cut=True) as proxy:
        proxy.tool("merge", "t", "b")
    assert [command[2] for command in proxy.matched].count(b"0") == 2
    assert contents(filled, "t") == B


def test_sharded_tables_on_a_cluster(cluster):
    first, second = sample(5000), sample(7000, seed=2)
    cluster.tool("load", "a", "-", "--shards", 5, "--tokens", "words", stdin=lines(first))
    cluster.tool("load", "b", "-", "--shards", 3, stdin=lines(second))
    expected = lines({gram: first.get(gram, 0) + second[gram] for gram in sorted(second)})
    for name, flags, shards in ("t", [], 5), ("u", ["--shards", 2], 2), ("a", ["--replace"], 5):
        cluster.tool("merge", name, "a", "b", *flags)
        assert cluster.tool("export", name).raw == expected
        assert as_json(cluster, "info", name)["shards"] == shards


def test_refusals(server):
    fill(server, "words", {"a": 1}, "TOKENS", "WORDS")
    fill(server, "chars", {"a": 1}, "TOKENS", "CHARS")
    fill(server, "ids", {"a": 1}, "IDS", 9)
    fill(server, "bytes", {"a": 1}, "VALUES", "BYTES")
    for arguments, advice in [
        ("words absent", "no table absent"),
        ("words chars", "choose with --tokens"),
        ("words ids", "differ in --ids"),
        ("words --ids 9", "cannot change --ids"),
        ("bytes", "holds bytes"),
        ("words --values bytes", "int or float"),
        ("words --weights 1,2", "one number for each source"),
        ("words --min 0.5", "whole number"),
    ]:
        assert advice in refusal(server, "merge", "t", *arguments.split())
    assert server.tool("merge", "t", "words", "--weights", "nan", check=False).code == 2
    assert not server("EXISTS", "t")
    server.tool("merge", "t", "words", "chars", "--tokens", "chars")
    server.tool("merge", "u", "ids", "ids")
    assert (server("NGRAM.GET", "t", "a"), server("NGRAM.GET", "u", "a")) == (2, 2)
