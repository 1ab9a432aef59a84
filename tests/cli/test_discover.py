"""`discover`, against the two tests worked out by brute force."""

import gzip
import math
import random
import re
import unicodedata
from collections import Counter, defaultdict

import pytest

from cli.helpers import Proxy, as_json, contents, lines, refusal, settings
from harness import ROOT
from harness.published import chinese_paragraphs

PHRASES = {
    "chars": ["北京", "北京大学", "云朵糕", "茶馆", "a1", "é", "𠮷野", "，", "。", "的", "了", "在", "人", "大", " "],
    # A control byte sorts below the space, and `the` is a prefix of `theme` without being a token of it.
    "words": ["new york", "new york city", "the", "theme park", "the\x01", "don't go", "york,", "in 3.5 3d", "of", "."],
}
EVERYTHING = ["--min-count", 1, "--min-pmi", -99, "--min-entropy", 0, "--punctuation", "--numbers"]


def corpus(tokens):
    rng = random.Random(5)
    joiner = " " if tokens == "words" else ""
    return "".join(joiner.join(rng.choices(PHRASES[tokens], k=rng.randrange(9))) + "\n" for _ in range(400))


def count(target, tokens, *flags):
    target.tool("count", "t", "-", "--order", 5, "--tokens", tokens, *flags, stdin=corpus(tokens))


def brute_force(server, tokens, min_count=3, min_pmi=4, min_entropy=1.5, anything=False):
    split, joiner = (lambda gram: gram.split(" "), " ") if tokens == "words" else (list, "")
    counts = Counter({tuple(split(gram.decode())): n for gram, n in contents(server, "t").items()})
    total, highest = sum(n for gram, n in counts.items() if len(gram) == 1), max(map(len, counts))
    counts = +counts
    before, after = defaultdict(list), defaultdict(list)
    for gram, n in counts.items():
        before[gram[1:]].append(n)
        after[gram[:-1]].append(n)

    def entropy(recorded, occurrences):
        neighbours = recorded + [1] * (occurrences - sum(recorded))
        return round(sum(n / sum(neighbours) * math.log2(sum(neighbours) / n) for n in neighbours), 6)

    rows = []
    for gram, n in counts.items():
        is_clean = all(unicodedata.category(token[end])[0] in "LNM" for token in gram for end in (0, -1))
        is_clean &= not {"1", "3.5"} & set(gram)
        if n >= min_count and 2 <= len(gram) < highest and (is_clean or anything):
            weakest = max(max(counts[gram[:cut]], n) * max(counts[gram[cut:]], n) for cut in range(1, len(gram)))
            pmi = round(math.log2(n * total / weakest), 6)
            left, right = entropy(before[gram], n), entropy(after[gram], n)
            if pmi >= min_pmi and min(left, right) >= min_entropy:
                row = {"gram": joiner.join(gram), "count": n, "pmi": pmi, "left-entropy": left, "right-entropy": right}
                rows.append(row)
    assert rows
    return [pytest.approx(row, abs=2e-6) for row in sorted(rows, key=lambda row: (-row["count"], row["gram"].encode()))]


@pytest.mark.parametrize("tokens", ["chars", "words"])
def test_every_figure_of_every_gram(server, cluster, tokens):
    count(server, tokens)
    count(cluster, tokens, "--shards", 7)
    found = as_json(server, "discover", "t", *EVERYTHING)
    assert found == brute_force(server, tokens, 1, -99, 0, anything=True)
    assert as_json(cluster, "discover", "t", *EVERYTHING) == found


@pytest.mark.parametrize("tokens", ["chars", "words"])
def test_thresholds_punctuation_and_numbers(server, tokens):
    count(server, tokens)
    flags = ["--min-count", 4, "--min-pmi", 0.2, "--min-entropy", 1]
    assert as_json(server, "discover", "t", *flags) == brute_force(server, tokens, 4, 0.2, 1)


