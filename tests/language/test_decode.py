"""NGRAM.DECODE and MIX, against brute force over NGRAM.SCORE."""

import itertools
import math
import random

import pytest

from harness import wait_until
from model.helpers import create, made_up_texts, marker_options, scores, token_scores
from module.helpers import flat, refused, run_together, send, since, stats, user

JOINERS = {"words": " ", "chars": ""}
KINDS = {
    "model": ("MODEL", 3),
    "long model": ("MODEL", 6),
    "prepared model": ("MODEL", 3, "LOWERCASE", "BREAKPUNCTUATION"),
    "counts": (),
    "pruned counts": (),
    "marked counts": ("MARKERS", "LOWERCASE", "BREAKPUNCTUATION"),
    "ids": ("IDS", 15),
}
WIDE = ("BEAM", 1000)


def decode(server, key, *arguments):
    return [(text.decode(), float(log10)) for text, log10 in server("NGRAM.DECODE", key, *arguments)]


def random_text(rng, tokens, length, alphabet="aaabbcdA,"):
    return JOINERS[tokens].join(rng.choices(alphabet, k=length))


def fill(server, rng, tokens, kind):
    """Makes the table `t`, and returns the options that scoring it needs."""
    server("NGRAM.CREATE", "t", "TOKENS", tokens, *KINDS[kind])
    order = KINDS[kind][1] if "model" in kind else 4
    server("NGRAM.COUNT", "t", order, *(random_text(rng, tokens, rng.randrange(1, 9)) for _ in range(40)))
    if kind == "pruned counts":
        server("NGRAM.DEL", "t", *(random_text(rng, tokens, rng.randrange(1, 4)) for _ in range(12)))
        return ["ALPHA", 0.3]
    return ["ORDER", 4, "TOTAL", 200, "UNSEEN", -9] if kind == "ids" else []


def assert_are_best(found, expected, nbest):
    """Texts that tie may come in any order."""
    assert [log10 for _, log10 in found] == pytest.approx(sorted(expected.values(), reverse=True)[:nbest], abs=1e-9)
    assert dict(found) == pytest.approx({text: expected[text] for text, _ in found}, abs=1e-9)
    assert len(dict(found)) == len(found)


def paths(edges, node, last):
    if node == last:
        yield []
    for edge in edges:
        if edge[0] == node != last:
            yield from ([edge, *rest] for rest in paths(edges, edge[1], last))


@pytest.mark.parametrize("tokens", JOINERS)
@pytest.mark.parametrize("kind", KINDS)
def test_slots_agree_with_brute_force(server, tokens, kind):
    rng, joiner = random.Random(1), JOINERS[tokens]
    options = fill(server, rng, tokens, kind)
    has_markers = "model" in kind or "marked" in kind
    for _ in range(25):
        slots = [rng.choices("abcdA,z", k=rng.randrange(1, 5)) for _ in range(rng.randrange(1, 6))]
        method = options + marker_options(*(rng.random() < 0.6 or not has_markers for _ in range(2)))
        context, nbest = random_text(rng, tokens, rng.choice([0, 0, 1, 7])), rng.choice([1, 1, 4, 30])
        texts = list({joiner.join(text) for text in itertools.product(*slots)})
        whole = scores(server, "t", [context + joiner + text for text in texts], *method)
        before = scores(server, "t", [context], *method, *["NOEND"] * has_markers)[0]
        expected = {text: score - before for text, score in zip(texts, whole, strict=True)}
        settings = ["NBEST", nbest, "CONTEXT", context, *method]
        found = decode(server, "t", *WIDE, *settings, "SLOTS", *map(joiner.join, slots))
        assert_are_best(found, expected, nbest)


