"""A model is the same however it was taught, and wherever it is saved or sent."""

import math
import random
import shutil

import pytest

from harness import ROOT
from model.helpers import assert_scores_as, both_tokens, chunks, create, digest, learn, made_up_texts, scores
from model.reference import Reference, model_chunk
from model.saved_models import MODELS
from module.formats import seal_payload, table_value
from module.helpers import info, refused, scan

FIXTURES = ROOT / "tests" / "fixtures" / "v2"
TEXTS = made_up_texts("words", 3000)
HELD_OUT = made_up_texts("words", 20, seed=1)


def state(server, key):
    """The digest covers the records, and the scores cover the totals that are worked out from them."""
    return digest(server, key), scores(server, key, HELD_OUT)


@both_tokens
def test_the_order_of_the_sentences_does_not_matter(server, tokens):
    texts = made_up_texts(tokens, 400)
    create(server, "m", tokens, 4, texts)
    for a_call in [1, 400]:
        create(server, a_call, tokens, 4)
        learn(server, a_call, 4, random.Random(a_call).sample(texts, len(texts)), a_call)
        assert state(server, a_call) == state(server, "m")


@both_tokens
def test_chunks_have_the_documented_bytes(server, tokens):
    texts = made_up_texts(tokens, 400)
    create(server, "m", tokens, 4, texts)
    assert chunks(server, "m") == [model_chunk(tokens, 4, Reference(tokens, 4, texts).numbers())]


def test_the_digest_covers_more_than_the_counts(server):
    for key, adjusted in [("one", 1), ("two", 2)]:
        server("NGRAM.LOADCHUNK", key, model_chunk("words", 2, {b"a": (2, adjusted, 2, 0, 0, 0)}))
    assert scan(server, "one") == scan(server, "two")
    assert digest(server, "one") != digest(server, "two")


def test_copies_are_whole_and_go_on_learning_apart(server):
    create(server, "m", "words", 5, TEXTS)
    original, dumped = state(server, "m"), chunks(server, "m")
    assert len(dumped) > 2
    server("COPY", "m", "copied")
    server("RESTORE", "restored", 0, server("DUMP", "m"))
    for chunk in [*reversed(dumped), dumped[0]]:
        server("NGRAM.LOADCHUNK", "loaded", chunk)
    copies = ["copied", "restored", "loaded"]
    for key in copies:
        assert state(server, key) == original
        learn(server, key, 5, HELD_OUT)
    assert state(server, "m") == original
    learn(server, "m", 5, HELD_OUT)
    assert [state(server, key) for key in copies] == [state(server, "m")] * 3


def test_adding_another_models_chunks_in_any_order_merges_it(server):
    create(server, "all", "words", 5, TEXTS)
    create(server, "m", "words", 5, TEXTS[:500])
    create(server, "other", "words", 5, TEXTS[500:])
    before = info(server, "m")["entries"]
    new = sum(server("NGRAM.LOADCHUNK", "m", chunk, "ADD") for chunk in reversed(chunks(server, "other")))
    assert state(server, "m") == state(server, "all")
    assert before + new == info(server, "m")["entries"]


@pytest.mark.parametrize("layout", ["packed", "hashes"])
def test_a_plain_table_takes_a_models_chunks_for_their_counts(server, layout):
    create(server, "m", "words", 3, TEXTS[:50])
    server("NGRAM.CREATE", "plain", "LAYOUT", layout, "TOKENS", "WORDS")
    server("NGRAM.LOADCHUNK", "plain", *chunks(server, "m"))
    assert scan(server, "plain") == scan(server, "m")


@pytest.mark.parametrize("way", ["rdb", "aof", "aof rewritten", "aof rewritten with a preamble"])
def test_a_restart_keeps_it(start_server, way):
    preamble = "yes" if "preamble" in way else "no"
    server = start_server(appendonly="no" if way == "rdb" else "yes", aof_use_rdb_preamble=preamble)
    create(server, "empty", "chars", 2)
    create(server, "m", "words", 5, TEXTS)
    if "rewritten" in way:
        server.rewrite_aof()
    learn(server, "m", 5, HELD_OUT[:5])
    server("NGRAM.LOADCHUNK", "m", chunks(server, "m")[0], "ADD")
    if way == "rdb":
        server("SAVE")
    before = state(server, "m"), state(server, "empty")
    server.restart()
    assert (state(server, "m"), state(server, "empty")) == before


