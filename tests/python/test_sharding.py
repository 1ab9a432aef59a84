"""Routing, and the language functions that the client works out itself, against the server's own answers."""

import math
import random

import pytest
from redis import ResponseError

from harness import ROOT
from ngram_redis import Table
from ngram_redis._layout import route


def routing_vectors():
    for line in (ROOT / "tests/routing-vectors.tsv").read_text().splitlines():
        if not line.startswith("#"):
            gram, tokens, ids, shards, shard = (None if field == "-" else field for field in line.split("\t"))
            yield bytes.fromhex(gram), int(shards), tokens, ids and int(ids), int(shard)


def test_routing_vectors():
    vectors = list(routing_vectors())
    assert len(vectors) >= 100
    assert [(*vector[:-1], route(*vector[:-1])) for vector in vectors] == vectors


def twins(server, **settings):
    plain, sharded = Table(server.redis, "plain"), Table(server.redis, "sharded")
    plain.create(**settings)
    sharded.create(shards=6, **settings)
    return plain, sharded


@pytest.mark.parametrize("ids", [None, 9])
@pytest.mark.parametrize("tokens", [None, "chars", "words"])
def test_shards_accept_any_gram_that_the_client_sends_them(server, tokens, ids):
    rng = random.Random(1)
    grams = {bytes(rng.choices(b"ab \0\x80\xc3\xe5\xf0\xff", k=rng.randrange(7))): n for n in range(2000)}
    plain, sharded = twins(server, tokens=tokens, ids=ids)
    assert plain.set_many(grams) == sharded.set_many(grams)
    assert plain == sharded
    assert plain.get_many(grams) == sharded.get_many(grams)


