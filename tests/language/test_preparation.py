"""A table remembers how its text was prepared, and the server, the tool and Python all go by that."""

import math
from collections import Counter

import pytest

from cli.helpers import as_json, refusal
from module.helpers import as_dict, assert_same_data, info, refused, scan
from ngram_redis import Table

TEXT = "The act of making. One of the acts, of THE day!\nThe cat sat; the Cat ran\n"
SENTENCES = ["the act of making", "one of the acts", "of the day", "the cat sat", "the cat ran"]
FLAGS = ["--tokens", "words", "--order", 3, "--lowercase", "--break-at-punctuation"]
KINDS = {"plain": [], "markers": ["--markers"], "model": ["--model"], "sharded": ["--markers", "--shards", 3]}


def score(server, *arguments):
    return [float(score) for score in server("NGRAM.SCORE", "t", *arguments)]


def grams_of(sentences, has_markers):
    split = [["<s>", *text.split(), "</s>"] if has_markers else text.split() for text in sentences]
    return Counter(
        " ".join(words[at : at + n]) for words in split for n in (1, 2, 3) for at in range(len(words) - n + 1)
    )


@pytest.fixture(params=KINDS)
def kind(request, server):
    server.tool("count", "t", "-", *FLAGS, *KINDS[request.param], stdin=TEXT)
    return request.param


@pytest.fixture
def table(server, kind):
    return Table(server.redis, "t")


def test_later_text_is_counted_as_the_first_was(server, table, kind):
    assert dict(table.items()) == grams_of(SENTENCES, kind != "plain")
    assert table.count(["Cat. A Cat", "?!"]) == grams_of(["cat", "a cat"], kind != "plain").total()
    server.tool("count", "t", "-", "--add", stdin="«A DAY»\n")
    assert dict(table.items()) == grams_of([*SENTENCES, "cat", "a cat", "a day"], kind != "plain")
    assert (table["cat"], table["Cat"]) == (4, 0), "commands on entries are exact"


def test_a_text_scores_as_the_sum_of_its_sentences(server, table):
    text, expected = "The act of Making. The CAT flew!", sum(table.score_many(["the act of making", "the cat flew"]))
    assert table.score(text) == pytest.approx(expected)
    assert sum(token.log10 for token in table.score_tokens(text)) == pytest.approx(expected)
    assert as_json(server, "score", "t", text)[0]["score"] == pytest.approx(expected)


def test_contexts_and_patterns_are_prepared(server, table):
    expected = [("acts", 1), ("day", 1)]
    assert table.next("Of The") == table.next("Yes, Of  THE") == table.next("Not Of The", backoff=True) == expected
    assert table.next("Of The", partial="D") == expected[1:]
    assert table.top(like="Of The *") == table.top(prefix="Of The ") == [("of the acts", 1), ("of the day", 1)]
    assert server.tool("next", "t", "No. Not Of The", "--backoff").stdout == "acts\t1\nday\t1\n"
    for flags in ["--like", "Of The *"], ["--prefix", "Of The "]:
        assert server.tool("top", "t", *flags).stdout == "of the acts\t1\nof the day\t1\n"


@pytest.mark.parametrize("kind", ["markers", "model", "sharded"], indirect=True)
def test_next_offers_no_marker_unless_asked(server, table):
    def by_tool(*arguments):
        return [(row["token"], row["count"]) for row in as_json(server, "next", "t", *arguments)]

    assert table.next("zzqq", 2, backoff=True) == by_tool("zzqq", "--top", 2, "--backoff") == [("the", 5), ("of", 3)]
    assert table.next("cat sat") == by_tool("cat sat") == []
    assert table.next("cat sat", markers=True) == by_tool("cat sat", "--markers") == [("</s>", 1)]
    assert by_tool("", "--top", 3, "--markers") == [("</s>", 5), ("the", 5), ("of", 3)]
    assert table.next("It is so. ") == by_tool("It is so. ") == [("the", 3), ("of", 1), ("one", 1)]


def test_next_hides_the_markers_of_characters_and_not_a_plain_tables_tokens(server):
    server("NGRAM.CREATE", "t", "TOKENS", "CHARS", "MODEL", 2)
    server("NGRAM.COUNT", "t", 2, "水")
    assert server("NGRAM.NEXT", "t", "z", "BACKOFF") == [["水".encode(), 1]]
    assert server("NGRAM.NEXT", "t", "水 ", "MARKERS") == [[b"\x03", 1]]
    server("NGRAM.CREATE", "html", "TOKENS", "WORDS")
    server("NGRAM.COUNT", "html", 2, "<s> </s>")
    assert server("NGRAM.NEXT", "html", "<s>") == [[b"</s>", 1]]


