"""Texts and tables that would be scored wrongly are ranked right, refused or named, by every client."""

import json
import math

import pytest

from cli.helpers import as_json, refusal, running
from module.helpers import refused
from ngram_redis import Table

both_layouts = pytest.mark.parametrize("shards", [None, 3])


@pytest.fixture
def model(server):
    table = Table(server.redis, "t")
    table.create(tokens="words", model=2)
    table.count(["the cat sat", "the cat ran", "a dog sat"])
    return table


@both_layouts
def test_a_typo_ranks_below_the_rarest_word(server, shards):
    table = Table(server.redis, "t")
    table.create(tokens="words", shards=shards)
    table.count(["one of the most common"] * 20 + ["elegant"], 5)
    texts = ["one of the most elegant", "one of the most elegatn"]
    word, typo = table.score_many(texts)
    assert typo == pytest.approx(word - 1)
    assert [row["score"] for row in as_json(server, "score", "t", *texts)] == pytest.approx([word, typo])
    assert table.score_tokens(texts[1], unseen=-3)[-1].log10 == -3


@both_layouts
@pytest.mark.parametrize("order", [None, 3])
def test_a_missing_order_is_refused_and_the_advice_works(server, shards, order):
    table = Table(server.redis, "t")
    table.create(tokens="words", shards=shards)
    table.update({"of": 4, "the": 4, "same": 2, "of the same": 1})
    with refused("no grams of order 2.*load them, or give ORDER 1"):
        table.score("of the same", order=order)
    assert table.score("of", order=1) == pytest.approx(math.log10(0.4))
    table.update({"of the": 2})
    right, wrong = table.score_many(["of the same", "same the of"], order=order)
    assert right == pytest.approx(math.log10(0.4 * 2 / 4 * 1 / 2))
    assert wrong < right


def test_a_table_of_ids_scores_at_its_own_order(server):
    server.tool("count", "t", "-", "--tokens", "words", "--order", 2, "--ids", 12, stdin="a b\na c\n")
    assert "--total" in refusal(server, "score", "t", "a b")
    assert as_json(server, "score", "t", "a b", "--total", 4)[0]["score"] == pytest.approx(math.log10(2 / 4 * 1 / 2))


def test_the_server_names_a_bad_text_or_skips_it(server, model):
    texts = ["the cat", "price <s> 10", "a " * 100_001, "a dog"]
    with refused(r"holds <s>.*remove them \(text 2\)"):
        server("NGRAM.SCORE", "t", "TEXTS", *texts)
    with refused(r"<unk>.*\(text 3\)"):
        server("NGRAM.COUNT", "t", 2, "a", "b", "<unk>")
    first, last = server("NGRAM.SCORE", "t", "TEXTS", texts[0], texts[3])
    assert server("NGRAM.SCORE", "t", "SKIPBAD", "TEXTS", *texts) == [first, None, None, last]
    with refused("limit for one call$"):
        server("NGRAM.SCORE", "t", "SKIPBAD", "TEXTS", "a " * 60_000, "a " * 60_000)


def test_python_names_a_bad_text(model):
    texts = ["the cat sat"] * 5000 + ["price <s> 10", "ok"]
    with refused(r"^texts\[5000\]: the text holds <s>.*remove them$"):
        model.perplexity_many(texts)
    with refused(r"^texts\[5000\]: the text holds <s>.*counted: texts\[:\d+\]") as raised:
        model.count(texts)
    assert f"texts[:{model['the cat'] - 2}]" in str(raised.value)


def test_python_goes_on_past_a_bad_text(model):
    good = model.perplexity("the cat")
    found = model.perplexity_many(["the cat", "price <s> 10", "the cat"], skip_bad=True)
    assert found == pytest.approx([good, math.nan, good], nan_ok=True)
    model.count(["<unk>", "emu", "a </s>", "emu"], skip_bad=True)
    assert model.get_many(["<s>", "emu"]) == [5, 2]


