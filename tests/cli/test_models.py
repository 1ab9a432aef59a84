"""What each subcommand does with a Kneser-Ney model. The model's own figures are tested in tests/model/."""

import re

import pytest

from cli.helpers import Proxy, as_json, contents, is_apply, is_chunk, is_page, refusal, settings
from harness import wait_until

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


def test_a_model_that_learns_while_it_is_merged_is_copied_as_it_was(server):
    before = digest(server, "m")
    with Proxy(server, is_page, lambda _: server("NGRAM.COUNT", "m", 3, "a b")) as proxy:
        proxy.tool("merge", "sum", "m")
    assert digest(server, "sum") == before != digest(server, "m")


def test_a_model_that_is_its_own_source_keeps_what_it_learns_meanwhile(server):
    server.tool("count", "tuesday", "-", *MODEL, stdin=TUESDAY)
    server.tool("count", "all", "-", *MODEL, stdin=MONDAY + TUESDAY + "a b\n")
    with Proxy(server, is_page, lambda _: server("NGRAM.COUNT", "m", 3, "a b")) as proxy:
        proxy.tool("merge", "m", "m", "tuesday", "--replace")
    assert digest(server, "m") == digest(server, "all")


@pytest.mark.parametrize("moment", [is_chunk, is_apply])
def test_text_that_is_cut_off_is_learnt_wholly_or_not_at_all(server, moment):
    more = "".join(f"a dog v{n} ran to w{n % 70}\n" for n in range(4000))
    server.tool("count", "both", "-", *MODEL, stdin=MONDAY + more)
    before, add = digest(server, "m"), ["count", "m", "-", "--add", "--job", "j"]
    with Proxy(server, moment, cut=True, for_good=True) as proxy:
        refusal(proxy, *add, stdin=more)
    wait_until(lambda: settings(server, "m")["job"] is None, "the job to end")
    assert digest(server, "m") == (before if moment is is_chunk else digest(server, "both"))
    server.tool(*add, stdin=more)
    assert digest(server, "m") == digest(server, "both")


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
        ("load m - --add", "`ngram count MODEL FILE --add`"),
        ("load m - --replace", "--without model"),
        ("merge m m --weights 2 --replace", "--without model"),
        ("import m --hash hash --add", "is a model"),
        ("merge m plain --add", "is a model"),
        ("count m - --add --model --order 4", "--order differs"),
        ("count plain - --add --model --order 3", "is no model"),
        ("count new - --model --order 3", "--tokens"),
        ("count new - --model --order 3 --tokens words --shards 2", "one packed key"),
        ("count new - --model --order 3 --tokens words --layout hashes", "one packed key"),
        ("count new - --model --order 3 --tokens words --ids 9", "IDS"),
        ("scale m 0.5", "merge COPY MODEL --without model"),
        ("prune m --min 2", "merge COPY MODEL --without model"),
        ("score m a --alpha 0.5", "Stupid Backoff"),
        ("score plain a --perplexity", "count --model"),
    ]:
        assert advice in refusal(server, *command.split(), stdin="a 1\n"), command
    assert server.digest() == before


def test_the_advice_for_a_model_leads_to_its_plain_counts(server):
    counts = contents(server, "m")
    server.tool("merge", "copy", "m", "--without", "model")
    server.tool("scale", "copy", 2)
    server.tool("merge", "m", "m", "--weights", 2, "--replace", "--without", "model")
    assert contents(server, "m") == contents(server, "copy") == {gram: 2 * n for gram, n in counts.items()}


def test_a_replaced_model_stays_a_model_unless_told_otherwise(server):
    server.tool("count", "tuesday", "-", *MODEL, stdin=TUESDAY)
    server.tool("count", "m", "-", "--replace", stdin=TUESDAY)
    assert digest(server, "m") == digest(server, "tuesday")
    server.tool("load", "m", "-", "--replace", "--without", "model", stdin="a 1\n")
    assert (contents(server, "m"), settings(server, "m").get("model")) == ({b"a": 1}, None)