def test_another_order_or_preparation_is_refused_and_the_advice_works(server, table, kind):
    before = dict(table.items())
    with refused("order 3"):
        table.count(["a b"], 2)
    for flags in ["--order", 2], ["--lowercase=no"], ["--model=no" if kind == "model" else "--model"]:
        assert "leave the flag out, or count all the text again with --replace" in refusal(
            server, "count", "t", "-", "--add", *flags, stdin="A b\n"
        )
    assert dict(table.items()) == before
    server.tool("count", "t", "-", "--add", stdin="A b\n")
    assert table["a b"] == 1
    server.tool("count", "t", "-", "--replace", "--order", 2, "--lowercase=no", stdin="A b c, d\n")
    assert Table(server.redis, "t").get_many(["A b", "A b c", "c", "cat"]) == [1, None, 1, None]


def test_replace_keeps_the_preparation_and_info_shows_it(server, table, kind):
    server.tool("count", "t", "-", "--replace", stdin="A b, c\n")
    assert dict(table.items()) == grams_of(["a b", "c"], kind != "plain")
    shown = as_json(server, "info", "t")
    assert shown["preparation"] == ["lowercase", "breakpunctuation", *["markers"] * (kind in ("markers", "sharded"))]
    assert shown["model" if kind == "model" else "order"] == 3


@pytest.mark.parametrize("model", [[], ["MODEL", 2]], ids=str)
def test_a_table_with_no_preparation_leaves_it_to_the_flags(server, model):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", *model)
    server.tool("count", "t", "-", "--add", "--order", 2, "--lowercase", stdin="The Cat\n")
    server("NGRAM.COUNT", "t", 2, "The Cat.")
    assert server("NGRAM.MGET", "t", "the cat", "The Cat.") == [1, 1]
    assert "preparation" not in info(server, "t")


def test_perplexity_is_over_all_the_sentences_and_bare_punctuation_is_not_likely(server):
    server.tool("count", "t", "-", *FLAGS, "--model", stdin=TEXT)
    (log10,) = score(server, "TEXTS", "The cat sat. The cat ran.")
    both, bare, empty = score(server, "PERPLEXITY", "TEXTS", "The cat sat. The cat ran.", "?!", "")
    assert both == pytest.approx(10 ** (-log10 / 8))
    assert bare == empty > both
    [row] = as_json(server, "score", "t", "--perplexity", "The cat sat. The cat ran.")
    assert row["perplexity"] == pytest.approx(both)


