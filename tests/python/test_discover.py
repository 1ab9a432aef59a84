"""`discover` against its definition and against the tool."""

import json
import math
import random
from collections import Counter, defaultdict

import pytest
from redis import ResponseError

from ngram_redis import Table, _sorting

# Words that are prefixes of one another, with bytes that sort on either side of the space.
WORDLIKE = {
    "words": ["a", "ab", "a\x01b", "don't", "北京", "7", "3.5", "3d", "e\u0301"],
    "chars": list("ab7北京é\u0301"),
}
PUNCTUATION = {"words": ["a,", "<s>a", "，"], "chars": list(",，😀")}
NUMBERS = {"7", "3.5"}
MARKERS = {"words": ("<s>", "</s>"), "chars": ("\x02", "\x03")}
JOINER = {"words": " ", "chars": ""}


def entropy(recorded, occurrences):
    counts = recorded + [1] * (occurrences - sum(recorded))
    return sum(count / sum(counts) * math.log2(sum(counts) / count) for count in counts)


def by_definition(tokens, counts, min_count, min_pmi, min_entropy, exclude=(), punctuation=False, numbers=False):
    counts = {gram: count for gram, count in counts.items() if not set(gram) & set(MARKERS[tokens])}
    total = sum(count for gram, count in counts.items() if len(gram) == 1)
    counts = {gram: count for gram, count in counts.items() if count > 0}
    before, after = defaultdict(list), defaultdict(list)
    for gram, count in counts.items():
        before[gram[1:]].append(count)
        after[gram[:-1]].append(count)
    found = []
    for gram, count in counts.items():
        text = JOINER[tokens].join(gram)
        is_allowed = text not in exclude and (punctuation or set(gram) <= set(WORDLIKE[tokens]))
        is_allowed &= numbers or not set(gram) & NUMBERS
        if is_allowed and 2 <= len(gram) <= 4 and count >= min_count:
            parts = [[max(counts.get(part, 0), count) for part in (gram[:at], gram[at:])] for at in range(1, len(gram))]
            measures = (
                math.log2(count * total / max(map(math.prod, parts))),
                entropy(before[gram], count),
                entropy(after[gram], count),
            )
            pmi, left, right = (round(measure, 6) for measure in measures)
            if pmi >= min_pmi and min(left, right) >= min_entropy:
                found.append((text, count, pmi, left, right))
    return sorted(found, key=lambda row: (-row[1], row[0].encode()))


def assert_same(found, expected):
    assert [row[:2] for row in found] == [row[:2] for row in expected]
    measures = [[measure for row in rows for measure in row[2:]] for rows in (found, expected)]
    assert measures[0] == pytest.approx(measures[1], abs=2e-6)


@pytest.mark.parametrize("shards", [None, 5])
@pytest.mark.parametrize("tokens", ["chars", "words"])
def test_the_definition_and_the_tool(server, tmp_path, monkeypatch, tokens, shards):
    monkeypatch.setattr(_sorting, "RUN_BYTES", 200_000)
    rng = random.Random(5)
    phrases = [rng.choices(WORDLIKE[tokens] * 3 + PUNCTUATION[tokens], k=rng.randint(1, 4)) for _ in range(80)]
    start, end = MARKERS[tokens]
    lines = [[start, *(token for phrase in rng.choices(phrases, k=8) for token in phrase), end] for _ in range(500)]
    counts = Counter(tuple(line[at : at + n]) for line in lines for n in range(1, 6) for at in range(len(line) - n + 1))
    # As after a pruning or a subtraction: some parts and neighbours are gone, or count for nothing.
    damaged = rng.sample(sorted(gram for gram in counts if len(gram) > 1), 300)
    counts = {gram: n for gram, n in counts.items() if gram not in damaged[:150]} | dict.fromkeys(damaged[150:], -1)
    table = Table(server.redis, "t")
    table.create(tokens=tokens, shards=shards)
    table.set_many({JOINER[tokens].join(gram): count for gram, count in counts.items()})

    known = [row[0] for row in by_definition(tokens, counts, 3, 0.5, 1)[::4]]
    (tmp_path / "known").write_text("\n".join(known), "utf-8")
    for (min_count, min_pmi, min_entropy), options, flags in [
        ((3, 0.5, 1), {"exclude": known}, ["--exclude", tmp_path / "known"]),
        ((1, -9, 0), {"punctuation": True}, ["--punctuation"]),
        ((2, 0, 0.5), {"numbers": True}, ["--numbers"]),
    ]:
        reports = []
        options |= {"min_count": min_count, "min_pmi": min_pmi, "min_entropy": min_entropy}
        found = table.discover(**options, progress=lambda *report, reports=reports: reports.append(report))
        assert len(found) > 20
        assert_same(found, by_definition(tokens, counts, **options))
        assert ("reading", len(counts), len(counts)) in reports
        assert reports[-1][:2] == ("judging", reports[-1][2])

        limits = [f"--min-count={min_count}", f"--min-pmi={min_pmi}", f"--min-entropy={min_entropy}"]
        printed = json.loads(server.tool("--json", "discover", "t", *limits, *flags).stdout)
        fields = ("gram", "count", "pmi", "left-entropy", "right-entropy")
        assert_same(found, [tuple(row[field] for field in fields) for row in printed])


@pytest.mark.parametrize("shards", [None, 3])
def test_writes_during_the_read_change_nothing(server, shards):
    rng = random.Random(1)
    text = rng.choices("abcdefghijklmnopqrstuvwxyz", k=30_000)
    table = Table(server.redis, "t")
    table.create(tokens="chars", shards=shards)
    table.update("".join(text[at : at + n]) for n in range(1, 5) for at in range(len(text) - n + 1))
    expected, reports = table.discover(min_pmi=0), []

    def write(*report):
        reports.append(report)
        Table(server.client(), "t").update(["y", "z", "zy", "zyx", "zyxw"] * 100)

    assert table.discover(min_pmi=0, progress=write) == expected != table.discover(min_pmi=0)
    assert [stage for stage, _, _ in reports].count("reading") > 1


@pytest.mark.parametrize(
    ("settings", "entries", "message"),
    [
        ({}, ["a"], "with tokens"),
        ({"tokens": "chars", "values": "float"}, ["a"], "INT"),
        ({"tokens": "chars", "ids": 9}, ["a"], "exact grams"),
        ({"tokens": "chars"}, ["a", "ab"], "every order"),
        ({"tokens": "chars"}, ["a", "abc", "abcd"], "every order"),
    ],
)
def test_a_table_that_cannot_tell(server, settings, entries, message):
    table = Table(server.redis, "t")
    table.create(**settings)
    table.update(entries)
    with pytest.raises(ResponseError, match=message):
        table.discover()
