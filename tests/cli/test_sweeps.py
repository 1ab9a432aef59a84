"""`scale` and `prune`."""

import math
import re
import signal
import threading

import pytest

from cli.helpers import Proxy, as_json, contents, lines, refusal, running, sample, settings

COUNTS = sample(30_000) | {b"w1": 5, b"debt": -7}
HALVED = {gram: math.trunc(count / 2) for gram, count in COUNTS.items()}
SHARDING = pytest.mark.parametrize("sharding", [[], ["--shards", 3]], ids=["plain", "sharded"])


def load(target, *flags):
    target.tool("load", "t", "-", "--tokens", "words", *flags, stdin=lines(COUNTS))


def assert_holds(target, counts):
    assert target.tool("export", "t").raw == lines(dict(sorted(counts.items())))


def is_slice(command):
    return command[0] in (b"NGRAM.SCALE", b"NGRAM.PRUNE")


@SHARDING
def test_scale(cluster, sharding):
    load(cluster, *sharding)
    assert cluster.tool("scale", "t", 0.5).stdout.endswith("removed 0 entries, and left 30,002 entries.\n")
    assert_holds(cluster, HALVED)
    summary = as_json(cluster, "scale", "t", -2, "--min", -100)
    left = {gram: -2 * count for gram, count in HALVED.items() if count <= 50}
    assert_holds(cluster, left)
    assert (summary["entries"], summary["removed"]) == (len(left), len(COUNTS) - len(left))


@SHARDING
def test_prune(cluster, sharding):
    load(cluster, *sharding)
    assert as_json(cluster, "prune", "t", "--min", 500, "--order", 1)["removed"] == 2
    cluster.tool("prune", "t", "--min", 500)
    assert_holds(cluster, {gram: count for gram, count in COUNTS.items() if count >= 500})


def test_floats_without_tokens(server):
    server.tool("load", "t", "-", "--values", "float", stdin="a 1\nb 2\nc 3\n")
    server.tool("scale", "t", 0.25, "--min", 0.3)
    assert contents(server, "t") == {b"b": b"0.5", b"c": b"0.75"}
    server.tool("prune", "t", "--min", 0.6)
    assert contents(server, "t") == {b"c": b"0.75"}


@SHARDING
def test_an_interrupted_scale_can_be_finished(server, sharding):
    load(server, *sharding)
    held, release = threading.Event(), threading.Event()

    def hold(_):
        held.set()
        release.wait(60)

    with Proxy(server, is_slice, hold, nth=2) as proxy, running("scale", "t", 0.5, url=proxy.url) as process:
        assert held.wait(60)
        process.send_signal(signal.SIGINT)
        assert b"stopping" in process.stderr.readline()
        release.set()
        assert process.wait(60) == 130
        [place] = re.findall(r"partly scaled; to finish, add --resume ([\w:]+)$", process.stderr.read().decode())
    server.tool("scale", "t", 0.5, "--resume", place)
    assert_holds(server, HALVED)


def test_a_slice_whose_reply_is_lost_is_pruned_again_but_never_scaled_again(server):
    load(server)
    with Proxy(server, is_slice, nth=2, cut=True) as proxy:
        assert "may scale that slice twice" in refusal(proxy, "scale", "t", 0.5)
    assert len(proxy.matched) == 2
    assert contents(server, "t").items() <= COUNTS.items() | HALVED.items()
    with Proxy(server, is_slice, nth=2, cut=True) as proxy:
        proxy.tool("prune", "t", "--min", 1000)
    assert contents(server, "t") == {}


@pytest.mark.parametrize("command", ["scale t 0.5", "prune t --min 5"])
def test_a_lost_shard_is_no_success(server, command):
    load(server, "--shards", 3)
    last = settings(server, "t")["shard-keys"][-1]
    with Proxy(server, is_slice, lambda _: server("DEL", last)) as proxy:
        assert "lost its shard" in refusal(proxy, *command.split())
    before = server.digest()
    assert "lost its shard" in refusal(server, *command.split())
    assert (server.digest(), server("EXISTS", last)) == (before, 0)


def test_refusals(server):
    server("NGRAM.SET", "t", "a", 2**62)
    server("NGRAM.CREATE", "bytes", "VALUES", "BYTES")
    server("NGRAM.CREATE", "hashes", "LAYOUT", "HASHES")
    for command, advice in [
        ("scale t 4", "overflow.*has not changed t"),
        ("scale t 1 --min 0.5", "whole number"),
        ("scale t 1 --resume 7:0", "no place in t"),
        ("prune t --min 1 --order 1", "--tokens"),
        ("prune bytes --min 1", "holds bytes"),
        ("scale hashes 2", "packed"),
        ("scale absent 2", "no table"),
    ]:
        assert re.search(advice, refusal(server, *command.split()))
    assert server.tool("scale", "t", "inf", check=False).code == 2
    assert contents(server, "t") == {b"a": 2**62}
