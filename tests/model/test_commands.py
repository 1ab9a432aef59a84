"""What each command does on a model, and what it refuses."""

import pytest

from model.helpers import both_tokens, chunks, create, digest, made_up_texts, scores
from model.reference import Reference, model_chunk
from module.formats import chunk
from module.helpers import FAR_FUTURE, info, refused, scan


@both_tokens
def test_reads_give_the_plain_counts_with_the_markers(server, tokens):
    texts = made_up_texts(tokens, 300)
    reference = Reference(tokens, 3, texts)
    counts = reference.plain_counts()
    create(server, "m", tokens, 3)
    assert server("NGRAM.COUNT", "m", 3, *texts) == sum(counts.values())

    assert scan(server, "m") == counts
    assert server("NGRAM.MGET", "m", *counts) == list(counts.values())
    assert server("NGRAM.GET", "m", reference.start) == len(texts)
    ranked = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
    assert server("NGRAM.TOP", "m", 20) == [list(entry) for entry in ranked[:20]]
    first = [[gram[1].encode(), n] for gram, n in reference.counts.items() if gram[:-1] == (reference.start,)]
    first.sort(key=lambda pair: (-pair[1], pair[0]))
    assert server("NGRAM.NEXT", "m", reference.start, "MARKERS") == first[:10]
    described = info(server, "m")
    assert (described["model"], described["layout"], described["entries"]) == (3, b"packed", len(counts))
    assert int(described["total"]) == sum(counts.values())


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("MODEL 3", "needs TOKENS"),
        ("TOKENS WORDS MODEL 1", "2 to 8"),
        ("TOKENS WORDS MODEL 9", "2 to 8"),
        ("TOKENS WORDS MODEL 258", "2 to 8"),
        ("TOKENS WORDS MODEL 3 VALUES FLOAT", "INT"),
        ("TOKENS WORDS MODEL 3 IDS 10", "IDS"),
        ("TOKENS WORDS MODEL 3 SHARDS 4", "model"),
        ("TOKENS WORDS MODEL 3 SHARD 0 4", "model"),
        ("TOKENS WORDS MODEL 3 LAYOUT HASHES", "model"),
    ],
)
def test_settings_that_a_model_cannot_have_are_refused(server, options, reason):
    with refused(reason):
        server("NGRAM.CREATE", "m", *options.split())
    assert server("EXISTS", "m") == 0


def test_a_model_is_packed_whatever_the_default_layout(start_server):
    server = start_server(module_args=["default-layout", "hashes"])
    create(server, "m", "words", 3, ["a b"])
    server("NGRAM.LOADCHUNK", "copy", *chunks(server, "m"))
    assert info(server, "m")["layout"] == b"packed"
    assert digest(server, "copy") == digest(server, "m")


def test_every_other_write_to_entries_is_refused(server):
    create(server, "m", "words", 3, ["a b"])
    before = digest(server, "m")
    for command, *args in [
        ("SET", "a", 5),
        ("SET", "a", 5, "PXAT", 1),
        ("MSET", "a", 5),
        ("INCRBY", "a", 1),
        ("MINCRBY", "a", 1),
        ("DEL", "a"),
        ("DELSTORED", "a"),
        ("EXPIRE", "a", 100),
        ("EXPIRE", "a", 0),
        ("PEXPIREAT", "a", FAR_FUTURE),
        ("PERSIST", "a"),
        ("PRUNE", 0, "MIN", 2),
        ("SCALE", 0, 2),
        ("LOADCHUNK", chunk({b"a": 5}, tokens="words")),
        ("LOADCHUNK", chunk({b"a": 5}, tokens="words"), "ADD"),
        ("LOADCHUNK", chunk({b"a": 5}, tokens="words", deadlines={b"a": 1})),
    ]:
        with refused("is a model.*NGRAM.COUNT"):
            server(f"NGRAM.{command}", "m", *args)
    for tokens, order in [("words", 4), ("chars", 3)]:
        with refused("another order or other TOKENS"):
            server("NGRAM.LOADCHUNK", "m", model_chunk(tokens, order, {}))
    assert digest(server, "m") == before
    server("NGRAM.DROP", "m")
    assert server("EXISTS", "m") == 0


@pytest.mark.parametrize(
    ("tokens", "order", "text", "reason"),
    [
        ("words", 2, "a b", "model of order 3"),
        ("words", 3, "a <s> b", "<s> or </s>"),
        ("words", 3, "a </s>", "<s> or </s>"),
        ("words", 3, "a <unk>", "<unk>"),
        ("chars", 3, "北\x02", "U.0002"),
        ("chars", 3, "北\x03", "U.0003"),
        ("chars", 3, b"\xff", "UTF-8"),
        ("words", 3, "x" * 1016, "limit is 1024"),
        ("words", 3, "a " * 99_999, "100000 tokens"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_failed_count_changes_and_replicates_nothing(server, tokens, order, text, reason):
    create(server, "m", tokens, 3, ["a b"])

    def state():
        changes = server.redis.info("persistence")["rdb_changes_since_last_save"]
        return digest(server, "m"), scores(server, "m", ["a c"]), changes

    before = state()
    with refused(reason):
        server("NGRAM.COUNT", "m", order, "a c", text)
    assert state() == before


def test_a_count_that_would_overflow_changes_nothing(server):
    create(server, "m", "words", 2, ["a"])
    server("NGRAM.LOADCHUNK", "m", model_chunk("words", 2, {b"z": (2**56 - 1, 1, 1, 0, 0, 0)}), "ADD")
    before = digest(server, "m")
    with refused("overflow"):
        server("NGRAM.COUNT", "m", 2, "a z")
    assert digest(server, "m") == before


def test_the_limits_themselves_are_taken(server):
    create(server, "m", "words", 3, ["x" * 1015])
    assert server("NGRAM.COUNT", "m", 3, "a " * 100_000) == 3 * 100_002 - 3
    assert len(scores(server, "m", [""] * 100_000)) == 100_000
    with refused("100000 tokens"):
        scores(server, "m", [""] * 100_001)


def test_each_kind_of_scoring_refuses_the_options_of_the_other(server):
    create(server, "m", "words", 3, ["a b"])
    server("NGRAM.CREATE", "plain", "TOKENS", "WORDS")
    server("NGRAM.COUNT", "plain", 3, "a b")
    for option in ["ORDER 2", "ALPHA 0.4", "TOTAL 10", "UNSEEN -9"]:
        with refused("Stupid Backoff"):
            scores(server, "m", ["a"], *option.split())
    for option in ["NOSTART", "NOEND", "PERPLEXITY"]:
        with refused("needs a model"):
            scores(server, "plain", ["a"], option)
    with refused("VERBOSE"):
        scores(server, "m", ["a"], "PERPLEXITY", "VERBOSE")
    with refused("<s> or </s>"):
        scores(server, "m", ["<s> a"])
