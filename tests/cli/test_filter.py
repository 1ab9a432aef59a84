"""`ngram filter` and `ngram weights`."""

import gzip
import itertools
import json
import math
import random

import pytest

from cli.helpers import as_json, refusal
from frozen.helpers import TINY, load
from model.helpers import both_tokens, build, create, lines, made_up_texts, real_texts, scores

# Their perplexities under TINY are 1.6 and 42.
GOOD, BAD = "otter swims", "heron"


@pytest.fixture
def server(server):
    load(server, "m", TINY)
    return server


def kept(server, content, *flags, key="m"):
    return server.tool("filter", key, "-", *(flags or ["--max-perplexity", 5]), stdin=content).raw


def test_bounds(server):
    text = lines([GOOD, BAD, "", "swims"])
    outcome = server.tool("filter", "m", "-", "--max-perplexity", 10, stdin=text)
    assert (outcome.stdout, outcome.stderr) == (lines([GOOD, "swims"]), "Kept 2 of 4 documents.\n")
    assert kept(server, text, "--min-perplexity", 10).decode() == lines([BAD, ""])
    assert kept(server, text, "--min-perplexity", 2, "--max-perplexity", 10) == b"swims\n"
    assert kept(server, text, "--max-perplexity", 9, "--no-start", "--no-end").decode() == lines([GOOD, ""])
    assert kept(server, "") == b""


@pytest.mark.parametrize(
    ("encoding", "mark", "flags"),
    [
        ("utf-8", "", []),
        ("utf-8", "\ufeff", []),
        ("utf-16-le", "\ufeff", []),
        ("utf-16-be", "\ufeff", []),
        ("gb18030", "", ["--encoding", "gb18030"]),
    ],
)
def test_documents_keep_their_bytes_and_their_order(server, encoding, mark, flags):
    rng = random.Random(1)
    # In UTF-16 these characters hold the bytes of line ends.
    forms = {f" otter \t swims{' ' * n}": True for n in range(5)} | {"上不\u0a0d\u0d0a\u0a00 水": False, BAD: False}
    rows = [(rng.choice(list(forms)), rng.choice(["\n", "\r\n", "\r"])) for _ in range(30_000)] + [
        (" otter \t swims", "")
    ]
    content = (mark + "".join(text + end for text, end in rows)).encode(encoding)
    expected = (mark + "".join(text + end for text, end in rows if forms[text])).encode(encoding)
    assert kept(server, content, "--max-perplexity", 5, *flags) == expected
    assert kept(server, content, "--min-perplexity", 0, *flags) == content


def test_json_lines(server):
    good = ['{"id": 1.50, "text":"otter \\u0073wims" }\r\n', '{"text": "otter swims\\n\\notter swims", "x": "é"}\n']
    content = good[0] + '{"text": "heron"}\n\n' + good[1]
    assert kept(server, content, "--field", "text", "--max-perplexity", 2).decode() == "".join(good)
    assert "name the text's field with --field" in refusal(server, "filter", "m", "-", stdin=content)


def test_tables_keep_one_header_and_files_do_not_run_together(server, tmp_path):
    (tmp_path / "a.csv").write_bytes(
        b'\xef\xbb\xbfid,text\r\n1,"otter swims\r\notter swims"\r\n2,heron\r\n3,otter swims'
    )
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"id,text\n4,otter swims\n"))
    (tmp_path / "c.csv").write_bytes(b"text,id\notter swims,5\n")
    flags = ["--field", "text", "--max-perplexity", 2]
    found = server.tool("filter", "m", tmp_path / "a.csv", tmp_path / "b.csv.gz", *flags).raw
    assert found == b'\xef\xbb\xbfid,text\r\n1,"otter swims\r\notter swims"\r\n3,otter swims\n4,otter swims\n'
    outcome = server.tool("filter", "m", tmp_path / "a.csv", tmp_path / "c.csv", *flags, check=False)
    assert (outcome.code, "c.csv, line 1: its header differs" in outcome.stderr) == (1, True)


def test_the_first_tables_title_is_kept(server, tmp_path):
    for name in ["Monday", "Tuesday"]:
        (tmp_path / name).write_text(f"Exported on {name}\nid,text\n1,{GOOD}\n2,{BAD}\n")
    found = server.tool(
        "filter", "m", tmp_path / "Monday", tmp_path / "Tuesday", "--field", "text", "--max-perplexity", 2
    )
    assert found.stdout == f"Exported on Monday\nid,text\n1,{GOOD}\n1,{GOOD}\n"


