"""NGRAM.GRAMS against lookups of the same grams, one by one."""

import random

import pytest

from harness import wait_until
from module.helpers import after_expiry, refused, run_together, stats
from module.saved_images import sentences

SPELLINGS = {"WORDS": (" ", lambda number: f"word{number}"), "CHARS": ("", lambda number: chr(0x4E00 + number))}


def spans(tokens, order, joiner):
    ends = [range(first + 1, min(first + order, len(tokens)) + 1) for first in range(len(tokens))]
    return [[joiner.join(tokens[first:end]).encode() for end in ends[first]] for first in range(len(tokens))]


@pytest.mark.parametrize("tokens", SPELLINGS)
@pytest.mark.parametrize("options", [(), ("IDS", 15), ("MODEL", 4)], ids=["counts", "ids", "model"])
def test_it_agrees_with_mget(server, tokens, options):
    (joiner, spell), rng = SPELLINGS[tokens], random.Random(1)
    corpus = [[spell(number) for number in sentence] for sentence in sentences(3000, 2000)]
    server("NGRAM.CREATE", "t", "TOKENS", tokens, *options)
    server("NGRAM.COUNT", "t", 4, *map(joiner.join, corpus))
    long = corpus[0] + corpus[1] + [spell(5000)] + corpus[2]
    if not options:
        server("NGRAM.COUNT", "t", 16, joiner.join(long[:20]))
    texts = [[], long, *(rng.sample(text, 8) for text in corpus[:20]), *corpus[20:40]]
    for order in (1, 3, 9, 16):
        grams = [spans(text, order, joiner) for text in texts]
        assert server("NGRAM.SPLIT", "t", "GRAMS", order, *map(joiner.join, texts)) == grams
        expected = [[server("NGRAM.MGET", "t", *token) for token in text] for text in grams]
        assert server("NGRAM.GRAMS", "t", order, *map(joiner.join, texts)) == expected


def test_it_prepares_texts_and_adds_no_markers(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", "LOWERCASE", "BREAKPUNCTUATION", "MARKERS")
    server("NGRAM.COUNT", "t", 2, "the cat sat", "the end")
    assert server("NGRAM.GRAMS", "t", 2, "The cat. Sat!", "?") == [[[2, 1], [1], [1]], []]


@pytest.mark.parametrize(("kind", "value"), [("FLOAT", b"0.5"), ("BYTES", b"noun")])
def test_any_kind_of_value(server, kind, value):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", "VALUES", kind)
    server("NGRAM.SET", "t", "a b", value)
    assert server("NGRAM.GRAMS", "t", 2, "a b") == [[[None, value], [None]]]


def test_a_gram_that_is_too_long_is_absent(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS")
    word = b"x" * 1024
    server("NGRAM.SET", "t", word, 3)
    assert server("NGRAM.GRAMS", "t", 2, word + b" " + word * 100) == [[[3, None], [None]]]
    assert server("NGRAM.SPLIT", "t", "GRAMS", 2, word + b" " + word * 100) == [[[word, None], [None]]]


def test_expired_entries_are_absent(server):
    server("NGRAM.CREATE", "t", "TOKENS", "CHARS")
    server("NGRAM.COUNT", "t", 2, "ab")
    assert after_expiry(server, "t", ["a"], ("NGRAM.GRAMS", "t", 2, "ab")) == [[[[None, 1], [1]]]]


def test_it_sees_all_of_a_running_job(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS")
    server("NGRAM.COUNT", "t", 2, " ".join(f"w{number}" for number in range(40_000)))
    commands = [("NGRAM.SCALE", "t", 0, 3), ("NGRAM.GRAMS", "t", 2, "w9998 w9999")]
    transaction = [("MULTI",), *commands, ("EXEC",)]
    (cursor, _), values = run_together(server, *transaction)[-1]
    assert cursor != b"0"
    assert values == [[[3, 3], [3]]]


def test_a_long_text_goes_to_a_worker_whose_time_counts(server):
    server("NGRAM.CREATE", "t", "TOKENS", "CHARS")
    server("NGRAM.COUNT", "t", 2, "aa")
    before = stats(server)
    assert server("NGRAM.GRAMS", "t", 2, "a" * 5000) == [[[2, 1]] * 4999 + [[2]]]
    assert stats(server)["ngram_threaded_reads"] == before["ngram_threaded_reads"] + 1
    wait_until(lambda: stats(server)["ngram_worker_usec"] > before["ngram_worker_usec"], "the worker's time")


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ((), (2, "a"), "TOKENS"),
        (("TOKENS", "CHARS"), (0, "a"), "order"),
        (("TOKENS", "CHARS"), (17, "a"), "order"),
        (("TOKENS", "CHARS"), (2, "a", b"\xff"), r"UTF-8.*\(text 2\)"),
        (("TOKENS", "CHARS"), (2, "a" * 100_001), "100,?000"),
        (("TOKENS", "CHARS", "SHARD", 0, 2), (2, "a"), "WRONGSHARD"),
        (("TOKENS", "CHARS", "LAYOUT", "HASHES"), (2, "a"), "LAYOUT PACKED"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(server, options, arguments, message):
    server("NGRAM.CREATE", "t", *options)
    with refused(message):
        server("NGRAM.GRAMS", "t", *arguments)