def test_a_replica_learns_with_its_primary(start_server, start_replica):
    primary = start_server()
    create(primary, "m", "words", 4, TEXTS[:300])
    replica = start_replica(primary)
    create(primary, "later", "words", 4, TEXTS[300:600])
    primary("NGRAM.LOADCHUNK", "from a chunk", chunks(primary, "later")[0])
    primary("NGRAM.LOADCHUNK", "m", chunks(primary, "later")[0], "ADD")
    learn(primary, "m", 4, HELD_OUT)
    replica.catch_up(primary)
    assert replica.digest() == primary.digest()
    assert state(replica, "m") == state(primary, "m")


def test_statistics_that_disagree_do_no_harm(server):
    rng = random.Random(5)
    true = Reference("words", 3, TEXTS[:30]).numbers()
    grams = list(true)
    for attempt in range(40):
        numbers = [0, 0, 1, 2, 5, 300, 2**40] + [2**56 - 1] * (attempt % 2)
        forged = {gram: tuple(rng.choices(numbers, k=6)) for gram in rng.sample(grams, len(grams) * 2 // 3)}
        # Only its counts show whether a model is whole, and the other numbers can be anything.
        whole = {gram: (true[gram][0], *rng.choices(numbers, k=5)) for gram in grams}
        server("NGRAM.LOADCHUNK", attempt, model_chunk("words", 3, whole))
        if attempt % 2 == 0:
            learn(server, attempt, 3, TEXTS[:30])
            server("NGRAM.LOADCHUNK", attempt, model_chunk("words", 3, forged), "ADD")
        assert all(-math.inf < score <= 0 for score in scores(server, attempt, TEXTS[:30]))
        server("RESTORE", "again", 0, server("DUMP", attempt), "REPLACE")
        assert state(server, "again") == state(server, attempt)


@pytest.mark.parametrize("gram", [b"", b"a b c", b" a", b"a ", b"a  b", b"a\nb"])
def test_a_chunk_with_a_gram_that_the_model_cannot_have_is_refused(server, gram):
    with refused("invalid chunk"):
        server("NGRAM.LOADCHUNK", "m", model_chunk("words", 2, {gram: (1, 1, 1, 0, 0, 0)}))


def test_only_a_whole_packed_table_is_restored_as_a_model(server):
    model = b"\0\2\0\3"
    server("RESTORE", "m", 0, seal_payload(table_value(0, model, 0, 0, b"")))
    assert info(server, "m")["model"] == 3
    for fields in [
        (0, model, 1, 2, b""),
        (1, model, 4, 1, b"prefix"),
        (2, model, 4),
        (0, b"\0\0\0\3", 0, 0, b""),
        (0, b"\0\2\0\x09", 0, 0, b""),
        (0, model, 0, 0, model_chunk("words", 2, {}), b""),
    ]:
        with refused("Bad data format"):
            server("RESTORE", "bad", 0, seal_payload(table_value(*fields)))


def assert_holds_the_saved_models(server):
    for key, (tokens, order, texts) in MODELS.items():
        reference = Reference(tokens, order, texts)
        assert scan(server, key) == reference.plain_counts()
        assert_scores_as(reference, server, key, [*texts, "to be 北京 or 大学"])


@pytest.mark.parametrize(("saved", "name"), [("models.rdb", "dump.rdb"), ("models.aof", "appendonly.aof")])
def test_saved_files_open(start_server, saved, name):
    server = start_server(started=False, appendonly="yes" if name.endswith("aof") else "no")
    shutil.copy(FIXTURES / saved, server.directory / name)
    assert_holds_the_saved_models(server.start())


def test_saved_chunks_load(server):
    for key in MODELS:
        server("NGRAM.LOADCHUNK", key, (FIXTURES / f"{key}.chunk").read_bytes())
    assert_holds_the_saved_models(server)