@pytest.mark.parametrize("tokens", JOINERS)
@pytest.mark.parametrize("kind", [*KINDS, "mixture"])
def test_edges_agree_with_brute_force(server, tokens, kind):
    rng = random.Random(2)
    options = fill(server, rng, tokens, "model" if kind == "mixture" else kind)
    if kind == "mixture":
        create(server, "u", tokens, 5, [random_text(rng, tokens, 8, "abz") for _ in range(9)])
        create(server, "v", tokens, 2, [random_text(rng, tokens, 8, "cdy") for _ in range(9)])
        options = ["MIX", 2, "u", 0.3, "v", 0.1]
    for _ in range(25):
        # Nodes are numbered in no order, and some edges lie on no path.
        nodes = [0, *rng.sample(range(1, 50), 5), 50]
        spans = [(0, 3), (3, 6), *(sorted(rng.sample(range(7), 2)) for _ in range(14))]
        texts = (random_text(rng, tokens, rng.randrange(4), "aabbcdA, zy") for _ in spans)
        edges = [(nodes[a], nodes[b], text, rng.uniform(-1, 1)) for (a, b), text in zip(spans, texts, strict=True)]
        added = {}
        for path in paths(edges, 0, 50):
            text = JOINERS[tokens].join(edge[2] for edge in path)
            text = " ".join(text.split()) if tokens == "words" else text
            added[text] = max(added.get(text, -math.inf), sum(edge[3] for edge in path))
        scored = zip(added, scores(server, "t", list(added), *options), strict=True)
        nbest = rng.choice([1, 5, 50])
        found = decode(server, "t", *options, *WIDE, "NBEST", nbest, "EDGES", *flat(edges))
        assert_are_best(found, {text: score + added[text] for text, score in scored}, nbest)


def test_a_narrow_beam_gives_true_scores_and_merges_what_the_model_cannot_tell_apart(server):
    create(server, "t", "chars", 3, ["ab"] * 9 + ["xcde"] * 3)
    # All three texts of two characters that end in the unknown z are one state, which leaves room for x and c.
    slots = ["SLOTS", "ayx", "zc", "d", "e"]
    assert decode(server, "t", "BEAM", 3, *slots) == decode(server, "t", *WIDE, *slots)
    ((text, log10),) = decode(server, "t", "BEAM", 1, *slots)
    assert text != "xcde"
    assert [log10] == pytest.approx(scores(server, "t", [text]))


def test_many_candidates_for_one_place(server):
    words = [f"w{number}" for number in range(3000)]
    create(server, "t", "words", 3, ["w2999 w7 w1500"] * 5 + words[::3])
    found = decode(server, "t", "NBEST", 3, "SLOTS", *[" ".join(words)] * 3)
    assert found[0][0] == "w2999 w7 w1500"
    assert [log10 for _, log10 in found] == pytest.approx(scores(server, "t", [text for text, _ in found]))


@pytest.mark.parametrize("options", [(), ("MODEL", 4), ("IDS", 9)], ids=str)
def test_candidates_that_make_grams_past_the_limit(server, options):
    first, second = "a" * 511, "b" * 512
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", *options)
    server("NGRAM.COUNT", "t", 4, first, second, "c c c c")
    method = ("ORDER", 4, "TOTAL", 9) if "IDS" in options else ()
    found = decode(server, "t", *method, *WIDE, "NBEST", 81, "SLOTS", *[f"{first} {second} c"] * 4)
    assert len(found) == 81
    assert [log10 for _, log10 in found] == pytest.approx(scores(server, "t", [text for text, _ in found], *method))


