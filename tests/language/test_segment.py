"""NGRAM.SEGMENT, against a search of every way to cut a text."""

import functools
import math
import random
import re
from collections import Counter

import pytest

from harness.published import chinese_paragraphs
from module.helpers import after_expiry, load, refused, run_together, stats

LATIN = "A-Za-z0-9À-ÖØ-öø-ɏＡ-Ｚａ-ｚ０-９"
PARTS = [*(char.encode() for char in "北京大学生é１a7 ，😀"), b"\xe5", b"\x8c", b"\xff", b"\x00"]


def units_of(text):
    units = re.findall(f"[{LATIN}]+|.", text.decode("utf-8", "surrogateescape"), re.DOTALL)
    return [unit.encode("utf-8", "surrogateescape") for unit in units]


def assert_cuts_best(server, entries, texts):
    total = math.log(max(sum(entries.values()), 1))

    def score(units):
        count = entries.get(b"".join(units), 0)
        return math.log(count) - total if count > 0 else -total if len(units) == 1 else -math.inf

    for text, pieces in zip(texts, server("NGRAM.SEGMENT", "t", *texts), strict=True):
        units = units_of(text)

        @functools.cache
        def best(start, units=units):
            ends = range(start + 1, len(units) + 1)
            return max((score(units[start:end]) + best(end) for end in ends), default=0)

        assert b"".join(pieces) == text
        assert [unit for piece in pieces for unit in units_of(piece)] == units
        assert sum(score(units_of(piece)) for piece in pieces) == pytest.approx(best(0), abs=1e-9), text


@pytest.mark.parametrize("size", [0, 30, 30_000])
@pytest.mark.parametrize("shape", ["words", "grams of characters", "grams of words"])
def test_any_bytes_with_any_table(server, size, shape):
    """A large table has many buckets, and the shape decides which kind of rows they have."""
    rng = random.Random(size)
    parts = PARTS if shape != "grams of words" else [b"ab ", b"cde ", b"f ", *PARTS[:3]]
    weights = [1 / rank for rank in range(1, len(parts) + 1)]

    def draw(most):
        return rng.choices(parts, weights, k=rng.randint(1, most))

    entries = {}
    while len(entries) < size:
        word = draw(12)
        for end in [len(word)] if shape == "words" else range(1, len(word) + 1):
            entries[b"".join(word[:end]).rstrip()] = rng.choice([-1, 0, 1, 1, 1, 2, 50, 4000])
    load(server, "t", entries)
    known = list(entries) or [b""]
    texts = [b"".join(rng.choice([rng.choice(known), b"".join(draw(4))]) for _ in range(4)) for _ in range(150)]
    assert_cuts_best(server, entries, [b"", *texts])


def test_real_words_and_the_grams_of_real_text(server):
    paragraphs = chinese_paragraphs()[:1500]
    words = Counter(word.encode() for words in paragraphs for word in words)
    texts = ["".join(words)[:40] for words in paragraphs]
    grams = Counter(
        text[at : at + order].encode() for text in texts for at in range(len(text)) for order in range(1, 10)
    )
    for entries in (words, grams):
        server("DEL", "t")
        load(server, "t", entries)
        assert_cuts_best(server, entries, [text.encode() for text in texts[::15]])


def test_a_write_counts_at_once_and_an_expired_word_not_at_all(server):
    server("NGRAM.MSET", "t", "北京", 5, "大学", 5)
    ask, apart = ("NGRAM.SEGMENT", "t", "北京大学"), [["北京".encode(), "大学".encode()]]
    assert server(*ask) == apart
    server("NGRAM.SET", "t", "北京大学", 5)
    assert server(*ask) == [["北京大学".encode()]]
    assert after_expiry(server, "t", ["北京大学"], ask) == [apart]


def test_it_sees_the_words_that_a_running_job_adds_and_removes(server):
    load(server, "t", {b"%06d" % number: 9 for number in range(100_000)} | {"北京".encode(): 1})
    server("NGRAM.SET", "s", "大学", 9)
    job, ask = ("NGRAM.APPLY", "t", "ADD", "s", "MIN", 2), ("NGRAM.SEGMENT", "t", "北京大学")
    *_, (pieces,), length = run_together(server, ("MULTI",), job, ask, ("NGRAM.LEN", "t"), ("EXEC",))[-1]
    assert [piece.decode() for piece in pieces] == ["北", "京", "大学"]
    assert length == 100_001


def test_a_table_in_lower_case_cuts_any_case_and_keeps_it(server):
    server("NGRAM.CREATE", "t", "TOKENS", "CHARS", "LOWERCASE")
    server("NGRAM.MSET", "t", "t恤", 5, "i̇和", 5)
    assert [piece.decode() for piece in server("NGRAM.SEGMENT", "t", "T恤İ和IT恤")[0]] == ["T恤", "İ和", "IT", "恤"]


def test_a_long_text_goes_to_a_worker_and_a_long_word_is_found(server):
    word = ("长" * 341).encode()
    server("NGRAM.MSET", "t", word, 5, "长", 1)
    before = stats(server)["ngram_threaded_reads"]
    assert server("NGRAM.SEGMENT", "t", word * 30, b"a" * 5000) == [[word] * 30, [b"a" * 5000]]
    assert stats(server)["ngram_threaded_reads"] == before + 1


@pytest.mark.parametrize(
    ("options", "size", "message"),
    [
        (("VALUES", "FLOAT"), 1, "VALUES INT"),
        (("IDS", 9), 1, "the grams themselves"),
        (("LAYOUT", "HASHES"), 1, "LAYOUT PACKED"),
        ((), 2**22 + 1, "4194304 bytes"),
    ],
)
def test_refusals(server, options, size, message):
    server("NGRAM.CREATE", "t", *options)
    with refused(message):
        server("NGRAM.SEGMENT", "t", "a" * size)
