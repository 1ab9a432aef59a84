"""NGRAM.SCORE on real text against NLTK, and on real, inconsistent tables against the documented rules."""

import math
import random
import re
from pydoc_data.topics import topics

import pytest
from nltk.lm import StupidBackoff
from nltk.util import everygrams
from redis import ResponseError

from harness.published import chinese_paragraphs, published_counts, published_file


def english_sentences():
    """The Python language reference, which every interpreter ships."""
    sentences = (re.findall(r"[a-z]+", sentence) for topic in topics.values() for sentence in topic.lower().split(". "))
    return [["<s>", *words, "</s>"] for words in sentences if words]


def chinese_sentences():
    return [list("".join(words)) for words in chinese_paragraphs()[:900]]


@pytest.mark.parametrize(
    ("tokens", "corpus", "order", "alpha"),
    [("words", english_sentences, 3, 0.4), ("words", english_sentences, 5, 0.25), ("chars", chinese_sentences, 3, 0.4)],
)
def test_scores_agree_with_nltk(server, tokens, corpus, order, alpha):
    sentences = corpus()[:1500]
    if tokens == "chars":
        # NLTK counts a context by what follows it, so every character needs a successor.
        sentences = [["^", *sentence, "$"] for sentence in sentences]
    held_out = sentences[::10]
    training = [sentence for index, sentence in enumerate(sentences) if index % 10]
    joined = (" " if tokens == "words" else "").join

    model = StupidBackoff(alpha, order)
    model.fit((everygrams(sentence, max_len=order) for sentence in training), (t for s in training for t in s))
    server("NGRAM.CREATE", "t", "TOKENS", tokens)
    for sentence in training:
        server("NGRAM.COUNT", "t", order, joined(sentence))

    unseen, matched = -30.0, set()
    for sentence in held_out + training[:30]:
        in_base_2 = [model.logscore(token, sentence[max(0, at - order + 1) : at]) for at, token in enumerate(sentence)]
        expected = [unseen if score == -math.inf else score * math.log10(2) for score in in_base_2]
        command = ["NGRAM.SCORE", "t", "ALPHA", alpha, "UNSEEN", unseen]
        (rows,) = server(*command, "VERBOSE", "TEXTS", joined(sentence))
        assert [row[0].decode() for row in rows] == sentence
        assert [float(row[1]) for row in rows] == pytest.approx(expected, abs=1e-9, rel=0)
        assert float(server(*command, "TEXTS", joined(sentence))[0]) == pytest.approx(sum(expected), abs=1e-9, rel=0)
        matched.update(row[2] for row in rows)
    assert matched == set(range(order + 1))


def by_the_rules(counts, total, first, second):
    """The score and the matched order of a bigram's second word."""
    if counts[f"{first} {second}"] > 0 and counts[first] > 0:
        return math.log10(min(1, counts[f"{first} {second}"] / counts[first])), 2
    if counts[second] > 0:
        return math.log10(0.4 * counts[second] / total), 1
    return math.log10(0.4 * 0.1 / total), 0


@pytest.mark.parametrize(
    ("source", "is_odd", "how_many"),
    [
        ("web1t", lambda bigram, first: first == 0, 8_909),
        ("symspell", lambda bigram, first: bigram > first > 0, 42_401),
    ],
    ids=["web1t bigrams without a first word", "symspell bigrams that outnumber their first word"],
)
def test_inconsistent_published_tables(server, source, is_odd, how_many):
    names = [f"{source}-unigrams", f"{source}-bigrams"]
    server.tool("load", "t", *map(published_file, names), "--tokens", "words")
    counts = published_counts(*names)
    total = sum(count for gram, count in counts.items() if " " not in gram)
    bigrams = [gram for gram in counts if " " in gram]
    odd = [gram for gram in bigrams if is_odd(counts[gram], counts[gram.split()[0]])]
    assert len(odd) == how_many

    rng = random.Random(3)
    usual = rng.sample(bigrams, 2000)
    texts = odd + usual + [" ".join(reversed(gram.split())) for gram in usual]
    for start in range(0, len(texts), 5000):
        batch = texts[start : start + 5000]
        for text, (_, second) in zip(batch, server("NGRAM.SCORE", "t", "VERBOSE", "TEXTS", *batch), strict=True):
            log10, order = by_the_rules(counts, total, *text.split())
            assert abs(float(second[1]) - log10) < 1e-9 and second[2] == order, text


def test_a_table_with_no_unigrams_is_refused_until_it_has_some(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS")
    server("NGRAM.SET", "t", "p q", 3)
    for options in [], ["TOTAL", 10]:
        with pytest.raises(ResponseError, match=r"no unigram counts.*load some"):
            server("NGRAM.SCORE", "t", *options, "TEXTS", "p q")
    server("NGRAM.MSET", "t", "p", 6, "q", 4)
    assert float(server("NGRAM.SCORE", "t", "TEXTS", "p q")[0]) == pytest.approx(math.log10(6 / 10 * 3 / 6))


def test_zero_negative_and_expired_counts_are_unseen(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS")
    server("NGRAM.MSET", "t", "a", 10, "zero", 0, "below", -4, "gone", 5, "a zero", 0, "a gone", 5, "below a", 2)
    for gram in ("gone", "a gone"):
        server("NGRAM.PEXPIREAT", "t", gram, 1)
    (rows,) = server("NGRAM.SCORE", "t", "TOTAL", 100, "UNSEEN", -9, "VERBOSE", "TEXTS", "a zero a gone below a")
    backed_off = pytest.approx(math.log10(0.4 * 10 / 100))
    expected = [(-1, 1), (-9, 0), (backed_off, 1), (-9, 0), (-9, 0), (backed_off, 1)]
    assert [(float(log10), order) for _, log10, order in rows] == expected
