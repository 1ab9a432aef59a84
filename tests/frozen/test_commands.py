"""What each command does with a frozen model."""

import itertools
import math
import random

import pytest

from cli.helpers import refusal
from frozen.helpers import TINY, WORDS, Arpa, assert_scores_as, load, some_texts
from model.helpers import both_tokens, chunks, create, digest, made_up_texts, scores, token_scores
from module.helpers import info, refused
from ngram_redis import Table


def test_reads_see_the_log10_probabilities(server):
    load(server, "m", TINY)
    assert float(server("NGRAM.GET", "m", "otter swims")) == -0.2
    assert [gram for gram, _ in server("NGRAM.TOP", "m", 2)] == [b"<s> otter", b"otter swims"]
    assert [token for token, _ in server("NGRAM.NEXT", "m", "heron", "BACKOFF")] == [b"otter", b"swims"]
    assert server.tool("next", "m", "otter").stdout == "swims\t-0.2\n"
    assert [info(server, "m")[name] for name in ["model", "frozen", "entries", "incomplete"]] == [2, 1, 8, 0]


@pytest.mark.parametrize(
    "command",
    ["SET a 1", "DEL otter", "INCRBY a 1", "EXPIRE otter 5", "COUNT 2 a", "UNCOUNT 2 a", "SEGMENT a", "PRUNE 0 MIN -1",
     "SCALE 0 2", "APPLY MIN -1", "APPLY ADD twin"],
)  # fmt: skip
def test_whatever_needs_counts_is_refused(server, command):
    load(server, "m", TINY)
    server("COPY", "m", "twin")
    name, *args = command.split()
    with refused("frozen model"):
        server(f"NGRAM.{name}", "m", *args)
    assert digest(server, "m") == digest(server, "twin")


def test_a_frozen_model_and_a_live_one_never_add_up(server):
    load(server, "m", TINY)
    create(server, "live", "words", 2, ["otter swims"])
    before = digest(server, "m"), digest(server, "live")
    for key, source, options in [("m", "m", ["ADD"]), ("m", "live", []), ("live", "m", []), ("live", "m", ["ADD"])]:
        with refused("frozen model"):
            server("NGRAM.LOADCHUNK", key, *chunks(server, source), *options)
    with refused("the table's settings"):
        server("NGRAM.APPLY", "live", "ADD", "m")
    for args in [
        "merge sum m live", "merge sum m m", "merge live m --add", "merge m live --add", "merge sum m --weights 2",
        "merge sum m --without model", "merge sum m --add", "count m - --add", "load m - --add", "prune m --min 1",
        "scale m 2", "discover m", "segment m a",
    ]:  # fmt: skip
        assert "frozen model" in refusal(server, *args.split(), stdin="a\t1\n"), args
    with refused("frozen model"):
        Table(server.redis, "sum").merge(["m", "live"])
    assert (digest(server, "m"), digest(server, "live")) == before
    assert not server("EXISTS", "sum")


def test_create(server):
    for options, cause in [
        ("FROZEN", "needs MODEL"),
        ("MODEL 2 FROZEN VALUES INT", "FLOAT"),
        ("MODEL 2 VALUES FLOAT", "INT"),
    ]:
        with refused(cause):
            server("NGRAM.CREATE", "m", "TOKENS", "WORDS", *options.split())
    server("NGRAM.CREATE", "m", "TOKENS", "WORDS", "MODEL", 2, "FROZEN")
    with refused("no entries yet"):
        scores(server, "m", ["a"])
    server("NGRAM.LOADCHUNK", "m", Arpa.parse(TINY).chunk("words"))
    assert scores(server, "m", ["otter swims"]) == pytest.approx([-0.6])


@both_tokens
@pytest.mark.parametrize("seed", range(6))
def test_a_wide_beam_agrees_with_brute_force(server, tokens, seed):
    rng = random.Random(seed)
    load(server, "m", Arpa.made_up(seed, 2 + seed, without=["<s>"] * (seed == 3)).text(), "--tokens", tokens)
    load(server, "other", Arpa.made_up(seed + 1, 3, [*WORDS[:6], "鹭"]).text(), "--tokens", tokens)
    create(server, "live", tokens, 3, some_texts(seed, 20))
    slots = [rng.sample([*WORDS, "鹭", "z", "y"], 3) for _ in range(5)]
    texts = [(" " if tokens == "words" else "").join(path) for path in itertools.product(*slots)]
    for options in [[], ["NOSTART", "NOEND"], ["MIX", 2, "live", 0.3, "other", 0.2]]:
        expected = dict(zip(texts, scores(server, "m", texts, *options), strict=True))
        found = server("NGRAM.DECODE", "m", *options, "BEAM", 300, "NBEST", 20, "SLOTS", *map(" ".join, slots))
        assert [float(log10) for _, log10 in found] == pytest.approx(sorted(expected.values())[::-1][:20], abs=1e-9)
        assert [float(log10) for _, log10 in found] == pytest.approx([expected[text.decode()] for text, _ in found])


@pytest.mark.parametrize("first", ["frozen", "user"])
def test_mixed_with_a_live_model_it_learns_and_sums_to_one(server, first):
    texts = made_up_texts("words", 300)
    create(server, "live", "words", 3, texts)
    server.tool("freeze", "frozen", "live", "--prune", "0,1")
    create(server, "user", "words", 2, ["the otter", "the otter swims"])
    mix = ["MIX", 1, "user" if first == "frozen" else "frozen", 0.4]
    vocabulary = sorted({word for text in texts for word in text.split()} | {"otter", "swims", "unheard-of"})
    for context in ["", "the", "the a", "otter"]:
        candidates = token_scores(server, first, [f"{context} {word}" for word in vocabulary], *mix, "NOEND")
        candidates += token_scores(server, first, [context], *mix)
        assert math.fsum(10 ** found[-1][1] for found in candidates) == pytest.approx(1, abs=1e-5)
    assert scores(server, first, ["the otter"], *mix) > scores(server, "frozen", ["the otter"])


@pytest.mark.parametrize("threads", [0, 1, 4])
def test_a_long_call_scores_alike_however_many_workers_share_it(start_server, threads):
    server = start_server(module_args=["threads", threads])
    arpa, texts = Arpa.made_up(1, 4), [*some_texts(1, 2000), " ".join(some_texts(2, 500)), ""]
    load(server, "m", arpa.text())
    create(server, "live", "words", 3, some_texts(3))
    for start in [True, False]:
        assert_scores_as(arpa, server, "m", texts, start=start)
    for key, options in [("live", []), ("m", ["MIX", 1, "live", 0.5])]:
        assert scores(server, key, texts, *options)[::50] == [
            scores(server, key, [text], *options)[0] for text in texts[::50]
        ]
    assert server.redis.info("ngram")["ngram_threads"] == threads


def test_python(server):
    load(server, "m", TINY)
    model = Table(server.redis, "m")
    assert (model.score("otter swims"), model["otter"]) == (pytest.approx(-0.6), -0.5)
    assert model.decode([["swims", "otter"], ["otter", "swims"]])[0][0] == "otter swims"
    server.tool("merge", "copy", "m")
    assert digest(server, "copy") == digest(server, "m")
