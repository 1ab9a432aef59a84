"""COUNT, NEXT, PRUNE and the tallies by order, against brute force on seeded random tables."""

import random
import time
from collections import Counter

import pytest

from ngram_redis import Table

# Tokens that are prefixes of one another, and bytes that sort on either side of the space.
VOCABULARY = {
    "words": ["a", "ab", "abc", "ab!", "a\x01", "a\0", "b", "ba", "北", "北京", "é", "~", "z" * 70],
    "chars": ["a", "b", "\0", "~", "é", "è", "北", "匕", "京", "😀", "😁"],
}
JOINER = {"words": " ", "chars": ""}


@pytest.fixture(params=[(tokens, seed) for tokens in VOCABULARY for seed in (1, 2)], ids=str)
def random_table(request, start_server):
    """A table with gaps and expired entries, and its live counts by tuple of tokens."""
    tokens, seed = request.param
    server, rng = start_server(), random.Random(seed)
    grams = sorted({tuple(rng.choices(VOCABULARY[tokens], k=rng.randint(1, 5))) for _ in range(16_000)})
    counts = {gram: rng.choice([-1, 0, 1, 1, 1, 2, 3, 50, 2**40]) for gram in grams if rng.random() < 0.8}
    joined = JOINER[tokens].join
    table = Table(server.redis, "t")
    table.create(tokens=tokens)
    table.set_many({joined(gram): count for gram, count in counts.items()})

    doomed = rng.sample(sorted(counts), 600)
    with server.redis.pipeline() as transaction:
        for gram in doomed:
            transaction.execute_command("NGRAM.SET", "t", joined(gram), 2**50, "PX", 30)
            del counts[gram]
        for gram in rng.sample(sorted(counts), 600):
            transaction.execute_command("NGRAM.EXPIRE", "t", joined(gram), 3600)
        if seed == 1:
            # A primary that is paused cannot remove what expires, so reads have to hide it.
            transaction.execute_command("CLIENT PAUSE", 600_000, "WRITE")
        transaction.execute()
    time.sleep(0.04)
    return server, tokens, counts, rng


def test_next(random_table):
    server, tokens, counts, rng = random_table
    following = {}
    for gram, count in counts.items():
        if count > 0:
            following.setdefault(gram[:-1], []).append([gram[-1].encode(), count])
    for context in [(), *(tuple(rng.choices(VOCABULARY[tokens], k=rng.randint(1, 4))) for _ in range(400))]:
        ranked = sorted(following.get(context, []), key=lambda row: (-row[1], row[0]))
        command = ["NGRAM.NEXT", "t", JOINER[tokens].join(context)]
        assert server(*command) == ranked[:10], context
        assert server(*command, "TOP", 0) == ranked, context
        top, partial = rng.randint(1, 4), rng.choice(VOCABULARY[tokens]).encode()[: rng.randint(1, 3)]
        expected = [row for row in ranked if row[0].startswith(partial)][:top]
        assert server(*command, "TOP", top, "PARTIAL", partial) == expected, (context, partial)


def test_prune(random_table):
    server, tokens, counts, _ = random_table
    server("CLIENT UNPAUSE")
    table = Table(server.redis, "t")
    for minimum, order in [(-1, None), (1, 3), (2, 5), (3, None), (2**40, 1), (2**40 + 1, None)]:
        rare = [gram for gram, count in counts.items() if count < minimum and order in (None, len(gram))]
        assert table.prune(minimum, order=order) == len(rare)
        for gram in rare:
            del counts[gram]
        assert table == {JOINER[tokens].join(gram): count for gram, count in counts.items()}
    assert table.exists()
    assert not counts


@pytest.mark.parametrize("tokens", VOCABULARY)
def test_count_and_the_tallies_by_order(server, tokens):
    rng, expected = random.Random(4), Counter()
    table = Table(server.redis, "t")
    table.create(tokens=tokens)
    for _ in range(200):
        order = rng.randint(1, 6)
        pieces = [*VOCABULARY[tokens], " ", " ", " ", " ", "\t", "\r\n", "\u3000"]
        texts = ["".join(rng.choices(pieces, k=rng.randrange(14))) for _ in range(rng.randint(1, 3))]
        split = [[part.decode() for part in text.encode().split()] for text in texts]
        runs = split if tokens == "words" else [part for parts in split for part in parts]
        grams = [tuple(run[at : at + n]) for run in runs for n in range(1, order + 1) for at in range(len(run) - n + 1)]
        assert server("NGRAM.COUNT", "t", order, *texts) == len(grams)
        expected.update(grams)
    assert table == {JOINER[tokens].join(gram): count for gram, count in expected.items()}
    entries, totals = Counter(map(len, expected)), Counter(map(len, expected.elements()))
    assert table.info()["orders"] == [(order, entries[order], totals[order]) for order in sorted(entries)]
