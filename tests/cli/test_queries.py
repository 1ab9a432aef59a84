"""`get`, `info`, `next` and `score` on one server."""

import math
import re

import pytest

from cli.helpers import as_json, lines, refusal, running, sample, settings

TEXT = "the cat sat\nthe cat ran\nthe dog sat\n"


@pytest.fixture
def counted(server):
    server.tool("count", "t", "-", "--order", 3, "--tokens", "words", stdin=TEXT)
    return server


@pytest.mark.parametrize("layout", ["packed", "hashes"])
def test_get(server, layout):
    server("NGRAM.CREATE", "t", "LAYOUT", layout)
    server("NGRAM.MSET", "t", "北京", 2**63 - 1, "zero", 0, "-a b", -1, b"\xff\n\x1b", 4)
    grams = ["北京", "zero", "absent", "-a b", b"\xff\n\x1b"]
    shown = "北京\t9223372036854775807\nzero\t0\nabsent\t(nil)\n-a b\t-1\n\\xff\\n\\u{1b}\t4\n"
    assert server.tool("get", "t", "--", *grams).stdout == shown
    rows = as_json(server, "get", "t", "--", *grams)
    assert [row["value"] for row in rows] == [2**63 - 1, 0, None, -1, 4]
    assert [row["gram"] for row in rows] == [*grams[:4], {"hex": "ff0a1b"}]
    assert "1024" in refusal(server, "get", "t", "g" * 1025)


@pytest.mark.parametrize(("kind", "value"), [("float", 0.1), ("float", -1e300), ("bytes", "12"), ("bytes", "")])
def test_get_keeps_a_values_type(server, kind, value):
    server("NGRAM.CREATE", "t", "VALUES", kind)
    server("NGRAM.SET", "t", "g", value)
    assert as_json(server, "get", "t", "g") == [{"gram": "g", "value": value}]


@pytest.mark.parametrize("command", ["info t", "get t a", "next t a", "score t a", "export t"])
def test_a_missing_table_is_an_error_and_not_an_empty_answer(server, command):
    assert "there is no table t" in refusal(server, *command.split())


def test_info(counted):
    counted("NGRAM.EXPIRE", "t", "dog", 1000)
    theirs = settings(counted, "t")
    assert as_json(counted, "info", "t") == {
        "table": "t",
        "layout": "packed",
        "values": "int",
        "tokens": "words",
        "ids": None,
        "preparation": [],
        "order": 3,
        "bits": None,
        "prefix": None,
        "entries": 13,
        "total": "18",
        "expiring": 1,
        "bytes": theirs["bytes"],
        "buckets": theirs["buckets"],
        "orders": [
            {"order": 1, "entries": 5, "total": "9"},
            {"order": 2, "entries": 5, "total": "6"},
            {"order": 3, "entries": 3, "total": "3"},
        ],
        "job": None,
    }
    shown = [line.split() for line in counted.tool("info", "t").stdout.splitlines()]
    assert ["entries", "13"] in shown
    assert ["order", "2", "5", "entries,", "total", "6"] in shown


@pytest.mark.parametrize("layout", ["packed", "hashes"])
def test_info_counts_either_layout_past_64_bits(server, layout):
    counts = sample(20_000) | {b"x": 2**63 - 1, b"y": 2**63 - 1, b"z": 2**63 - 1}
    server.tool("load", "t", "-", "--layout", layout, stdin=lines(counts))
    info = as_json(server, "info", "t")
    assert (info["layout"], info["entries"], info["total"]) == (layout, len(counts), str(sum(counts.values())))


def test_next(counted):
    assert counted.tool("next", "t", "the").stdout == "cat\t2\ndog\t1\n"
    assert counted.tool("next", "t", "", "--top", 2).stdout == "the\t3\ncat\t2\n"
    assert as_json(counted, "next", "t", "the cat", "--partial", "r") == [{"token": "ran", "count": 1}]
    assert as_json(counted, "next", "t", "unheard") == []


