"""`ngram segment`, and `ngram score --mix`."""

import json

import pytest

from model.helpers import create, scores


@pytest.fixture
def segment(server):
    server("NGRAM.MSET", "t", "北京", 5, "大学", 5)
    return lambda *arguments, **options: server.tool("segment", "t", *arguments, **options)


def test_texts_come_from_arguments_lines_or_a_field(segment):
    assert segment("北京大学 GPT4", "大学").stdout == "北京 大学 GPT4\n大学\n"
    assert segment("北京 a\x1b", "--separator", "/").stdout == "北京/ /a/\\u{1b}\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert segment(stdin="北京大学\r\n\r\n学".encode(encoding)).stdout == "北京 大学\n\n学\n"
    assert segment(stdin="北京大学\r\r学\r").stdout == "北京 大学\n\n学\n"
    lines = '{"text": "北京\\n大学"}\n'
    assert json.loads(segment("--field", "text", "--json", stdin=lines).stdout) == [["北京", "\n", "大学"]]
    assert segment(stdin="北京大学\n" * 20_000).stdout == "北京 大学\n" * 20_000


def test_a_line_past_the_limit_is_named_after_those_before_it_are_cut(segment):
    outcome = segment(stdin="北京\n" + "a" * (2**22 + 1), check=False)
    assert (outcome.code, outcome.stdout) == (1, "北京\n")
    assert "line 2" in outcome.stderr


def test_a_missing_or_sharded_table_is_refused(server):
    server.tool("load", "sharded", "-", "--shards", 2, stdin="a\t1\n")
    for table, reason in [("missing", "missing"), ("sharded", "--without shards")]:
        outcome = server.tool("segment", table, "a", check=False)
        assert (outcome.code, outcome.stdout) == (1, "")
        assert reason in outcome.stderr


def test_score_mixes_models(server):
    for key, text in [("t", "a b"), ("u=1", "b a"), ("v", "c")]:
        create(server, key, "words", 2, [text])
    (row,) = json.loads(server.tool("score", "t", "b a c", "--mix", "u=1=0.3", "--mix", "v=0.2", "--json").stdout)
    assert [row["score"]] == pytest.approx(scores(server, "t", ["b a c"], "MIX", 2, "u=1", 0.3, "v", 0.2))
    for mix, reason in [("typo=0.5", "typo"), ("v=1.5", "at most 1"), ("v", "KEY=WEIGHT")]:
        outcome = server.tool("score", "t", "a", "--mix", mix, check=False)
        assert outcome.code != 0
        assert reason in outcome.stderr


def test_score_takes_any_line_end(server):
    create(server, "t", "words", 2, ["a b"])
    rows = [server.tool("score", "t", stdin=f"a b{end}{end}b{end}").stdout for end in ("\n", "\r\n", "\r")]
    assert rows[0] == rows[1] == rows[2]
    assert len(rows[0].splitlines()) == 3
