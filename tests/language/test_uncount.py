"""NGRAM.UNCOUNT leaves exactly the table that never counted those texts."""

import random

import pytest

from jobs.helpers import ADVANCE, during_job, wait_for_job
from model.helpers import both_tokens, create, digest, learn, made_up_texts, scores
from module.helpers import after_expiry, assert_same_data, refused

KINDS = {
    "model": ("MODEL", 4),
    "prepared model": ("MODEL", 4, "LOWERCASE", "BREAKPUNCTUATION"),
    "counts": (),
    "marked counts": ("MARKERS", "LOWERCASE"),
    "ids": ("IDS", 3),
}


@both_tokens
@pytest.mark.parametrize("kind", KINDS)
def test_any_texts_in_any_order(server, tokens, kind):
    rng, texts = random.Random(1), made_up_texts(tokens, 1500)
    for key in ("t", "empty"):
        server("NGRAM.CREATE", key, "TOKENS", tokens, *KINDS[kind])
    learn(server, "t", 4, texts)
    rng.shuffle(texts)
    for left in (1499, 1000, 30, 1):
        for part in filter(None, (texts[left::2], texts[left + 1 :: 2])):
            server("NGRAM.UNCOUNT", "t", 4, *part)
        del texts[left:]
        server("COPY", "empty", "rest", "REPLACE")
        learn(server, "rest", 4, texts)
        assert digest(server, "t") == digest(server, "rest")
        if "model" in kind:
            asked = made_up_texts(tokens, 10, seed=1)
            assert scores(server, "t", asked) == scores(server, "rest", asked)
    assert server("NGRAM.UNCOUNT", "t", 4, *texts) == server("NGRAM.COUNT", "rest", 4, *texts)
    assert digest(server, "t") == digest(server, "empty")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("texts", [["a b", "a c"], ["a b", "a b"], ["b a"]], ids=str)
def test_a_count_that_would_go_below_zero_changes_nothing(server, kind, texts):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", *KINDS[kind])
    server("NGRAM.COUNT", "t", 4, "a b", "c")
    before = digest(server, "t")
    with refused("below 0"):
        server("NGRAM.UNCOUNT", "t", 4, *texts)
    assert digest(server, "t") == before


def test_deadlines_are_kept_and_an_expired_count_is_gone(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS")
    server("NGRAM.COUNT", "t", 1, "a a b")
    server("NGRAM.EXPIRE", "t", "a", 1000)
    assert server("NGRAM.UNCOUNT", "t", 1, "a") == 1
    assert server("NGRAM.TTL", "t", "a") > 900
    (error,) = after_expiry(server, "t", ["b"], ("NGRAM.UNCOUNT", "t", 1, "b"))
    assert "below 0" in str(error)


@pytest.mark.parametrize("kind", KINDS)
def test_replicas_and_the_aof_follow_even_on_a_full_server(start_server, start_replica, kind):
    server = start_server(appendonly="yes", aof_use_rdb_preamble="no")
    replica, texts = start_replica(server), [text.upper() + ". The End" for text in made_up_texts("words", 100)]
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", *KINDS[kind])
    learn(server, "t", 4, texts)
    whole = digest(server, "t")
    server("CONFIG", "SET", "maxmemory", 1)
    server("NGRAM.UNCOUNT", "t", 4, *texts[::2])
    with refused("below 0"):
        server("NGRAM.UNCOUNT", "t", 4, *texts)
    assert_same_data(server, replica)
    half = digest(server, "t")
    assert digest(server.restart(), "t") == half != whole


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_a_model_forgets_while_another_is_merged_into_it(start_server, start_replica, steps):
    server, texts = start_server(), made_up_texts("words", 3000)
    replica = start_replica(server)
    create(server, "t", "words", 5, texts[:500])
    create(server, "s", "words", 5, texts[500:])
    create(server, "rest", "words", 5, texts[400:])
    during_job(server, *[ADVANCE] * steps, ("NGRAM.UNCOUNT", "t", 5, *texts[:400]), options=("ADD", "s"))
    wait_for_job(server)
    assert digest(server, "t") == digest(server, "rest")
    assert scores(server, "t", texts[:9]) == scores(server, "rest", texts[:9])
    assert_same_data(server, replica)


def test_a_missing_key_is_not_created(server):
    with refused("TOKENS"):
        server("NGRAM.UNCOUNT", "t", 1, "a")
    assert server("EXISTS", "t") == 0
