"""`scale` and `prune`."""

import math
import re
import signal
import threading

import pytest

from cli.helpers import Proxy, as_json, contents, is_apply, is_step, job_in, lines, refusal, running, sample, settings

COUNTS = sample(30_000) | {b"w1": 5, b"debt": -7}
HALVED = {gram: math.trunc(count / 2) for gram, count in COUNTS.items()}
SHARDING = pytest.mark.parametrize("sharding", [[], ["--shards", 3]], ids=["plain", "sharded"])


def load(target, *flags):
    target.tool("load", "t", "-", "--tokens", "words", *flags, stdin=lines(COUNTS))


def assert_holds(target, counts):
    assert target.tool("export", "t").raw == lines(dict(sorted(counts.items())))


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
def test_an_interrupted_scale_is_whole_and_is_not_repeated(server, sharding):
    load(server, *sharding)
    held, release = threading.Event(), threading.Event()

    def hold(_):
        held.set()
        release.wait(60)

    with Proxy(server, is_apply, hold) as proxy, running("scale", "t", 0.5, "--job", "j", url=proxy.url) as process:
        assert held.wait(60)
        process.send_signal(signal.SIGINT)
        assert b"stopping" in process.stderr.readline()
        release.set()
        # A table this small can be done before the tool next looks for a signal.
        assert process.wait(60) == 0 or b"finishes it by itself" in process.stderr.read()
    assert_holds(server, HALVED)
    assert as_json(server, "scale", "t", 0.5, "--job", "j") == {"table": "t", "job": "j", "repeated": True}
    assert_holds(server, HALVED)


@SHARDING
def test_a_scale_whose_reply_is_lost_is_applied_once(server, sharding):
    load(server, *sharding)
    with Proxy(server, is_apply, cut=True) as proxy:
        proxy.tool("scale", "t", 0.5)
    assert_holds(server, HALVED)
    with Proxy(server, is_apply, cut=True, for_good=True) as proxy:
        job = job_in(refusal(proxy, "scale", "t", 4))
    server.tool("scale", "t", 4, "--job", job)
    assert_holds(server, {gram: 4 * count for gram, count in HALVED.items()})


@SHARDING
def test_one_overflow_stops_all_of_a_scale(server, sharding):
    server.tool("load", "t", "-", *sharding, stdin=lines(COUNTS | {b"w500": 2**62}))
    assert re.search("w500.*overflow.*has not changed t", refusal(server, "scale", "t", 4))
    assert_holds(server, COUNTS | {b"w500": 2**62})
    assert as_json(server, "info", "t")["job"] is None


@pytest.mark.parametrize("command", ["scale t 0.5", "prune t --min 5"])
def test_a_lost_shard_is_no_success(server, command):
    load(server, "--shards", 3)
    *kept, last = settings(server, "t")["shard-keys"]
    entries = [contents(server, key) for key in kept]
    with Proxy(server, is_step("BEGIN"), lambda _: server("DEL", last)) as proxy:
        assert re.search("MISSINGSHARD.*has not changed t", refusal(proxy, *command.split()))
    assert "lost its shard" in refusal(server, *command.split())
    assert ([contents(server, key) for key in kept], server("EXISTS", last)) == (entries, 0)


def test_refusals(server):
    server("NGRAM.SET", "t", "a", 2**62)
    server("NGRAM.CREATE", "bytes", "VALUES", "BYTES")
    server("NGRAM.CREATE", "hashes", "LAYOUT", "HASHES")
    for command, advice in [
        ("scale t 4", "overflow.*has not changed t"),
        ("scale t 1 --min 0.5", "whole number"),
        ("prune t --min 1 --order 1", "--tokens"),
        ("prune bytes --min 1", "holds bytes"),
        ("scale hashes 2", "packed"),
        ("scale absent 2", "no table"),
    ]:
        assert re.search(advice, refusal(server, *command.split()))
    assert server.tool("scale", "t", "inf", check=False).code == 2
    assert contents(server, "t") == {b"a": 2**62}
