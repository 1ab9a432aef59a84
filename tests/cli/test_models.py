"""What each subcommand does with a Kneser-Ney model. The model's own figures are tested in tests/model/."""

import re

import pytest

from cli.helpers import Proxy, as_json, contents, keys, refusal

MONDAY = "".join(f"the cat w{n} sat on w{n % 70}\n" for n in range(900))
TUESDAY = "the dog sat\nthe cat w1 ran\n\n"
MODEL = ["--order", 3, "--tokens", "words", "--model"]


@pytest.fixture
def server(server):
    server.tool("count", "m", "-", *MODEL, stdin=MONDAY)
    return server


def digest(server, key):
    return server("DEBUG", "DIGEST-VALUE", key)


def test_info(server):
    assert as_json(server, "info", "m")["model"] == 3
    assert "Kneser-Ney, order 3" in server.tool("info", "m").stdout


@pytest.mark.parametrize("flags", [[], ["--no-start"], ["--no-end"], ["--no-start", "--no-end"]])
def test_score_and_perplexity(server, flags):
    texts = ["the cat sat", "zebra", "the cat w1 sat on w1"]
    options = [flag.replace("-", "") for flag in flags]
    scores = [float(score) for score in server("NGRAM.SCORE", "m", *options, "TEXTS", *texts)]
    perplexities = [float(score) for score in server("NGRAM.SCORE", "m", *options, "PERPLEXITY", "TEXTS", *texts)]
    assert [row["score"] for row in as_json(server, "score", "m", *texts, *flags)] == pytest.approx(scores)
    rows = as_json(server, "score", "m", *texts, *flags, "--perplexity", "--verbose")
    assert [row["perplexity"] for row in rows] == pytest.approx(perplexities)
    tokens = sum(len(row["tokens"]) for row in rows)
    outcome = server.tool("score", "m", *flags, "--perplexity", stdin="\n".join(texts))
    assert outcome.stdout == "".join(f"{n:.6f}\t{text}\n" for n, text in zip(perplexities, texts, strict=True))
    assert outcome.stderr == f"Perplexity: {10 ** (-sum(scores) / tokens):.6f}, over {tokens} tokens\n"


def test_a_line_with_a_marker_is_named_or_skipped(server):
    assert re.search("line 1.*<s>", refusal(server, "score", "m", stdin="<s> the\n"))
    skipping = server.tool("score", "m", "--perplexity", "--skip-bad-lines", stdin="<s> the\nthe cat\n")
    clean = server.tool("score", "m", "--perplexity", stdin="the cat\n")
    assert skipping.stdout == "nan\t<s> the\n" + clean.stdout
    assert skipping.stderr.endswith(clean.stderr)


def test_the_sum_of_models_is_the_model_of_all_their_text(server):
    server.tool("count", "tuesday", "-", *MODEL, stdin=TUESDAY)
    server.tool("count", "both", "-", *MODEL, stdin=MONDAY + TUESDAY)
    assert as_json(server, "merge", "sum", "m", "tuesday")["entries"] == server("NGRAM.LEN", "both")
    server.tool("merge", "m", "tuesday", "--add")
    assert digest(server, "sum") == digest(server, "m") == digest(server, "both")


def test_a_model_that_learns_while_it_is_merged(server):
    def learn(_):
        server("NGRAM.COUNT", "m", 3, "a b")

    with Proxy(server, lambda command: command[0] == b"NGRAM.SCANDUMP", learn) as proxy:
        assert "changed while it was being read" in refusal(proxy, "merge", "sum", "m")
    assert keys(server) == [b"m"]


def test_a_weighted_sum_has_plain_counts(server):
    assert "plain counts" in server.tool("merge", "copy", "m", "--weights", 1).stderr
    assert contents(server, "copy") == contents(server, "m")
    assert "model" not in as_json(server, "info", "copy")


def test_discover_takes_the_markers_for_neighbours_only(server):
    found = as_json(server, "discover", "m", "--min-count", 900, "--min-pmi", 0, "--min-entropy", 0)
    assert [row["gram"] for row in found] == ["sat on", "the cat"]


def test_refusals_change_nothing(server):
    server.redis.hset("hash", "a", 1)
    server.tool("count", "plain", "-", "--order", 3, "--tokens", "words", stdin=TUESDAY)
    before = server.digest()
    for command, advice in [
        ("load m - --add", "--add --model --order 3"),
        ("count m - --add --order 3", "--add --model --order 3"),
        ("import m --hash hash --add", "is a model"),
        ("merge m plain --add", "is a model"),
        ("count m - --add --model --order 4", "--order differs"),
        ("count plain - --add --model --order 3", "is no model"),
        ("count new - --model --order 3", "--tokens"),
        ("count new - --model --order 3 --tokens words --shards 2", "one packed key"),
        ("count new - --model --order 3 --tokens words --layout hashes", "one packed key"),
        ("count new - --model --order 3 --tokens words --ids 9", "IDS"),
        ("scale m 0.5", "merge COPY MODEL --weights 1"),
        ("prune m --min 2", "merge COPY MODEL --weights 1"),
        ("score m a --alpha 0.5", "Stupid Backoff"),
        ("score plain a --perplexity", "count --model"),
    ]:
        assert advice in refusal(server, *command.split(), stdin="a 1\n"), command
    assert server.digest() == before


def test_replacing_a_model_with_counts_warns(server):
    assert "count --model" in server.tool("load", "m", "-", "--replace", "--tokens", "words", stdin="a 1\n").stderr
