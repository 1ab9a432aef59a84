"""The language commands' arguments, replies and replication. The store's tests cover the algorithms."""

import random
from collections import Counter
from itertools import pairwise
from math import log10

import pytest

from module.helpers import after_expiry, as_dict, assert_same_data, fill, info, pages, refused, scan


@pytest.fixture
def words(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS")
    assert server("NGRAM.COUNT", "t", 2, "the cat sat", " the\tcat ran the dog\n") == 14
    return server


def test_count_under_chars_does_not_cross_whitespace(server):
    server("NGRAM.CREATE", "t", "TOKENS", "CHARS")
    assert server("NGRAM.COUNT", "t", 3, "北京 北") == 4
    assert scan(server, "t") == {"北".encode(): 2, "京".encode(): 1, "北京".encode(): 1}
    assert info(server, "t")["orders"] == [[1, 2, b"3"], [2, 1, b"1"]]
    with refused("not valid UTF-8"):
        server("NGRAM.COUNT", "t", 1, "京", b"\xff")
    assert server("NGRAM.GET", "t", "京") == 1


def test_next_ranks_continuations(words):
    assert words("NGRAM.NEXT", "t", "the") == [[b"cat", 2], [b"dog", 1]]
    assert words("NGRAM.NEXT", "t", "cat", "TOP", 1) == [[b"ran", 1]]
    assert words("NGRAM.NEXT", "t", "the", "PARTIAL", "d", "TOP", 0) == [[b"dog", 1]]
    assert words("NGRAM.NEXT", "t", "dog") == []


def test_score_backs_off(words):
    the, cat_after_the, dog_after_cat, unseen = log10(3 / 8), log10(2 / 3), log10(0.4 / 8), log10(1 / 8) - 1
    scores = words("NGRAM.SCORE", "t", "TEXTS", "the cat dog", "emu", "")
    assert [float(score) for score in scores] == pytest.approx([the + cat_after_the + dog_after_cat, unseen, 0])
    resp3 = words.client(protocol=3).execute_command
    options = ["ORDER", 2, "ALPHA", 0.1, "TOTAL", 100, "UNSEEN", -9, "VERBOSE"]
    assert resp3("NGRAM.SCORE", "t", *options, "TEXTS", "VERBOSE cat dog") == [
        [[b"VERBOSE", -9, 0], [b"cat", pytest.approx(log10(0.002)), 1], [b"dog", pytest.approx(-3), 1]]
    ]


def test_expired_entries_are_absent_to_language_commands(words):
    commands = [
        ("NGRAM.NEXT", "t", "the"),
        ("NGRAM.PRUNE", "t", 0, "MIN", 2, "ORDER", 1),
        ("NGRAM.COUNT", "t", 2, "the cat"),
    ]
    assert after_expiry(words, "t", ["the cat", "dog"], *commands) == [[[b"dog", 1]], [b"0", 2], 3]
    assert words("NGRAM.MGET", "t", "the cat", "the") == [1, 4]


@pytest.mark.parametrize("options", [[], ["IDS", 15]], ids=str)
def test_count_and_prune_agree_with_a_counter_and_reach_a_replica(start_server, start_replica, options):
    server = start_server()
    replica = start_replica(server)
    text = [b"w%d" % n for n in random.Random(6).choices(range(120), k=20_000)]
    expected = Counter(text) + Counter(map(b" ".join, pairwise(text)))
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", *options)
    server("NGRAM.COUNT", "t", 2, b" ".join(text))
    removed = list(pages(server, "NGRAM.PRUNE", "t", "MIN", 3))
    assert len(removed) > 1
    assert sum(removed) == sum(count < 3 for count in expected.values())
    assert server("NGRAM.MGET", "t", *expected) == [count if count >= 3 else None for count in expected.values()]
    assert_same_data(server, replica)


@pytest.mark.parametrize(
    ("options", "commands", "message"),
    [
        (None, ["COUNT 1 a", "SCORE TEXTS a"], "TOKENS CHARS"),
        ("", ["NEXT a", "COUNT 1 a", "SCORE TEXTS a", "PRUNE 0 MIN 2 ORDER 1"], "TOKENS CHARS"),
        ("VALUES FLOAT TOKENS WORDS", ["COUNT 1 a", "SCORE TEXTS a"], "^(?!.*TOKENS).*VALUES INT"),
    ],
)
def test_a_table_that_cannot_answer_is_told_what_it_lacks(server, options, commands, message):
    if options is not None:
        server("NGRAM.CREATE", "t", *options.split())
        fill(server, "t", {"a": 1})
    for name, *args in map(str.split, commands):
        with refused(message):
            server(f"NGRAM.{name}", "t", *args)
    assert server("DBSIZE") == (options is not None)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["COUNT", 17, "a"], "from 1 to 16"),
        (["COUNT", 1, "a " * 50_000, "b " * 50_001], "100000 tokens"),
        (["COUNT", 2, "a " + "b" * 1024], "limit is 1024"),
        (["SCORE", "TEXTS", "a " * 100_001], "100000 tokens"),
        (["SCORE", "ALPHA", 0, "TEXTS", "a"], "ALPHA must be"),
        (["SCORE", "UNSEEN", "nan", "TEXTS", "a"], "UNSEEN is not"),
        (["SCORE", "VERBOSE", "TEXTS"], "at least one text"),
        (["SCORE", "the", "cat"], "unknown option 'the'.*TEXTS"),
        (["NEXT", "a", "TOP", -1], "TOP must be at least 0"),
        (["PRUNE", 0, "ORDER", 1], "MIN"),
    ],
    ids=lambda case: str(case)[:30],
)
def test_limits_and_bad_options_change_nothing(words, command, message):
    before = words.digest()
    with refused(message):
        words(f"NGRAM.{command[0]}", "t", *command[1:])
    assert words.digest() == before


def test_score_sees_all_of_a_job_that_is_not_yet_written_down(server):
    for key in "t", "staged":
        server("NGRAM.CREATE", key, "TOKENS", "WORDS")
    fill(server, "t", {"z": 1, "z z": 1})
    fill(server, "staged", {f"w{n}": 1 for n in range(50_000)} | {"z": 9, "z z": 4})
    with server.redis.pipeline() as transaction:
        transaction.execute_command("NGRAM.APPLY", "t", "ADD", "staged", "JOB", "j")
        transaction.execute_command("NGRAM.SCORE", "t", "TOTAL", 100, "TEXTS", "z z")
        transaction.execute_command("NGRAM.JOB", "t", "STATUS", "j")
        _, (score,), status = transaction.execute()
    assert as_dict(status)[b"state"] == b"running"
    assert float(score) == pytest.approx(log10(10 / 100 * 5 / 10))
