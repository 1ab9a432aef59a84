"""On a real cluster, sharded or not, every subcommand answers as one table on one server does."""

import random

import pytest
from redis.crc import key_slot

from cli.helpers import Proxy, as_json, contents, keys, lines, recipe_bucket, refusal, running, sample
from harness import run_tool, wait_until

COUNTS = sample(20_000)
EXPORT = lines(dict(sorted(COUNTS.items())))
WORDS = ["the", "of", "cat", "cats", "c", "dog", "a", "I", "sat", "ran", "naïve"]
SHARDING = pytest.mark.parametrize("sharding", [[], ["--shards", 7]], ids=["plain", "sharded"])


def sentences(tokens, count, seed):
    rng = random.Random(seed)
    words = WORDS if tokens == "words" else "的北京上海人大学 ab"
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    joiner = " " if tokens == "words" else ""
    return "".join(joiner.join(rng.choices(words, weights, k=rng.randrange(12))) + "\n" for _ in range(count))


def all_keys(cluster):
    return sorted(key for node in cluster.primaries for key in keys(node))


def facts(target):
    info = as_json(target, "info", "t")
    return {name: info.get(name) for name in ("values", "tokens", "ids", "entries", "total", "orders", "collisions")}


@SHARDING
@pytest.mark.parametrize("tokens", ["words", "chars"])
def test_the_same_answers(server, cluster, tokens, sharding):
    first, second = ("the", "cat") if tokens == "words" else ("的", "北")
    pair = f" {first}  {second} " if tokens == "words" else first + second
    queries = [
        ["export", "t"],
        ["get", "t", first, second, f"{first} {second}", first + second, "absent", "", first],
        ["next", "t", first],
        ["next", "t", pair, "--top", 0],
        ["next", "t", "", "--top", 3],
        ["next", "t", " ", "--partial", second[0]],
        ["score", "t"],
        ["score", "t", "--json"],
        ["score", "t", "--json", "--verbose", "--order", 2, "--alpha", 0.3, "--total", 1e6, "--unseen", -9],
    ]
    texts = sentences(tokens, 300, seed=2) + "unheard of 新词\n" + "x" * 2000 + "\n"
    answers = []
    for target, flags in (server, []), (cluster, sharding):
        count = ["count", "t", "-", "--order", 4, "--tokens", tokens, *flags]
        target.tool(*count, stdin="soon replaced\n")
        target.tool(*count, "--replace", stdin=sentences(tokens, 1000, seed=0))
        target.tool(*count, "--add", stdin=sentences(tokens, 1000, seed=1))
        answers.append([facts(target), *(target.tool(*query, stdin=texts).stdout for query in queries)])
    assert answers[0] == answers[1]
    assert all(answers[0][:6])
    cluster.tool("drop", "t")
    assert all_keys(cluster) == []


def test_the_same_answers_with_ids(server, cluster):
    answers = []
    for target, flags in (server, []), (cluster, ["--shards", 7]):
        options = ["--order", 3, "--tokens", "words", "--ids", 3, *flags]
        target.tool("count", "t", "-", *options, stdin=sentences("words", 500, seed=0))
        queries = ["export t", "get t the cat", "score t --json --order 3 --total 5000", "score t", "next t the"]
        outcomes = [target.tool(*query.split(), stdin="the cat sat\n", check=False) for query in queries]
        answers.append([facts(target), *outcomes])
    assert answers[0] == answers[1]
    assert [outcome.code for outcome in answers[0][1:]] == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("name", ["t", "{user}:t", "a{b", "a{}b"])
def test_any_node_loads_any_name(cluster, name):
    for node in cluster.nodes:
        node.tool("load", name, "-", "--replace", stdin=lines(COUNTS))
    assert contents(cluster.owner(name), name) == COUNTS
    assert all_keys(cluster) == [name.encode()]


def test_shards_spread_over_the_nodes(cluster):
    cluster.tool("load", "t", "-", "--shards", 6, stdin=lines(COUNTS))
    assert sorted(len(keys(node)) for node in cluster.primaries) == [2, 2, 3]


def test_the_hashes_layout_is_refused(cluster):
    assert "cluster" in refusal(cluster, "load", "t", "-", "--layout", "hashes", stdin="a 1\n").lower()
    assert all_keys(cluster) == []