def test_markers_are_context_and_are_not_doubled(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", "MARKERS")
    server("NGRAM.COUNT", "t", 2, "a b", "<s> a </s>", " ")
    assert server("NGRAM.MGET", "t", "<s>", "<s> a", "<s> <s>") == [2, 2, None]
    assert score(server, "TEXTS", "a", "<s> a </s>") == pytest.approx([math.log10(1 / 2)] * 2)
    assert score(server, "NOEND", "TEXTS", "a") == [0]
    assert score(server, "NOSTART", "NOEND", "TEXTS", "a") == pytest.approx([math.log10(2 / 7)])


def test_spaces_are_ignored_between_characters(server):
    with refused("IGNORESPACES needs TOKENS CHARS"):
        server("NGRAM.CREATE", "t", "TOKENS", "WORDS", "IGNORESPACES")
    server("NGRAM.CREATE", "t", "TOKENS", "CHARS", "IGNORESPACES")
    server("NGRAM.COUNT", "t", 3, "水 獭\u3000游")
    assert server("NGRAM.NEXT", "t", "水 獭") == [["游".encode(), 1]]
    assert score(server, "TEXTS", "水 獭 游") == pytest.approx([math.log10(1 / 3)])


@pytest.mark.parametrize("options", [["MARKERS"], ["MODEL", 3]], ids=str)
def test_a_replica_and_the_aof_get_the_prepared_text(start_server, start_replica, options):
    server = start_server({"appendonly": "yes"})
    replica = start_replica(server)
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", "LOWERCASE", "BREAKPUNCTUATION", *options)
    server("NGRAM.COUNT", "t", 3, "ÉTÉ Chaud, Nul\0", "...")
    assert_same_data(server, replica)
    expected = scan(server, "t")
    server.stop()
    (log,) = [path for path in server.directory.rglob("*.aof") if b"chaud" in path.read_bytes()]
    assert "ÉTÉ".encode() not in log.read_bytes()
    # To a build with older Unicode tables a new capital is no capital, and what it wrote must load unchanged.
    log.write_bytes(log.read_bytes().replace(b"chaud", b"CHAUD"))
    server.start()
    assert scan(server, "t") == {gram.replace(b"chaud", b"CHAUD"): count for gram, count in expected.items()}


@pytest.mark.parametrize("repeats", [1, 300], ids=["short", "long"])
def test_a_descriptor_splits_and_scores_as_one_key_does(server, repeats):
    settings, text = (
        ["TOKENS", "WORDS", "LOWERCASE", "BREAKPUNCTUATION", "MARKERS"],
        "Of the cat. Of the dog " * repeats,
    )
    server("NGRAM.CREATE", "d", *settings, "SHARDS", 2)
    server("NGRAM.CREATE", "t", *settings)
    server("NGRAM.COUNT", "t", 3, text)
    assert as_dict(server("NGRAM.SPLIT", "d", "COUNT", 3, text)) == scan(server, "t")
    assert server("NGRAM.SPLIT", "d", "NEXT", "So, Of The") == [b"of the", b"the", b""]

    tallies = ["TALLIES", " ".join(str(int(number)) for tally in info(server, "t")["orders"] for number in tally)]
    texts = ["TEXTS", text, "The emu", "", "x" * 2000]
    grams = server("NGRAM.SPLIT", "d", "SCORE", *tallies, *texts)
    counts = " ".join(str(count or 0) for count in server("NGRAM.MGET", "t", *grams))
    scored = server("NGRAM.SCORE", "d", "VERBOSE", *tallies, "COUNTS", counts, *texts)
    assert scored == server("NGRAM.SCORE", "t", "VERBOSE", *texts)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["SPLIT", "d", "TOP", "a"], "expected COUNT, GRAMS, NEXT, SCORE"),
        (["SPLIT", "d", "NEXT", "a", "b"], "one context"),
        (["SPLIT", "d", "COUNT", 1, "a " * 100_001], "100000 tokens"),
        (["SPLIT", "d", "SCORE", "TEXTS", "a"], "give TALLIES"),
        (["SPLIT", "missing", "COUNT", 1, "a"], "TOKENS"),
        (["SPLIT", "m", "SCORE", "TALLIES", "1 1 1", "TEXTS", "a"], "Kneser-Ney"),
        (["SCORE", "m", "TALLIES", "1 1 1", "COUNTS", "1", "TEXTS", "a"], "Kneser-Ney"),
        (["SCORE", "d", "TEXTS", "a"], "SHARDED"),
        (["SCORE", "d", "COUNTS", "1", "TEXTS", "a"], "both TALLIES and COUNTS"),
        (["SCORE", "d", "TALLIES", "1 1", "COUNTS", "1", "TEXTS", "a"], "TALLIES must be"),
        (["SCORE", "d", "TALLIES", "1 1 1 1 1 1", "COUNTS", "1", "TEXTS", "a"], "TALLIES must be"),
        (["SCORE", "d", "TALLIES", "1 1 1", "COUNTS", "one", "TEXTS", "a"], "COUNTS must be"),
        (["SCORE", "d", "TALLIES", "1 1 1", "COUNTS", "1 2", "TEXTS", "a"], "one count for each gram"),
    ],
    ids=lambda case: str(case)[:40],
)
def test_bad_arguments_for_a_descriptor(server, command, message):
    server("NGRAM.CREATE", "d", "TOKENS", "WORDS", "SHARDS", 2)
    server("NGRAM.CREATE", "m", "TOKENS", "WORDS", "MODEL", 2)
    with refused(message):
        server(f"NGRAM.{command[0]}", *command[1:])


@pytest.mark.once
def test_the_tool_and_the_server_keep_the_same_words_whole(server):
    text = "El goril·la, צה״ל: don't"
    server.tool("count", "t", "-", "--tokens", "words", "--order", 1, "--break-at-punctuation", stdin=text)
    server("NGRAM.COUNT", "t", 1, text)
    assert scan(server, "t") == {word.encode(): 2 for word in ["El", "goril·la", "צה״ל", "don't"]}


@pytest.mark.once
def test_copies_of_a_model_keep_its_preparation(server, tmp_path):
    server.tool("count", "t", "-", *FLAGS, "--model", stdin=TEXT)
    server.tool("export", "t", tmp_path / "t.ngram")
    server.tool("load", "loaded", tmp_path / "t.ngram")
    server.tool("merge", "counts", "t", "--weights", 1)
    server.tool("merge", "t", "loaded", "--add")
    assert "model" not in info(server, "counts")
    for key, times in ("loaded", 1), ("counts", 1), ("t", 2):
        assert server("NGRAM.NEXT", key, "Zzqq", "TOP", 1, "BACKOFF") == [[b"the", 5 * times]]
        assert server("NGRAM.NEXT", key, "Cat Sat") == []
        assert server("NGRAM.NEXT", key, "The Act") == [[b"of", times]]
