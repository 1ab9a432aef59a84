"""Count files as their authors ship them, and real running text, against a plain reading in Python."""

import hashlib
from collections import Counter

import pytest

from cli.helpers import as_json, contents
from harness.published import chinese_paragraphs, published_counts, published_file

pytestmark = pytest.mark.once

# Each distribution packages its own edition of Rime's counts. This one is Debian 12's.
RIME_SHA256 = "129fcc76c75a189288124368197fdb2dea094f3e191137e07776a56753e15ad4"


def rows(name):
    return [line.split(" ") for line in published_file(name).read_text("utf-8").splitlines()]


def encoded(counts):
    return {gram.encode(): count for gram, count in counts.items()}


def load(server, name):
    """The table's entries and total."""
    server.tool("load", "t", published_file(name))
    info = as_json(server, "info", "t")
    return info["entries"], int(info["total"])


@pytest.mark.parametrize(
    ("name", "entries", "total"),
    [
        ("symspell-unigrams", 82_834, 541_808_760_578),
        ("symspell-bigrams", 242_342, 12_404_830_571_200),
        ("web1t-unigrams", 333_213, 588_117_981_387),
        ("web1t-bigrams", 258_437, 225_955_251_755),
    ],
)
def test_english_counts(server, name, entries, total):
    assert load(server, name) == (entries, total)
    assert contents(server, "t") == encoded(published_counts(name))


def test_jieba_dictionary(server):
    assert load(server, "jieba-dict") == (349_045, 60_101_967)
    counts = Counter()
    for word, count, _tag in rows("jieba-dict"):
        counts[word] += int(count)
    assert contents(server, "t") == encoded(counts)


def test_jieba_weights(server):
    assert as_json(server, "load", "t", published_file("jieba-idf"), "--values", "float")["entries"] == 270_132
    loaded = {word: float(weight) for word, weight in contents(server, "t").items()}
    assert loaded == {word.encode(): float(weight) for word, weight in rows("jieba-idf")}


def test_rime_essay(server):
    figures = load(server, "rime-essay")
    assert contents(server, "t") == encoded(published_counts("rime-essay"))
    if hashlib.sha256(published_file("rime-essay").read_bytes()).hexdigest() == RIME_SHA256:
        assert figures == (313_021, 204_376_829)


@pytest.mark.parametrize("tokens", ["chars", "words"])
def test_counting_a_newspaper(server, tokens):
    joiner = "" if tokens == "chars" else " "
    paragraphs = chinese_paragraphs()[:2000]
    counts = Counter()
    for words in paragraphs:
        units = "".join(words) if tokens == "chars" else words
        counts.update(joiner.join(units[at : at + n]) for n in range(1, 6) for at in range(len(units) - n + 1))
    text = "\n".join(map(joiner.join, paragraphs))
    server.tool("count", "t", "-", "--order", 5, "--tokens", tokens, "--memory", 16, stdin=text)
    assert contents(server, "t") == encoded(counts)