@pytest.mark.parametrize(("bad", "cause"), [(b"an <s> tag", "<s>"), (b"\xff", "not valid UTF-8")])
def test_a_bad_document_stops_it_or_is_left_out(server, bad, cause):
    good = lines([GOOD] * 20_000).encode()
    outcome = server.tool("filter", "m", "-", stdin=good + bad + b"\n" + good, check=False)
    assert (outcome.code, outcome.raw) == (1, good)
    assert "line 20001" in outcome.stderr
    assert cause in outcome.stderr
    skipping = server.tool("filter", "m", "-", "--skip-bad-lines", stdin=good + bad + b"\n" + good)
    assert skipping.raw == good * 2
    assert "lines left out without a score: 1" in skipping.stderr


def assert_has_perplexity(server, key, document, perplexity, *flags):
    def passes(low, high):
        bounds = ["--min-perplexity", perplexity * low, "--max-perplexity", perplexity * high]
        return kept(server, document, *bounds, *flags, key=key) == document.encode()

    assert (passes(1 - 1e-9, 1 + 1e-9), passes(1 + 1e-9, 2)) == (True, False)


@both_tokens
@pytest.mark.parametrize("preparation", [[], ["--lowercase", "--break-at-punctuation"]])
def test_a_long_line_has_the_perplexity_of_the_whole(server, tokens, preparation):
    build(server, "lm", tokens, 8, real_texts(tokens, 0, 800), *preparation)
    paragraphs = real_texts(tokens, 400, 1000)
    text = " ".join(paragraphs[:100]) + " " * 3000 + "。" * 2000 + "3.14" * 9000 + "".join(paragraphs[100:])
    assert len(text.encode()) > 5 * 32_768
    assert_has_perplexity(server, "lm", text, *scores(server, "lm", [text], "PERPLEXITY"), "--plain")


def test_a_document_past_every_limit_of_a_command(server):
    pairs = 1_500_000
    document = json.dumps({"text": f"{GOOD} " * pairs})
    assert len(document) > 16 << 20
    log10 = -0.1 - 0.2 * pairs - 0.625 * (pairs - 1) - 0.3
    assert_has_perplexity(server, "m", document, 10 ** (-log10 / (2 * pairs + 1)), "--field", "text")


def test_filter_mixes_and_refuses(server):
    create(server, "user", "words", 2, [BAD] * 9)
    assert kept(server, lines([BAD]), "--mix", "user=0.9", "--max-perplexity", 5).decode() == lines([BAD])
    server.tool("load", "counts", "-", "--tokens", "words", stdin="a\t1\n")
    assert "filter needs a model" in refusal(server, "filter", "counts", "-")
    assert "no perplexity is both" in refusal(server, "filter", "m", "-", "--min-perplexity", 2, "--max-perplexity", 1)
    assert "leave out --json" in refusal(server, "--json", "filter", "m", "-")


@pytest.mark.parametrize("models", [["a", "b"], ["a", "b", "frozen"], ["a", "m"]])
def test_weights_agree_with_brute_force(server, models):
    texts = {"a": made_up_texts("words", 200), "b": real_texts("words", 0, 60), "c": real_texts("words", 60, 120)}
    for order, (key, learnt) in enumerate(texts.items(), 2):
        create(server, key, "words", order, learnt)
    server.tool("freeze", "frozen", "c")
    held_out = [*made_up_texts("words", 60, seed=1), *real_texts("words", 120, 128), "otter swims"]

    def log10(weights):
        mix = itertools.chain.from_iterable(zip(models[1:], weights, strict=True))
        return sum(scores(server, models[0], held_out, "MIX", len(weights), *mix))

    outcome = server.tool("weights", *models, stdin=lines(held_out))
    found = {key: float(weight) for weight, key in (row.split("\t") for row in outcome.stdout.splitlines())}
    assert (list(found), math.fsum(found.values())) == (models, pytest.approx(1, abs=1e-12))
    assert as_json(server, "weights", *models, stdin=lines(held_out)) == [
        {"model": k, "weight": w} for k, w in found.items()
    ]
    weights = list(found.values())[1:]
    grid = [
        point for point in itertools.product([n / 50 for n in range(1, 50)], repeat=len(weights)) if sum(point) < 0.99
    ]
    best = max(grid, key=log10)
    assert log10(weights) >= log10(best)
    assert weights == pytest.approx(best, abs=0.02)
    tokens = sum(len(text.split()) + 1 for text in held_out)
    assert float(outcome.stderr.split()[1].rstrip(",")) == pytest.approx(10 ** (-log10(weights) / tokens))


def test_weights_refuses(server):
    create(server, "chars", "chars", 2, ["a"])
    create(server, "empty", "words", 2)
    server("COPY", "m", "twin")
    for other, text, cause in [
        ("chars", "a\n", "same TOKENS"),
        ("empty", "a\n", "has learnt nothing"),
        ("missing", "a\n", "missing"),
        ("twin", "", "has no text"),
        ("twin", "a\n<s>\n", "line 2"),
    ]:
        assert cause in refusal(server, "weights", "m", other, stdin=text)
