"""TOP, NEXT, SCALE and PRUNE: their arguments, replies and replication, and agreement with brute force."""

import random

import pytest

from module.helpers import (
    MAX_INT,
    after_expiry,
    assert_same_data,
    counts,
    fill,
    load,
    pages,
    ranked,
    refused,
    run_together,
    scan,
)

ENTRIES = {b"of": 9, b"the": 9, b"of the": 5, b"in the": 6, b"one of the": 2, b"out of the": 3, b"* of": 1, b"of a": 0}


@pytest.fixture
def words(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS")
    fill(server, "t", ENTRIES)
    return server


def grams(reply):
    return [gram.decode() for gram, _ in reply]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([3], ["of", "the", "in the"]),
        ([9, "PREFIX", "of"], ["of", "of the", "of a"]),
        ([2, "order", 2], ["in the", "of the"]),
        ([9, "PREFIX", "o", "ORDER", 3], ["out of the", "one of the"]),
        ([9, "LIKE", "* of the"], ["out of the", "one of the"]),
        ([9, "LIKE", "\\* *"], ["* of"]),
        ([9, "PREFIX", "z"], []),
    ],
    ids=str,
)
def test_top_selects_and_ranks(words, options, expected):
    assert words("NGRAM.TOP", "t", *options) == [[gram.encode(), ENTRIES[gram.encode()]] for gram in expected]


def test_next_backs_off_and_leaves_out_values_that_are_not_positive(words):
    assert words("NGRAM.NEXT", "t", "of") == [[b"the", 5]]
    assert words("NGRAM.NEXT", "t", "most of") == []
    assert words("NGRAM.NEXT", "t", "most of", "BACKOFF") == [[b"the", 5]]
    assert words("NGRAM.NEXT", "t", "out of", "BACKOFF") == [[b"the", 3]]
    assert grams(words("NGRAM.NEXT", "t", "quite unknown", "BACKOFF")) == ["of", "the"]
    assert grams(words("NGRAM.NEXT", "t", "in", "BACKOFF", "PARTIAL", "o")) == ["of"]