@SHARDING
def test_import(cluster, sharding):
    counts = sample(2000)
    with cluster.client() as client:
        client.hset("big", mapping=counts)
        for gram, count in counts.items():
            client.hset(recipe_bucket(gram, 10), gram, count)
    for source in "--hash big", "--buckets 10":
        summary = as_json(cluster, "import", "table", "--replace", *source.split(), *sharding)
        assert cluster.tool("export", "table").raw == lines(dict(sorted(counts.items())))
        assert summary["source-bytes"] > 0


def test_an_import_during_which_a_slot_moves_can_be_run_again(cluster):
    counts, node = sample(200), cluster.primaries[0]
    with cluster.client() as client:
        for gram, count in counts.items():
            client.hset(recipe_bucket(gram, 10), gram, count)
    slot = key_slot(node("RANDOMKEY"))
    command = ["import", "table", "--buckets", 10]

    def asks_for_slots(words):
        return words[:2] == [b"CLUSTER", b"SLOTS"]

    with Proxy(node, asks_for_slots, lambda _: cluster.move_slot(slot, cluster.primaries[1]), nth=3) as proxy:
        assert "slots moved between nodes" in refusal(proxy, *command)
    cluster.settle()
    cluster.tool(*command)
    assert cluster.tool("export", "table").raw == lines(dict(sorted(counts.items())))


def test_redirects_alone_are_enough(cluster):
    for node in cluster.nodes:
        node("ACL", "SETUSER", "blind", "on", ">word", "~*", "+@all", "-cluster")
    url = cluster.url.replace("//", "//blind:word@")
    run_tool("load", "t", "-", "--shards", 7, url=url, stdin=lines(COUNTS))
    assert run_tool("export", "t", url=url).raw == EXPORT


def test_a_slot_on_the_move(cluster, tmp_path):
    (tmp_path / "counts").write_bytes(lines(COUNTS))
    cluster.tool("load", "t", "-", stdin="a 1\n")
    slot, home = key_slot(b"t"), cluster.owner("t")
    away = next(node for node in cluster.primaries if node is not home)
    cluster.begin_move(slot, away)
    cluster.move_keys(slot, home, away)

    # The table has left and its slot has not, so every request is answered with ASK.
    cluster.tool("load", "t", "-", "--add", stdin="a 2\n")
    assert cluster.tool("export", "t").stdout == "a\t3\n"

    cluster.tool("load", "t", "-", "--replace", stdin="b 1\n")
    assert cluster.tool("export", "t").stdout == "b\t1\n"

    # The swap of a new table names a key that is on neither node, which must wait until the slot has settled.
    cluster.tool("drop", "t")
    with running("load", "t", tmp_path / "counts", "--replace", url=cluster.url) as process:
        wait_until(lambda: "errorstat_TRYAGAIN" in away.redis.info("errorstats"), "the swap to be put off")
        cluster.end_move(slot, home, away)
        assert process.wait(60) == 0
    assert cluster.tool("export", "t").raw == EXPORT
    assert all_keys(cluster) == [b"t"]
    cluster.move_slot(slot, home)
    cluster.settle()


def test_a_read_waits_for_a_failover(start_cluster):
    cluster = start_cluster(replicas=1, cluster_node_timeout=1000)
    cluster.tool("count", "t", "-", "--order", 2, "--tokens", "words", "--shards", 7, stdin=sentences("words", 99, 0))
    seed = cluster.nodes[0]
    cluster.replicas_of(seed)[0].catch_up(seed)
    text = b"the of cat cats c dog a I sat ran\n"
    with running("score", "t", url=seed.url) as process:

        def score():
            process.stdin.write(text)
            process.stdin.flush()
            return process.stdout.readline()

        before = score()
        seed.kill()
        assert score() == before != b""


def test_a_node_that_stays_down_is_named(start_cluster):
    cluster = start_cluster(cluster_node_timeout=60_000)
    cluster.tool("load", "t", "-", "--shards", 3, stdin=lines(COUNTS))
    cluster.nodes[2].kill()
    assert f"cannot connect to 127.0.0.1:{cluster.nodes[2].port}" in refusal(cluster, "info", "t", "--timeout", 1)
