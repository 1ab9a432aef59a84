"""What the model's tests share."""

import functools
import random

import pytest

from harness.published import chinese_paragraphs
from module.helpers import pages

both_tokens = pytest.mark.parametrize("tokens", ["words", "chars"])


@functools.cache
def _paragraphs():
    return chinese_paragraphs()


def real_texts(tokens, start, stop):
    """Paragraphs of the People's Daily, with spaces between their words or without."""
    return [(" " if tokens == "words" else "").join(words) for words in _paragraphs()[start:stop]]


def made_up_texts(tokens, size, seed=0):
    """Short sentences from few tokens, so that grams repeat at every order. A few are empty."""
    rng = random.Random(seed)
    if tokens == "words":
        vocabulary = ["the", "a", "an", "ant", "a\x01", "<", "s>", "北京", *(f"w{n}" for n in range(60))]
    else:
        vocabulary = [*"的一是 a北京é\x01😀", *map(chr, range(0x4E10, 0x4E40))]
    weights = [1 / rank**1.3 for rank in range(1, len(vocabulary) + 1)]
    joiner = " " if tokens == "words" else ""
    return [joiner.join(rng.choices(vocabulary, weights, k=rng.randrange(12))) for _ in range(size)]


def create(server, key, tokens, order, texts=()):
    server("NGRAM.CREATE", key, "TOKENS", tokens, "MODEL", order)
    learn(server, key, order, texts)


def learn(server, key, order, texts, a_call=50):
    for start in range(0, len(texts), a_call):
        server("NGRAM.COUNT", key, order, *texts[start : start + a_call])


def lines(texts):
    return "".join(text + "\n" for text in texts)


def build(server, key, tokens, order, texts, *flags, **options):
    flags = ["--tokens", tokens, "--order", order, "--model", *flags]
    return server.tool("count", key, "-", *flags, stdin=lines(texts), **options)


def scores(server, key, texts, *options):
    return [float(score) for score in server("NGRAM.SCORE", key, *options, "TEXTS", *texts)]


def token_scores(server, key, texts, *options):
    replies = server("NGRAM.SCORE", key, *options, "VERBOSE", "TEXTS", *texts)
    return [[(token.decode(), float(score), order) for token, score, order in reply] for reply in replies]


def marker_options(start, end):
    return ["NOSTART"] * (not start) + ["NOEND"] * (not end)


def digest(server, key):
    return server("DEBUG", "DIGEST-VALUE", key)[0]


def chunks(server, key):
    return list(pages(server, "NGRAM.SCANDUMP", key))


def assert_scores_as(reference, server, key, texts, start=True, end=True):
    for text, found in zip(texts, token_scores(server, key, texts, *marker_options(start, end)), strict=True):
        expected = reference.score(text, start, end)
        assert [(token, order) for token, _, order in found] == [(token, order) for token, _, order in expected]
        assert [score for _, score, _ in found] == pytest.approx([score for _, score, _ in expected], abs=1e-9)