@pytest.mark.parametrize("ids", [None, 12])
@pytest.mark.parametrize("tokens", ["chars", "words"])
def test_sharded_answers_are_the_servers(server, tokens, ids):
    rng = random.Random(2)
    pieces = ["a", "b", "ab", "北", "京", "é", "😀", " ", " ", " ", "\t", "\v", "\u3000", "\x1c"]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(30))) for _ in range(900)]
    plain, sharded = twins(server, tokens=tokens, ids=ids)
    assert plain.count(texts[:600], 4) == sharded.count(texts[:600], 4)
    assert plain == sharded
    if not ids:
        # Make the table inconsistent: contexts go missing, or fall to zero or below what follows them.
        damage = {gram: rng.choice([0, -3, 1, 10**15]) for gram in rng.sample(sorted(plain), len(plain) // 4)}
        for table in (plain, sharded):
            table.set_many(damage)
            table.delete(*list(damage)[::3])
        for context in ["", " ", *(text[:3] for text in texts[:60])]:
            for top, partial in [(3, ""), (None, ""), (2, "a")]:
                assert sharded.next(context, top, partial=partial) == plain.next(context, top, partial=partial)

    texts += ["x" * 2000 + " a b", "a b never-seen a b"]
    for settings in [{"order": 3, "total": 5000}, {"order": 16, "total": 0.5, "alpha": 2, "unseen": 1}] + [{}] * (
        not ids
    ):
        assert sharded.score_many(texts, **settings) == pytest.approx(plain.score_many(texts, **settings), abs=1e-9)
        for text in texts[-20:]:
            expected = [(t, pytest.approx(log10), order) for t, log10, order in plain.score_tokens(text, **settings)]
            assert sharded.score_tokens(text, **settings) == expected


REFUSED = {
    "no tokens": ({}, lambda table: table.score("a", total=1)),
    "no tokens to count": ({}, lambda table: table.count(["a"], 1)),
    "no tokens to follow": ({}, lambda table: table.next("a")),
    "no unigrams": ({"tokens": "words"}, lambda table: table.score("a")),
    "ids have no orders": ({"tokens": "words", "ids": 9}, lambda table: table.score("a", total=1)),
    "order 0": ({"tokens": "words"}, lambda table: table.score("a", total=1, order=0)),
    "order 17": ({"tokens": "words"}, lambda table: table.count(["a"], 17)),
    "alpha 0": ({"tokens": "words"}, lambda table: table.score("a", total=1, alpha=0)),
    "total nan": ({"tokens": "words"}, lambda table: table.score("a", total=math.nan)),
    "unseen inf": ({"tokens": "words"}, lambda table: table.score("a", total=1, unseen=-math.inf)),
    "not utf-8": ({"tokens": "chars"}, lambda table: table.count(["fine", b"\xff"], 2)),
    "long gram": ({"tokens": "words"}, lambda table: table.count(["a b c " + "x" * 1023], 2)),
    "top 0": ({}, lambda table: table.top(0)),
    "top of bytes": ({"values": "bytes"}, lambda table: table.top()),
    "like without tokens": ({}, lambda table: table.top(like="a *")),
    "prefix and like": ({"tokens": "words"}, lambda table: table.top(prefix="a", like="a *")),
    "scale by nan": ({}, lambda table: table.scale(math.nan)),
    "markers": ({"tokens": "words"}, lambda table: table.score("a", total=1, start=False)),
    "perplexity": ({"tokens": "words"}, lambda table: table.perplexity("a")),
    "long text": ({"tokens": "chars"}, lambda table: table.count(["a" * 100_001], 1)),
}


@pytest.mark.parametrize("case", REFUSED)
def test_sharded_refusals_are_the_servers(server, case):
    settings, call = REFUSED[case]
    for table in twins(server, **settings):
        with pytest.raises(ResponseError):
            call(table)
        assert len(table) == 0


def test_more_text_than_one_call_takes(server):
    for table in twins(server, tokens="chars"):
        assert table.count(("abcdefghij" for _ in range(10_500)), 1) == 105_000
        assert table.score_many(["abcdefghij"] * 10_500) == pytest.approx([-10] * 10_500)


@pytest.mark.parametrize("values", ["int", "float"])
@pytest.mark.parametrize("tokens", ["chars", "words"])
def test_sharded_rankings_are_the_servers(server, tokens, values):
    rng = random.Random(3)
    vocabulary = ["a", "b", "北", "京", "😀", "*", "\\"] + ["ab", "a\x01", "北京"] * (tokens == "words")
    join = " ".join if tokens == "words" else "".join

    def phrase(most, words=vocabulary):
        return join(rng.choices(words, k=rng.randint(1, most)))

    entries = {phrase(4): rng.randint(-3, 30) * (0.5 if values == "float" else 1) for _ in range(900)}
    plain, sharded = twins(server, tokens=tokens, values=values)
    for table in (plain, sharded):
        table.set_many(entries)
    in_a_pattern = [word.replace("\\", "\\\\").replace("*", "\\*") for word in vocabulary] + ["*"] * 4
    for _ in range(150):
        count, order = rng.choice([1, 5, 1000]), rng.choice([None, None, 2, 3])
        for select in ({}, {"prefix": phrase(2).encode()[: rng.randrange(6)]}, {"like": phrase(3, in_a_pattern)}):
            assert sharded.top(count, order=order, **select) == plain.top(count, order=order, **select), select
        context, options = phrase(5, [*vocabulary, "z", " "]), {"partial": rng.choice(["", "a"]), "backoff": True}
        assert sharded.next(context, count, **options) == plain.next(context, count, **options), (context, options)

    ranked = sorted(entries.items(), key=lambda entry: (-entry[1], entry[0].encode()))
    for count in (0, 7, 100_000, 100_001, None):
        assert sharded.most_common(count) == plain.most_common(count) == ranked[:count]
    assert sharded.scale(-1.5, floor=-20) == plain.scale(-1.5, floor=-20) > 0
    assert sharded.prune(-10, order=3) == plain.prune(-10, order=3) > 0
    assert sharded == plain


def test_a_query_with_a_first_token_asks_one_shard(server):
    _, sharded = twins(server, tokens="words")
    for select, shards in [({"prefix": "of t"}, 1), ({"like": "of *"}, 1), ({"prefix": "of"}, 6), ({"like": "* a"}, 6)]:
        server("CONFIG RESETSTAT")
        sharded.top(**select)
        calls = {name.lower(): stats["calls"] for name, stats in server.redis.info("commandstats").items()}
        assert calls["cmdstat_ngram.top"] == shards