def test_score(counted):
    [row] = as_json(counted, "score", "t", "the dog ran", "--verbose")
    by_hand = [("the", 3 / 9, 1), ("dog", 1 / 3, 2), ("ran", 0.4 * 0.4 / 9, 1)]
    expected = [{"token": t, "score": pytest.approx(math.log10(s)), "order": n} for t, s, n in by_hand]
    assert row["tokens"] == expected
    assert row["score"] == pytest.approx(sum(math.log10(score) for _, score, _ in by_hand))
    assert counted.tool("score", "t", "the dog ran").stdout == f"{row['score']:.6f}\tthe dog ran\n"
    flags = ["--order", 2, "--alpha", 0.5, "--total", 100, "--unseen", -7]
    [row] = as_json(counted, "score", "t", "dog ran zebra", *flags)
    assert row == {"text": "dog ran zebra", "score": pytest.approx(math.log10(0.01 * 0.5 * 0.01) - 7)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_score_reads_lines_as_they_are_saved(counted, encoding):
    rows = as_json(counted, "score", "t", stdin="the cat\r\n\r\ndog sat".encode(encoding))
    assert rows == as_json(counted, "score", "t", "the cat", "", "dog sat")


def test_score_takes_more_tokens_than_one_call_may(counted):
    scored = counted.tool("score", "t", stdin="the cat sat\n" * 40_000).stdout
    assert scored == counted.tool("score", "t", "the cat sat").stdout * 40_000


def test_score_names_a_line_past_the_limit(counted):
    for line, limit in ("a " * 100_001, "100000"), ("a" * 17_000_000, "16 MiB"):
        outcome = counted.tool("score", "t", stdin=f"the\n{line}\n", check=False)
        assert outcome.code == 1
        assert "line 2" in outcome.stderr
        assert limit in outcome.stderr
        assert outcome.stdout.endswith("\tthe\n")


def test_score_can_go_on_past_bad_lines(server):
    server.tool("count", "t", "-", "--order", 2, "--tokens", "chars", stdin="北京\n")
    good = "北京\n".encode()
    text = b"\xff\xfd\n".join([good] * 2) + b"a" * 17_000_000 + b"\n" + b"a" * 100_001 + b"\n" + good
    stopped = server.tool("score", "t", stdin=text, check=False)
    assert stopped.code == 1
    assert re.search("line 2.*UTF-8.*--skip-bad-lines", stopped.stderr)
    outcome = server.tool("score", "t", "--skip-bad-lines", stdin=text)
    score = stopped.stdout.split()[0]
    assert [row.split("\t")[0] for row in outcome.stdout.splitlines()] == [score, "nan", score, "nan", "nan", score]
    assert re.search("without a score: 3.*line 2", outcome.stderr)
    rows = as_json(server, "score", "t", "--skip-bad-lines", stdin=good + b"\xff\n")
    assert rows[1] == {"text": {"hex": "ff"}, "score": None}


@pytest.mark.parametrize("sharding", [[], ["--shards", 2]])
@pytest.mark.parametrize("flags", [[], ["--total", 100]])
def test_score_refuses_missing_orders_and_its_advice_works(server, sharding, flags):
    server.tool("load", "t", "-", "--tokens", "words", *sharding, stdin="a b c\t2\n")
    assert re.search("no unigram counts.*`ngram load --add`", refusal(server, "score", "t", "a b c", *flags))
    server.tool("load", "t", "-", "--add", stdin="a\t100\n")
    message = refusal(server, "score", "t", "a b c", *flags)
    assert re.search("no grams of order 2.*`ngram load --add`, or give --order 1", message)
    assert server.tool("score", "t", "a", "--order", 1, *flags).stdout == "0.000000\ta\n"
    server.tool("load", "t", "-", "--add", stdin="a b\t4\n")
    assert server.tool("score", "t", "a b c", "--verbose", *flags).stdout.endswith("\t-0.301030\t3\tc\n")


def test_score_answers_each_line_before_the_next(counted):
    with running("score", "t", url=counted.url) as process:
        for text in b"the cat\n", b"dog sat\n":
            process.stdin.write(text)
            process.stdin.flush()
            assert process.stdout.readline().endswith(b"\t" + text)


def test_score_stops_when_its_table_goes(counted):
    with running("score", "t", "--total", 9, url=counted.url) as process:
        process.stdin.write(b"the cat\n")
        process.stdin.flush()
        process.stdout.readline()
        counted("DEL", "t")
        scores, error = process.communicate(b"the cat\n", timeout=30)
    assert (process.returncode, scores) == (1, b"")
    assert b"t went away" in error


def test_language_commands_say_how_to_get_tokens(server):
    server("NGRAM.SET", "t", "a", 1)
    for command in "next", "score":
        assert "--tokens" in refusal(server, command, "t", "a")