@both_layouts
def test_a_table_of_counts_names_or_skips_a_bad_text(server, shards):
    table = Table(server.redis, "t")
    table.create(tokens="chars", shards=shards, order=2)
    texts = ["水獭", b"\xff", "水"]
    for refusing in table.count, table.score_many:
        with refused(r"^texts\[1\]: text is not valid UTF-8"):
            refusing(texts)
        assert table.count(texts, skip_bad=True) == 4
    expected = [math.log10(2 / 3 * 1 / 2), math.nan, math.log10(2 / 3)]
    assert table.score_many(texts, skip_bad=True) == pytest.approx(expected, nan_ok=True)


@pytest.mark.once
@pytest.mark.parametrize(
    ("documents", "field"),
    [
        ('{"id": 1, "doc": {"text": "the cat sat"}}\n\n' + json.dumps({"doc": {"text": "a dog\n\nsat"}}), "doc.text"),
        ('label,review\n1,the cat sat\n0,"a dog\n\nsat"\n', "review"),
    ],
    ids=["json", "csv"],
)
def test_the_tool_scores_a_field_as_it_counts_one(server, model, documents, field):
    assert all(flag in refusal(server, "score", "t", stdin=documents) for flag in ("--field", "--plain"))
    rows = as_json(server, "score", "t", "--field", field, "--perplexity", stdin=documents)
    whole, first, second = model.score_many(["the cat sat", "a dog", "sat"])
    assert [row["text"] for row in rows] == ["the cat sat", "a dog\n\nsat"]
    assert [row["score"] for row in rows] == pytest.approx([whole, first + second])
    assert rows[1]["perplexity"] == pytest.approx(10 ** (-(first + second) / 5))
    assert [row["text"] for row in as_json(server, "score", "t", "--plain", stdin=documents)] == documents.splitlines()


@pytest.mark.once
def test_the_tool_names_or_skips_a_bad_document(server, model):
    documents = '{"text": "the cat"}\n{"title": "x"}\n{"text": "<s>"}\n{"text": ""}\n'
    stopped = server.tool("score", "t", "--field", "text", stdin=documents, check=False)
    assert stopped.code == 1 and "line 2" in stopped.stderr
    rows = as_json(server, "score", "t", "--field", "text", "--skip-bad-lines", stdin=documents)
    assert [row["score"] for row in rows] == pytest.approx([model.score("the cat"), None, None, model.score("")])
    stopped = server.tool("score", "t", "--field", "b", "--skip-bad-lines", stdin='a,b\n1,x\n2,"y\n', check=False)
    assert stopped.code == 1 and "line 3: a quote is never closed" in stopped.stderr
    assert "< FILE" in refusal(server, "score", "t", "--field", "text", "docs.jsonl")


@pytest.mark.once
def test_the_tool_answers_each_document_before_the_next(server, model):
    with running("score", "t", "--field", "text", url=server.url) as process:
        for text in b"the cat", b"dog sat":
            process.stdin.write(b'{"text": "%s"}\n' % text)
            process.stdin.flush()
            assert process.stdout.readline().endswith(b"\t%s\n" % text)


@pytest.mark.once
@pytest.mark.parametrize(
    ("flag", "advice"), [("--perplexity", "--model"), ("--no-end", "--model"), ("--no-start", "--markers")]
)
def test_the_advice_on_scoring_flags_works(server, flag, advice):
    server.tool("count", "t", "-", "--tokens", "words", "--order", 2, stdin="a b\n")
    assert f"`ngram count {advice}`" in refusal(server, "score", "t", flag, "a")
    server.tool("count", "t", "-", "--replace", advice, stdin="a b\n")
    known, unknown = (row["score"] for row in as_json(server, "score", "t", flag, "a b", "a z"))
    assert unknown < known < 0.001