def test_a_shard_answers_for_itself_and_does_not_back_off(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", "SHARD", 2, 3)
    fill(server, "t", {"of": 5, "of the": 3})
    assert server("NGRAM.TOP", "t", 1) == server("NGRAM.NEXT", "t", "", "BACKOFF") == [[b"of", 5]]
    assert server("NGRAM.NEXT", "t", "of", "BACKOFF") == [[b"the", 3]]
    with refused("^WRONGSHARD .* back off"):
        server("NGRAM.NEXT", "t", "of the", "BACKOFF")


def test_a_missing_key_has_nothing_to_rank_or_change(server):
    for command in ["NEXT a", "NEXT a BACKOFF", "TOP 5", "TOP 5 LIKE * ORDER 1"]:
        name, *args = command.split()
        assert server(f"NGRAM.{name}", "t", *args) == []
    for name, *args in map(str.split, ["PRUNE 0 MIN 0.5 ORDER 2", "SCALE 0 2"]):
        assert server(f"NGRAM.{name}", "t", *args) == [b"0", 0]
    assert server("DBSIZE") == 0


def test_floats_are_ranked_pruned_and_scaled(server):
    run = server.client(protocol=3).execute_command
    run("NGRAM.CREATE", "t", "VALUES", "FLOAT", "TOKENS", "CHARS")
    fill(run, "t", {"北": 2.5, "北京": 1.25, "北大": 0.25, "北风": -1})
    assert run("NGRAM.NEXT", "t", "北") == [["京".encode(), 1.25], ["大".encode(), 0.25]]
    assert run("NGRAM.PRUNE", "t", 0, "MIN", -0.5) == [b"0", 1]
    assert run("NGRAM.SCALE", "t", 0, 0.5, "MIN", 0.2) == [b"0", 1]
    assert run("NGRAM.TOP", "t", 5) == [["北".encode(), 1.25], ["北京".encode(), 0.625]]


def test_scale_rounds_toward_zero_keeps_ttls_and_passes_over_expired_entries(server):
    fill(server, "t", {"a": 7, "b": -7, "c": 1, "gone": 1})
    server("NGRAM.EXPIRE", "t", "a", 100)
    assert after_expiry(server, "t", ["gone"], ("NGRAM.SCALE", "t", 0, 0.5, "MIN", -3)) == [[b"0", 0]]
    assert scan(server, "t") == {b"a": 3, b"b": -3, b"c": 0}
    assert 90 < server("NGRAM.TTL", "t", "a") <= 100


@pytest.mark.parametrize("options", [[], ["IDS", 15]], ids=str)
def test_scale_changes_each_entry_once_and_reaches_a_replica_and_the_aof(start_server, start_replica, options):
    server = start_server(appendonly="yes")
    replica = start_replica(server)
    entries = counts(20_000)
    server("NGRAM.CREATE", "t", *options)
    fill(server, "t", entries)
    removed = list(pages(server, "NGRAM.SCALE", "t", 1.5, "MIN", 4))
    assert len(removed) > 1
    assert sum(removed) == sum(count < 3 for count in entries.values())
    assert server("NGRAM.MGET", "t", *entries) == [count * 3 // 2 if count >= 3 else None for count in entries.values()]
    assert_same_data(server, replica)
    assert server.digest() == server.restart().digest()


@pytest.mark.parametrize(
    ("options", "command", "message"),
    [
        ("", "TOP 0", "from 1 to 100000"),
        ("", "TOP 100001", "from 1 to 100000"),
        ("", "TOP 1 PREFIX a LIKE *", "PREFIX or LIKE only once"),
        ("", "TOP 1 LIKE *", "TOKENS CHARS"),
        ("", "TOP 1 ORDER 1", "TOKENS CHARS"),
        ("", "PRUNE 0 MIN 1 ORDER 1", "TOKENS CHARS"),
        ("", "PRUNE 0 MIN 0.5", "MIN.* not an integer"),
        ("", "SCALE 0 nan", "factor is not"),
        ("", "SCALE 0 2", "overflow"),
        ("", "SCALE x 2", "invalid cursor"),
        ("IDS 10", "TOP 1 PREFIX 1", "only their ids"),
        ("VALUES BYTES", "TOP 1", "BYTES|FLOAT"),
        ("VALUES BYTES", "SCALE 0 2", "BYTES|FLOAT"),
        ("VALUES BYTES", "PRUNE 0 MIN 2", "BYTES|FLOAT"),
        ("LAYOUT HASHES", "TOP 1", "LAYOUT PACKED"),
        ("LAYOUT HASHES", "SCALE 0 2", "LAYOUT PACKED"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(server, options, command, message):
    server("NGRAM.CREATE", "t", *options.split())
    fill(server, "t", {"a": 1, "b": MAX_INT})
    before, (name, *args) = server.digest(), command.split()
    with refused(message):
        server(f"NGRAM.{name}", "t", *args)
    assert server.digest() == before


@pytest.mark.parametrize("values", ["int", "float"])
def test_answers_agree_with_brute_force_after_every_kind_of_change(server, values):
    noise, run = random.Random(values), server.client(protocol=3).execute_command
    vocabulary = [b"w%d" % n for n in range(40)]

    def some_words(least, most):
        return noise.choices(vocabulary, range(40, 0, -1), k=noise.randint(least, most))

    entries = {b" ".join(some_words(1, 3)): int(noise.paretovariate(0.7)) for _ in range(20_000)}
    load(server, "t", entries, values=values, tokens="words")
    for _ in range(4):
        highest = [gram for gram, _ in ranked(entries, 60)]
        noise.shuffle(highest)
        lowered, deleted, expired = highest[:20], highest[20:30], highest[30:40]
        run_together(server, *(("NGRAM.INCRBY", "t", gram, -entries[gram] - 1) for gram in lowered))
        run("NGRAM.DEL", "t", *deleted)
        entries |= dict.fromkeys(lowered, -1)
        entries = {gram: value for gram, value in entries.items() if gram not in deleted + expired}
        assert after_expiry(server, "t", expired, ("NGRAM.TOP", "t", 1))[0][0][0] == ranked(entries, 1)[0][0]
        split = {gram: gram.split() for gram in entries}
        for _ in range(5):
            count, prefix = noise.choice([1, 10, 5000]), b" ".join(some_words(0, 2))
            found = {gram: value for gram, value in entries.items() if gram.startswith(prefix)}
            assert run("NGRAM.TOP", "t", count, "PREFIX", prefix) == ranked(found, count)

            pattern = [noise.choice([word, b"*"]) for word in some_words(1, 3)]
            found = {
                gram: entries[gram]
                for gram, tokens in split.items()
                if len(tokens) == len(pattern) and all(a in (b, b"*") for a, b in zip(pattern, tokens, strict=True))
            }
            assert run("NGRAM.TOP", "t", count, "LIKE", b" ".join(pattern)) == ranked(found, count)

            context = some_words(0, 3)
            candidates = (
                {tokens[-1]: entries[gram] for gram, tokens in split.items() if tokens[:-1] == context[dropped:]}
                for dropped in range(len(context) + 1)
            )
            rankings = ([pair for pair in ranked(found, count) if pair[1] > 0] for found in candidates)
            assert run("NGRAM.NEXT", "t", b" ".join(context), "TOP", count, "BACKOFF") == next(filter(None, rankings))
        list(pages(server, "NGRAM.SCALE", "t", 3))
        entries = {gram: value * 3 for gram, value in entries.items()}