@pytest.mark.parametrize("tokens", ["chars", "words"])
def test_a_table_with_holes_and_counts_below_one(server, tokens):
    count(server, tokens)
    rng = random.Random(1)
    for gram in rng.sample(sorted(contents(server, "t")), 600):
        server(*rng.choice([("NGRAM.DEL", "t", gram), ("NGRAM.SET", "t", gram, rng.randrange(-1, 3))]))
    assert as_json(server, "discover", "t", *EVERYTHING) == brute_force(server, tokens, 1, -99, 0, anything=True)


@pytest.mark.parametrize("tokens", ["chars", "words"])
@pytest.mark.parametrize("flag", ["--markers", "--model"])
def test_sentence_markers_change_nothing(server, tokens, flag):
    # A model of characters passes over spaces, so the counts must too.
    flags = ["--ignore-spaces"] * (tokens == "chars")
    count(server, tokens, *flags)
    without = as_json(server, "discover", "t", *EVERYTHING)
    server("DEL", "t")
    count(server, tokens, flag, *flags)
    assert as_json(server, "discover", "t", *EVERYTHING) == without


@pytest.mark.once
def test_a_word_that_always_opens_its_line_is_found(server):
    text = "".join(f"水獭{chr(0x5000 + n)}{chr(0x6000 + n)}{chr(0x7000 + n)}\n" for n in range(8)) + "一二三四五\n" * 20
    server.tool("count", "t", "-", "--order", 3, "--tokens", "chars", stdin=text)
    (found,) = (row for row in as_json(server, "discover", "t") if row["gram"] == "水獭")
    assert (found["left-entropy"], found["right-entropy"]) == (3, 3)


@pytest.fixture
def newspaper(server):
    text = "".join("".join(words) + "\n" for words in chinese_paragraphs()[:1500])
    server.tool("count", "t", "-", "--order", 5, "--tokens", "chars", stdin=text)
    return server


@pytest.mark.once
def test_pruning_what_occurs_once_loses_no_word(newspaper):
    """The unigrams' total falls a little, and each PMI with it, so that test is left out."""
    before = as_json(newspaper, "discover", "t", "--min-pmi", -99)
    newspaper.tool("prune", "t", "--min", 2)
    assert len(before) > 1000
    expected = [row | {"pmi": pytest.approx(row["pmi"], abs=0.02)} for row in before]
    assert as_json(newspaper, "discover", "t", "--min-pmi", -99) == expected


@pytest.mark.once
def test_numbers_are_left_out_unless_asked_for_and_the_output_loads(newspaper):
    for flags in [[], ["--numbers"]]:
        rows = as_json(newspaper, "discover", "t", *flags)
        assert any(re.search(r"\d", row["gram"]) for row in rows) == bool(flags)
        printed = newspaper.tool("discover", "t", *flags).stdout
        newspaper.tool("load", "found", "-", "--replace", stdin=printed)
        assert contents(newspaper, "found") == {row["gram"].encode(): row["count"] for row in rows}


@pytest.fixture
def teahouse(server):
    server.tool("count", "t", ROOT / "demo/teahouse.txt", "--order", 5, "--tokens", "chars")
    return server


def grams(server, *flags):
    return [row["gram"] for row in as_json(server, "discover", "t", *flags)]


def test_the_defaults_find_words_and_not_their_fragments(teahouse):
    rows = as_json(teahouse, "discover", "t")
    assert rows == brute_force(teahouse, "chars")
    assert {"云朵糕", "云朵", "朵糕"} & set(grams(teahouse)) == {"云朵糕"}
    shown = "{gram}\t{count}\t{pmi:.6f}\t{left-entropy:.6f}\t{right-entropy:.6f}\n"
    assert teahouse.tool("discover", "t").stdout == "".join(shown.format_map(row) for row in rows)
    assert as_json(teahouse, "discover", "t", "--min-count", 9999) == []


