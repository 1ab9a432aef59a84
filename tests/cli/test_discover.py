"""`discover`, against the two tests worked out by brute force."""

import gzip
import math
import random
import unicodedata
from collections import Counter, defaultdict

import pytest

from cli.helpers import Proxy, as_json, contents, lines, refusal, settings
from harness import ROOT

PHRASES = {
    "chars": ["北京", "北京大学", "云朵糕", "茶馆", "a1", "é", "𠮷野", "，", "。", "的", "了", "在", "人", "大", " "],
    # A control byte sorts below the space, and `the` is a prefix of `theme` without being a token of it.
    "words": ["new york", "new york city", "the", "theme park", "the\x01", "don't go", "york,", "a", "of", "."],
}
EVERYTHING = ["--min-count", 1, "--min-pmi", -99, "--min-entropy", 0, "--punctuation"]


def corpus(tokens):
    rng = random.Random(5)
    joiner = " " if tokens == "words" else ""
    return "".join(joiner.join(rng.choices(PHRASES[tokens], k=rng.randrange(9))) + "\n" for _ in range(400))


def count(target, tokens, *flags):
    target.tool("count", "t", "-", "--order", 5, "--tokens", tokens, *flags, stdin=corpus(tokens))


def brute_force(server, tokens, min_count=3, min_pmi=4, min_entropy=1.5, punctuation=False):
    split, joiner = (lambda gram: gram.split(" "), " ") if tokens == "words" else (list, "")
    counts = Counter({tuple(split(gram.decode())): n for gram, n in contents(server, "t").items()})
    total, highest = sum(n for gram, n in counts.items() if len(gram) == 1), max(map(len, counts))
    counts = +counts
    before, after = defaultdict(list), defaultdict(list)
    for gram, n in counts.items():
        before[gram[1:]].append(n)
        after[gram[:-1]].append(n)

    def entropy(neighbours):
        return round(sum(n / sum(neighbours) * math.log2(sum(neighbours) / n) for n in neighbours), 6)

    rows = []
    for gram, n in counts.items():
        is_clean = all(unicodedata.category(token[end])[0] in "LNM" for token in gram for end in (0, -1))
        if n >= min_count and 2 <= len(gram) < highest and (is_clean or punctuation):
            weakest = max(max(counts[gram[:cut]], n) * max(counts[gram[cut:]], n) for cut in range(1, len(gram)))
            pmi, left, right = round(math.log2(n * total / weakest), 6), entropy(before[gram]), entropy(after[gram])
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
    assert found == brute_force(server, tokens, 1, -99, 0, punctuation=True)
    assert as_json(cluster, "discover", "t", *EVERYTHING) == found


@pytest.mark.parametrize("tokens", ["chars", "words"])
def test_thresholds_and_punctuation(server, tokens):
    count(server, tokens)
    flags = ["--min-count", 4, "--min-pmi", 0.2, "--min-entropy", 1]
    assert as_json(server, "discover", "t", *flags) == brute_force(server, tokens, 4, 0.2, 1)


@pytest.mark.parametrize("tokens", ["chars", "words"])
def test_a_table_with_holes_and_counts_below_one(server, tokens):
    count(server, tokens)
    rng = random.Random(1)
    for gram in rng.sample(sorted(contents(server, "t")), 600):
        server(*rng.choice([("NGRAM.DEL", "t", gram), ("NGRAM.SET", "t", gram, rng.randrange(-1, 3))]))
    assert as_json(server, "discover", "t", *EVERYTHING) == brute_force(server, tokens, 1, -99, 0, punctuation=True)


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


@pytest.mark.once
def test_a_table_larger_than_the_memory_gives_the_same(server, tmp_path):
    rng = random.Random(3)
    words = [rng.randbytes(60).hex() for _ in range(300)]
    text = "".join(" ".join(rng.choices(words, k=20)) + "\n" for _ in range(4000))
    server.tool("count", "t", "-", "--order", 3, "--tokens", "words", stdin=text)
    small = ["discover", "t", *EVERYTHING, "--memory", 16]
    assert server.tool(*small).raw == server.tool("discover", "t", *EVERYTHING).raw
    assert "TMPDIR" in refusal(server, *small, env={"TMPDIR": str(tmp_path / "absent")})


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


def test_a_shard_lost_on_the_way_is_noticed(server):
    count(server, "chars", "--shards", 3)
    last = settings(server, "t")["shard-keys"][-1]

    def recreate(_):
        server("DEL", last)
        server("NGRAM.SET", last, "a", 1)

    with Proxy(server, lambda command: command[0] == b"NGRAM.SCANDUMP", recreate) as proxy:
        assert "lost its shard" in refusal(proxy, "discover", "t")