def test_a_file_of_documents_is_scored_from_standard_input(server):
    server.tool("count", "t", "-", "--tokens", "words", "--order", 2, stdin="a b\n")
    assert "give the file with < FILE" in refusal(server, "score", "t", "--field", "text", "docs.jsonl")
    scored = server.tool("score", "t", "--field", "text", stdin='{"text": "a b"}\n')
    assert scored.stdout == server.tool("score", "t", "a b").stdout


@pytest.mark.once
@pytest.mark.parametrize(
    ("flags", "advice", "mended"),
    [
        ("--tokens chars", "--order 3", "--tokens chars --order 3"),
        ("--order 2", "--tokens chars", "--tokens chars --order 2"),
        ("--tokens chars --order 2 --values float", "--values int", "--tokens chars --order 2 --values int"),
        ("--tokens words --order 2 --ignore-spaces", "--tokens chars", "--tokens chars --order 2 --ignore-spaces"),
        ("--tokens chars --order 2 --model --min-count 2", "leave out --min-order", "--tokens chars --order 2 --model"),
        ("--tokens words --order 2", "--tokens chars", "--tokens chars --order 2"),
        ("--tokens words --order 2 --model", "--tokens chars", "--tokens chars --order 2 --model"),
    ],
)
def test_the_advice_on_counting_flags_works(server, flags, advice, mended):
    assert advice in refusal(server, "count", "t", "-", *flags.split(), stdin="水獭" * 200)
    server.tool("count", "t", "-", *mended.split(), stdin="水獭" * 200)
    assert server("NGRAM.GET", "t", "水獭") == 200


@pytest.mark.once
def test_the_advice_on_blank_lines_works(server):
    count = ["count", "t", "-", "--tokens", "words", "--order", 2, "--model", "--replace"]
    assert "remove them first" in server.tool(*count, stdin="a\n\nb\n").stderr
    assert server("NGRAM.GET", "t", "<s> </s>") == 1
    assert "blank" not in server.tool(*count, stdin="a\nb\n").stderr
    assert server("NGRAM.GET", "t", "<s> </s>") is None


@pytest.mark.once
@pytest.mark.parametrize(
    ("command", "advice", "mended", "reply"),
    [
        ("CREATE|n|LOWERCASE", "need TOKENS CHARS or", "CREATE|n|LOWERCASE|TOKENS|WORDS", b"OK"),
        ("CREATE|n|TOKENS|WORDS|MODEL|2|MARKERS", "leave out MARKERS", "CREATE|n|TOKENS|WORDS|MODEL|2", b"OK"),
        ("COUNT|t|2|a <s>", "remove them", "COUNT|t|2|a", 5),
        ("COUNT|t|2|<unk>", "spell it another way", "COUNT|t|2|UNK", 5),
        ("COUNT|plain|1|a", "counted at order 2", "COUNT|plain|2|a", 1),
        ("TOP|plain|1|LIKE|ca*", "use PREFIX", "TOP|plain|1|PREFIX|ca", [[b"ca*", 1]]),
        ("TOP|plain|1|LIKE|ca*", r"write \\\* for a star", r"TOP|plain|1|LIKE|ca\*", [[b"ca*", 1]]),
        (r"TOP|plain|1|LIKE|a\b", r"write \\\\ for one", r"TOP|plain|1|LIKE|a\\b", [[rb"a\b", 1]]),
        ("SCORE|plain|ALPHA|0|TEXTS|a", "such as 0.4", "SCORE|plain|ALPHA|0.4|TOTAL|1|TEXTS|ca*", [b"0"]),
        ("SCORE|plain|NOEND|TEXTS|", "needs a model", "SCORE|t|NOEND|TEXTS|", [b"0"]),
    ],
)
def test_the_servers_advice_works(server, model, command, advice, mended, reply):
    server("NGRAM.CREATE", "plain", "TOKENS", "WORDS", "ORDER", 2)
    server("NGRAM.COUNT", "plain", 2, r"ca* a\b")
    with refused(advice):
        server(*f"NGRAM.{command}".split("|"))
    assert server(*f"NGRAM.{mended}".split("|")) == reply