@pytest.mark.once
@pytest.mark.parametrize(
    ("saved", "flags"),
    [
        ("云朵糕\n".encode(), []),
        ("\ufeff云朵糕 3 n\r\n\r\n水獭 1 n".encode(), []),
        ("云朵糕\t3\r\n".encode("utf-16"), []),
        (gzip.compress("云朵糕\n".encode(), mtime=0), []),
        ("云朵糕\n".encode("gbk"), ["--encoding", "gbk"]),
    ],
)
def test_exclude_takes_a_dictionary_as_it_is_saved(teahouse, tmp_path, saved, flags):
    (tmp_path / "known").write_bytes(saved)
    others = [gram for gram in grams(teahouse) if gram != "云朵糕"]
    assert grams(teahouse, "--exclude", tmp_path / "known", *flags) == others != grams(teahouse)


def test_exclude_keeps_a_phrase_whole_and_warns_if_nothing_matches(server):
    count(server, "words")
    everything = grams(server, *EVERYTHING)
    outcome = server.tool("discover", "t", *EVERYTHING, "--exclude", "-", stdin=" new  york \t7\n")
    assert (outcome.stderr, outcome.stdout.count("\n")) == ("", len(everything) - 1)
    assert "\nnew york\t" not in "\n" + outcome.stdout
    assert "lists no frequent gram" in server.tool("discover", "t", "--exclude", "-", stdin="new york,7\n").stderr
    alone = server.tool("discover", "t", *EVERYTHING, "--exclude", "-", stdin="new york\n")
    assert (alone.stderr, alone.stdout) == ("", outcome.stdout)


@pytest.mark.once
def test_a_table_larger_than_the_memory_gives_the_same(server, tmp_path):
    rng = random.Random(3)
    words = [rng.randbytes(60).hex() for _ in range(300)]
    text = "".join(" ".join(rng.choices(words, k=20)) + "\n" for _ in range(4000))
    server.tool("count", "t", "-", "--order", 3, "--tokens", "words", stdin=text)
    small = ["discover", "t", *EVERYTHING, "--memory", 16]
    assert server.tool(*small).raw == server.tool("discover", "t", *EVERYTHING).raw
    assert "TMPDIR" in refusal(server, *small, env={"TMPDIR": str(tmp_path / "absent")})
    assert server.tool(*small, env={"TMPDIR": str(tmp_path)}).raw == server.tool(*small).raw


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("", "--tokens"),
        ("--tokens words --values float", "whole counts"),
        ("--tokens words --ids 9", "only their ids"),
        ("--tokens words --layout hashes", "packed"),
        ("--tokens words", "no counts of order 2"),
    ],
)
def test_tables_that_cannot_be_searched(server, flags, advice):
    server.tool("load", "t", "-", *flags.split(), stdin=lines({b"a": 1, b"a b c": 1}))
    assert advice in refusal(server, "discover", "t")


def test_the_advice_on_orders_gives_a_table_that_can_be_searched(server):
    text = ROOT / "demo/teahouse.txt"
    server.tool("count", "t", text, "--order", 2, "--tokens", "chars")
    assert "use `ngram count --order 5`" in refusal(server, "discover", "t")
    server.tool("count", "t", text, "--order", 5, "--replace")
    assert "云朵糕" in grams(server)


@pytest.mark.parametrize("flags", [[], ["--shards", 3]], ids=["one key", "sharded"])
def test_writes_during_the_read_change_nothing(server, flags):
    count(server, "chars", *flags)
    expected = as_json(server, "discover", "t", *EVERYTHING)
    keys = settings(server, "t").get("shard-keys", ["t"])

    def replace(_):
        server("DEL", *keys)
        server("NGRAM.SET", keys[-1], "a", 1)

    with Proxy(server, lambda command: command[0] == b"NGRAM.SCANDUMP", replace) as proxy:
        assert as_json(proxy, "discover", "t", *EVERYTHING) == expected
