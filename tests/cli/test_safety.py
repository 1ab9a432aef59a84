"""The tool reports no success, and no "unchanged", that eviction or a failover has made untrue."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from cli.helpers import HOST, Proxy, contents, is_chunk, job_in, keys, lines, refusal, sample, whole
from harness import run_tool, wait_until

COUNTS = sample(20_000)
REPLACE = ["load", "t", "-", "--replace"]


def random_lines(count):
    return b"".join(b"%s\t1\n" % os.urandom(24).hex().encode() for _ in range(count))


def leave_room(server, policy, room=1_000_000):
    server("CONFIG", "SET", "maxmemory-policy", policy)
    server("CONFIG", "SET", "maxmemory", server.redis.info("memory")["used_memory"] + room)


def test_an_evicting_policy_is_warned_of(start_server):
    server = start_server(maxmemory_policy="allkeys-lru")
    assert "warning" not in server.tool(*REPLACE, stdin="a 1\n").stderr
    leave_room(server, "allkeys-lru", 50_000_000)
    assert "maxmemory-policy allkeys-lru" in server.tool(*REPLACE, "--layout", "hashes", stdin="a 1\n").stderr


@pytest.mark.parametrize("mode", ["--replace", "--add"])
def test_evicted_buckets_fail_the_load(start_server, mode):
    server = start_server()
    leave_room(server, "allkeys-lru")
    load, text = ["load", "t", "-", "--layout", "hashes"], random_lines(100_000)
    assert "evict" in refusal(server, *load, mode, stdin=text)
    wait_until(lambda: mode == "--add" or keys(server) == [], "the buckets to go")
    leave_room(server, "noeviction", 100_000_000)
    assert "warning" not in server.tool(*load, "--replace", stdin=text).stderr
    assert len(contents(server, "t")) == 100_000


def test_buckets_are_counted_where_the_server_will_not_say_what_it_evicted(server):
    server("ACL", "SETUSER", "ada", "reset", "on", "nopass", "~*", "+@all", "-info")
    with Proxy(server, is_chunk, lambda _: server("DEL", server("KEYS", "*:ngram-*")[0]), nth=9) as proxy:
        message = refusal(proxy, *REPLACE, "--layout", "hashes", "--user", "ada", stdin=lines(COUNTS))
    assert re.search(r"hold only [\d,]+ of the 20,000", message)
    assert keys(server) == []


def test_an_evicted_table_is_not_called_unchanged(start_server):
    server = start_server()
    server("NGRAM.SET", "t", "old", 1)
    # LRU counts in seconds, and would choose at random between t and a staging key of the same second.
    # Staging keys live for 60 seconds, so with this TTL t goes first.
    server("EXPIRE", "t", 40)
    leave_room(server, "volatile-ttl")
    message = refusal(server, *REPLACE, stdin=random_lines(150_000))
    assert not server("EXISTS", "t")
    assert "t is gone" in message
    assert "unchanged" not in message
    assert server.redis.info("stats")["expired_keys"] == 0


def test_an_add_is_whole_though_its_table_goes_meanwhile(server):
    server("NGRAM.SET", "t", "old", 1)
    with Proxy(server, is_chunk, lambda _: server("DEL", "t"), nth=2) as proxy:
        proxy.tool("load", "t", "-", "--add", stdin=lines(COUNTS))
    assert (contents(server, "t"), keys(server)) == (COUNTS, [b"t"])


def test_an_evicted_staging_key_leaves_no_buckets(start_server):
    server = start_server()
    server("NGRAM.SET", "t", "old", 1)
    leave_room(server, "volatile-lru")
    assert "t is unchanged" in refusal(server, *REPLACE, "--layout", "hashes", stdin=random_lines(100_000))
    assert server.redis.info("stats")["evicted_keys"] > 0
    wait_until(lambda: keys(server) == [b"t"], "the buckets to go")


@pytest.fixture
def pair(start_server, start_replica):
    primary = start_server()
    primary("NGRAM.SET", "t", "old", 1)
    replica = start_replica(primary)
    wait_until(lambda: primary("WAIT", 1, 100) and primary.redis.info()["slave0"]["state"] == "online", "the replica")
    return primary, replica


def test_success_means_that_the_replica_has_it(pair):
    primary, replica = pair
    primary.tool(*REPLACE, stdin=lines(COUNTS))
    primary.kill()
    assert contents(replica, "t") == COUNTS


@pytest.mark.parametrize("rules", ["+@all", "+@all -info", "+@all -wait"])
@pytest.mark.parametrize("command", ["load t - --replace", "load t - --add", "drop t"])
def test_a_replica_that_does_not_confirm(pair, command, rules):
    primary, replica = pair
    primary("ACL", "SETUSER", "ada", "on", "nopass", "~*", *rules.split())
    is_write = is_chunk if "load" in command else lambda command: command[0] == b"NGRAM.DROP"
    with Proxy(primary, is_write, lambda _: replica.suspend()) as proxy:
        outcome = proxy.tool(*command.split(), "--timeout", 1, "--user", "ada", stdin="a 1\n", check=False)
    assert (outcome.code, outcome.stdout) == (3, "")
    assert re.search("only 0 of the 1 replicas.*a failover would undo.*repeat the command", outcome.stderr)


def test_a_replica_that_lags_from_the_start_is_still_waited_for(pair):
    """WAIT cannot count such a replica: before Redis 7.2, even an AUTH makes it wait for all earlier writes."""
    primary, replica = pair
    primary("ACL", "SETUSER", "ada", "on", "nopass", "~*", "+@all", "-info")
    replica.suspend()
    primary("SET", "unconfirmed", 1)
    add = ["load", "t", "-", "--add", "--user", "ada"]
    outcome = primary.tool(*add, "--timeout", 1, stdin="old 1\n", check=False)
    assert outcome.code == 3
    replica.resume()
    primary.tool(*add, "--job", job_in(outcome.stderr), stdin="old 1\n")
    assert contents(replica, "t") == {b"old": 2}


def test_a_replica_that_is_promoted_during_the_load(pair):
    """As Sentinel does it: the old primary goes on taking writes until it is told to follow the new one."""
    primary, replica = pair
    with Proxy(primary, is_chunk, lambda _: replica("REPLICAOF", "NO", "ONE"), nth=2) as proxy:
        outcome = proxy.tool(*REPLACE, "--timeout", 1, stdin=lines(COUNTS), check=False)
    primary.follow(replica)
    assert contents(primary, "t") == {b"old": 1}
    assert (outcome.code, outcome.stdout) == (3, "")


def test_a_sentinel_is_no_place_to_load_but_names_one(server, start_server, tmp_path):
    (tmp_path / "sentinel.conf").write_text(f"sentinel monitor main {HOST} {server.port} 1\n")
    sentinel = start_server(started=False, module=None, config_file=tmp_path / "sentinel.conf")
    sentinel.config = {"bind": HOST, "port": sentinel.port, "sentinel": []}
    sentinel._is_ready = sentinel.redis.ping
    sentinel.start()
    assert "is a Sentinel" in refusal(sentinel, *REPLACE, stdin="a 1\n")
    address = b":".join(sentinel("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")).decode()
    run_tool(*REPLACE, url=f"redis://{address}", stdin="a 1\n")
    assert contents(server, "t") == {b"a": 1}


@pytest.mark.parametrize("flags", ["--shards 48", "--layout packed", "--layout hashes"])
def test_adds_that_race_to_create_a_table(server, flags):
    counts = sample(500)
    with ThreadPoolExecutor(4) as pool:
        for name in "abcde":
            add = ["load", name, "-", "--add", *flags.split()]
            for load in [pool.submit(server.tool, *add, stdin=lines(counts)) for _ in range(4)]:
                load.result()
            assert server.tool("export", name).raw == lines({gram: 4 * counts[gram] for gram in sorted(counts)})


def test_an_add_is_not_upset_by_a_job_between_any_two_of_its_reads(server):
    server.tool("load", "t", "-", "--shards", 2, stdin="a 0\n")

    def add_too(command):
        return command[0] == b"NGRAM.INFO" and server.tool("load", "t", "-", "--add", stdin="a 1\n")

    with Proxy(server, add_too) as proxy:
        proxy.tool("load", "t", "-", "--add", stdin="a 1000\n")
    assert whole(server, "t") == {b"a": 1000 + len(proxy.matched)}


@pytest.mark.parametrize("nth", [1, 2, 4, 6])
def test_an_add_overtaken_at_each_step_of_creating_a_table(server, nth):
    add = ["load", "t", "-", "--add", "--shards", 4]
    with Proxy(server, lambda c: c[0] == b"NGRAM.CREATE", lambda _: server.tool(*add, stdin="a 1\n"), nth=nth) as proxy:
        proxy.tool(*add, stdin="a 2\n")
    assert server.tool("get", "t", "a").stdout == "a\t3\n"
    assert [server("TTL", key) for key in keys(server)] == [-1] * 5


def test_add_does_not_adopt_the_entries_of_an_earlier_table(server):
    add = ["load", "t", "-", "--add", "--shards", 4]
    server.tool(*add, stdin="a 1\n")
    server("DEL", "t")
    server.tool(*add, stdin="b 1\n")
    assert (whole(server, "t"), len(keys(server))) == ({b"b": 1}, 5)


@pytest.mark.parametrize("in_its_place", [None, "a plain table"])
def test_a_shard_that_goes_while_it_is_used(server, in_its_place):
    def lose(command):
        server("DEL", command[1])
        if in_its_place:
            server("NGRAM.SET", command[1], "stranger", 1)

    def is_use(command):
        return b"PREPARE" in command or command[0] in (b"NGRAM.MGET", b"NGRAM.NEXT")

    for command in "get t a", "next t a", "score t a", "load t - --add":
        server("FLUSHALL")
        server.tool("count", "t", "-", "--order", 2, "--tokens", "words", "--shards", 3, stdin="a b\n")
        with Proxy(server, is_use, lose) as proxy:
            assert "lost its shard" in refusal(proxy, *command.split(), stdin="a 1\n")
        assert contents(server, proxy.matched[0][1]) == ({b"stranger": 1} if in_its_place else {})


def test_import_refuses_to_read_one_node_of_a_cluster(cluster):
    for node in cluster.nodes:
        node("ACL", "SETUSER", "blind", "on", ">word", "~*", "+@all", "-cluster")
    url = cluster.owner("t").url.replace("//", "//blind:word@")
    outcome = run_tool("import", "t", "--buckets", 10, url=url, check=False)
    assert outcome.code == 1
    assert "needs CLUSTER SLOTS" in outcome.stderr


def test_a_key_too_large_to_move_is_warned_of(start_cluster, server):
    cluster = start_cluster(primaries=1, cluster_node_timeout=500)
    text = random_lines(200_000)
    warning = r"the key t takes .* cluster-node-timeout \(500 ms\).*more --shards"
    assert re.search(warning, cluster.tool("load", "t", "-", stdin=text).stderr)
    assert re.search(warning, cluster.tool("info", "t").stderr)
    assert "warning" not in cluster.tool("load", "u", "-", "--shards", 8, stdin=text).stderr
    assert "warning" not in server.tool("load", "t", "-", stdin=text).stderr