def test_counts_are_read_with_all_of_a_running_job(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS")
    server("NGRAM.COUNT", "t", 2, " ".join(f"w{number}" for number in range(40_000)))
    ask = ("NGRAM.DECODE", "t", "TOTAL", 30, "SLOTS", "w9999 x")
    (cursor, _), found = run_together(server, ("MULTI",), ("NGRAM.SCALE", "t", 0, 3), ask, ("EXEC",))[-1]
    assert cursor != b"0"
    assert float(found[0][1]) == pytest.approx(-1)


@pytest.mark.parametrize("tokens", JOINERS)
def test_a_mixture_is_the_weighted_sum_and_sums_to_one(server, tokens):
    joiner, weights = JOINERS[tokens], {"t": 0.5, "u": 0.3, "v": 0.2}
    corpora = {key: made_up_texts(tokens, size, seed=size) for key, size in [("t", 60), ("u", 10), ("v", 25)]}
    for (key, texts), order in zip(corpora.items(), (3, 5, 2), strict=True):
        create(server, key, tokens, order, texts)
    spaced = [text if tokens == "words" else " ".join(text) for texts in corpora.values() for text in texts]
    known = sorted(set(" ".join(spaced).split(" ")) - {""})
    for context in ["", *corpora["t"][:3], *corpora["u"][:3]]:

        def last_tokens(key, *options, context=context):
            texts = [context + joiner + token for token in [*known, "？"]]
            replies = token_scores(server, key, texts, "NOEND", *options)
            return [reply[-1] for reply in replies + token_scores(server, key, [context], *options)]

        mixed = [10**log10 for _, log10, _ in last_tokens("t", "MIX", 2, "u", 0.3, "v", 0.2)]
        assert sum(mixed) == pytest.approx(1, abs=1e-9)
        for probability, *alone in zip(mixed, *map(last_tokens, weights), strict=True):
            is_known = any(order for _, _, order in alone)
            parts = zip(weights.values(), alone, strict=True)
            assert probability == pytest.approx(sum(w * 10**p for w, (_, p, order) in parts if order or not is_known))


def test_a_model_with_nothing_to_add_is_left_out_of_a_mixture(server):
    create(server, "t", "words", 3, ["a b", "a c"])
    create(server, "u", "words", 3, ["a d"])
    create(server, "empty", "words", 3)
    texts = ["a b", "a d", "x"]
    assert scores(server, "t", texts, "MIX", 3, "missing", 0.2, "empty", 0.2, "u", 0) == scores(server, "t", texts)
    assert scores(server, "t", texts, "MIX", 1, "u", 1) == scores(server, "u", texts)


@pytest.mark.parametrize(
    ("words", "keys"),
    [
        ("SCORE t NOEND verbose mix 2 u 0.1 v 0.1 TEXTS a", "t u v"),
        ("SCORE t TEXTS MIX 1 u 0.1", "t"),
        ("DECODE t BEAM 4 CONTEXT MIX MIX 1 u 0.1 SLOTS MIX 1 v", "t u"),
        ("DECODE t SLOTS MIX 1 u 0.1", "t"),
        ("DECODE t MIX 99999999999999999999999 u", "t"),
    ],
)
def test_just_the_mixed_keys_are_declared(server, words, keys):
    assert send(server, "COMMAND", "GETKEYS", *f"NGRAM.{words}".split()).read_response() == keys.encode().split()


def test_acls_and_caches_see_every_mixed_key(start_server):
    server = start_server()
    for key in ("t", "u", "secret"):
        create(server, key, "words", 2, ["a b"])
    reader = user(server, "reader", "+@all", *(f"%R~{key}" if since(7, 0) else f"~{key}" for key in "tu"))
    for command, rest in [("NGRAM.SCORE", "TEXTS"), ("NGRAM.DECODE", "SLOTS")]:
        assert reader(command, "t", "MIX", 1, "u", 0.5, rest, "MIX", 1, "secret", 0.5)
        with refused("permission"):
            reader(command, "t", "NOEND", "MIX", 2, "u", 0.1, "secret", 0.1, rest, "a")
        with refused("only once"):
            reader(command, "t", "MIX", 1, "u", 0.1, "MIX", 1, "secret", 0.1, rest, "a")

        listener, cache = server.client().pubsub(), server.client(single_connection_client=True)
        listener.execute_command("CLIENT", "ID")
        cache.execute_command("CLIENT", "TRACKING", "ON", "REDIRECT", listener.parse_response())
        listener.subscribe("__redis__:invalidate")
        assert listener.get_message(timeout=30)["type"] == "subscribe"
        cache.execute_command(command, "t", "MIX", 1, "u", 0.5, rest, "a")
        server("NGRAM.COUNT", "u", 2, "b a")
        assert listener.get_message(timeout=30)["data"] == [b"u"]


def test_a_cluster_wants_mixed_keys_in_one_slot(cluster):
    (node,) = (node for node in cluster.primaries if _takes(node, "{m}t"))
    create(node, "{m}u", "words", 2, ["b"])
    assert decode(node, "{m}t", "MIX", 1, "{m}u", 0.9, "SLOTS", "MIX 1 b")[0][0] == "b"
    for command, rest in [("NGRAM.SCORE", "TEXTS"), ("NGRAM.DECODE", "SLOTS")]:
        with refused("same slot"):
            node(command, "{m}t", "MIX", 1, "other", 0.5, rest, "a")


def _takes(node, key):
    (reply,) = run_together(node, ("NGRAM.CREATE", key, "TOKENS", "WORDS", "MODEL", 2))
    return not isinstance(reply, Exception)


def test_a_long_call_goes_to_a_worker_and_sees_its_models_at_one_moment(start_server):
    server = start_server()
    for key in "tu":
        create(server, key, "chars", 3, ["abc", "cab"])
    ask = ("NGRAM.DECODE", "t", "MIX", 1, "u", 0.5, "SLOTS", *["abc"] * 3000)
    writer, answers = server.client(), [server(*ask)]
    assert stats(server)["ngram_threaded_reads"] == 1
    asker = send(server, *ask)
    wait_until(lambda: stats(server)["ngram_threaded_reads"] == 2, "the call to start")
    writer.execute_command("NGRAM.COUNT", "u", 3, "bbbbbb")
    writer.delete("t", "u")
    assert [asker.read_response()] == answers


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("BEAM", 4), "must end with SLOTS"),
        (("EDGES", 0, 1, "a"), "from, to, text and log10"),
        (("SLOTS", "a", " "), "slot 2 has no candidate"),
        (("SLOTS", "a", b"\xff"), r"UTF-8.*\(slot 2\)"),
        (("SLOTS", "\x02"), r"U\+0002.*\(slot 1\)"),
        (("CONTEXT", b"\xff", "SLOTS", "a"), r"UTF-8.*\(CONTEXT\)"),
        (("EDGES", 0, 1, "a", 0, 2, 3, "b", 0), "no path from node 0 to its highest node, 3"),
        (("EDGES", 0, 1, "a", 0, 1, 2, "b", 0, 2, 1, "c", 0), "cycle"),
        (("EDGES", 0, 0, "a", 0), "cycle"),
        (("EDGES", 0, 1, "a", 0, 1, 2, "b", "nan"), r"log10 is not a valid finite float.*\(edge 2\)"),
        (("EDGES", 0, 1, "a", "1e308"), r"1e100 \(edge 1\)"),
        (("EDGES", -1, 1, "a", 0), r"a node must be.*\(edge 1\)"),
        (("EDGES", 0, 1, "a" * 1025, 0), r"1024 \(edge 1\)"),
        (("BEAM", 0, "SLOTS", "a"), "BEAM must be from 1 to 10000"),
        (("NBEST", 1001, "SLOTS", "a"), "NBEST must be from 1 to 1000"),
        (("SLOTS", *"a" * 10_001), "more than 10000 slots"),
        (("EDGES", *(0, 1, "a", 0) * 50_001), "more than 50000 edges"),
        (("SLOTS", "a" * 50_001), "more than 50000 tokens"),
        (("CONTEXT", "a" * 50_001, "SLOTS", "a"), "more than 50000 tokens"),
        (("BEAM", 10_000, "SLOTS", "a" * 501), "come to 5010000; the limit is 5000000"),
        (("ORDER", 2, "SLOTS", "a"), "option of Stupid Backoff"),
        (("MIX", 8, *("t", 0.1) * 8, "SLOTS", "a"), "from 1 to 7"),
        (("MIX", 2, "t", 0.1), "that many keys"),
        (("MIX", 1, "t", -0.1, "SLOTS", "a"), "at least 0"),
        (("MIX", 2, "t", 0.6, "missing", 0.6, "SLOTS", "a"), "at most 1"),
        (("MIX", 1, "counts", 0.5, "SLOTS", "a"), "needs a model.*MIX key 'counts'"),
        (("MIX", 1, "string", 0.5, "SLOTS", "a"), "WRONGTYPE.*MIX key 'string'"),
        (("MIX", 1, "words", 0.5, "SLOTS", "a"), "same TOKENS"),
        (("MIX", 1, "lower", 0.5, "SLOTS", "a"), "prepare texts alike"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_refusals(server, arguments, message):
    create(server, "t", "chars", 3, ["ab"])
    create(server, "words", "words", 3, ["a b"])
    server("NGRAM.CREATE", "lower", "TOKENS", "CHARS", "MODEL", 3, "LOWERCASE")
    server("NGRAM.CREATE", "counts", "TOKENS", "CHARS")
    server("SET", "string", 1)
    with refused(message):
        server("NGRAM.DECODE", "t", *arguments)


def test_only_a_model_is_mixed(server):
    server("NGRAM.CREATE", "t", "TOKENS", "CHARS")
    server("NGRAM.COUNT", "t", 2, "ab")
    with refused("MIX needs a model"):
        server("NGRAM.SCORE", "t", "MIX", 1, "u", 0.5, "TEXTS", "a")
    with refused("MIX needs a model"):
        server("NGRAM.SPLIT", "t", "SCORE", "MIX", 1, "u", 0.5, "TALLIES", "1 1 1", "TEXTS", "a")


@pytest.mark.parametrize("words", ["DECODE SLOTS a b", "SEGMENT ab", "UNCOUNT 2 ab"])
def test_a_sharded_table_is_refused_with_advice_that_works(server, words):
    name, *arguments = words.split()
    server.tool("count", "t", "-", "--tokens", "chars", "--order", 2, "--shards", 2, stdin="ab\n")
    for key in server.redis.scan_iter():
        with refused(f"SHARDED.*{name}.*shard.*ngram merge DEST TABLE --without shards"):
            server(f"NGRAM.{name}", key, *arguments)
    server.tool("merge", "one", "t", "--without", "shards")
    assert server(f"NGRAM.{name}", "one", *arguments)
