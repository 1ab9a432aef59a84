"""Whatever stops a load, the old table stays whole, nothing is added twice, and no litter stays."""

import os
import re
import signal
import threading
from contextlib import contextmanager

import pytest

from cli.helpers import Proxy, as_json, contents, is_chunk, is_swap, keys, lines, refusal, running, sample
from harness import wait_until

OLD = {b"old": 1}
COUNTS = sample(60_000)
TEXT = lines(COUNTS)
REPLACE = ["load", "t", "-", "--replace"]


@pytest.fixture
def server(server):
    server("NGRAM.SET", "t", "old", 1)
    return server


def assert_untouched(server):
    assert contents(server, "t") == OLD
    assert keys(server) == [b"t"]


def staging_keys(server):
    return [key for key in server("KEYS", "*:loading:*") if server("TYPE", key) != b"hash"]


@contextmanager
def held_load(server, tmp_path, *flags):
    """A load that is held at its third chunk until the event is set."""
    (tmp_path / "counts").write_bytes(TEXT)
    held, release = threading.Event(), threading.Event()

    def hold(_):
        held.set()
        release.wait(60)

    with (
        Proxy(server, is_chunk, hold, nth=3) as proxy,
        running("load", "t", tmp_path / "counts", *flags, url=proxy.url) as process,
    ):
        assert held.wait(60)
        yield process, release


def await_line(process, word):
    assert any(word in line for line in iter(process.stderr.readline, b""))


@pytest.mark.parametrize("mode", ["--replace", "--add"])
def test_a_bad_line_reaches_no_table(server, mode):
    message = refusal(server, "load", "t", "-", mode, stdin=TEXT + b"otter\t0.25\n")
    assert "60001" in message.replace(",", "")
    assert_untouched(server)


@pytest.mark.parametrize("flags", ["--replace --layout packed", "--replace --layout hashes", "--add"])
def test_running_out_of_memory(start_server, flags):
    server = start_server()
    server("NGRAM.SET", "t", "old", 1)
    server("CONFIG", "SET", "maxmemory", server.redis.info("memory")["used_memory"] + 1_000_000)
    text = b"".join(b"%s\t1\n" % os.urandom(24).hex().encode() for _ in range(150_000))
    message = refusal(server, "load", "t", "-", *flags.split(), stdin=text)
    assert re.search("out of memory.*OOM command not allowed.*maxmemory.*t is unchanged", message)
    assert_untouched(server)
    server("CONFIG", "SET", "maxmemory", 0)
    assert as_json(server, "load", "t", "-", *flags.split(), stdin=text)["new"] == 150_000


@pytest.mark.parametrize("moment", ["a chunk", "the swap"])
def test_a_lapsed_staging_key_cannot_destroy_the_old_table(server, moment):
    server("EXPIRE", "t", 1000)
    matches = is_chunk if moment == "a chunk" else is_swap
    with Proxy(server, matches, lambda _: server("DEL", *staging_keys(server))) as proxy:
        assert re.search("lapsed.*t is unchanged", refusal(proxy, *REPLACE, stdin=TEXT))
    assert_untouched(server)
    assert server("TTL", "t") > 900


def test_a_staging_table_that_lost_entries_is_not_swapped_in(server):
    def lose_one(chunk):
        server("NGRAM.DEL", chunk[1], min(COUNTS))

    with Proxy(server, is_chunk, lose_one, nth=2) as proxy:
        assert "59999 of the 60000" in refusal(proxy, *REPLACE, stdin=TEXT)
    assert_untouched(server)


def test_a_table_that_appears_during_a_load_is_kept(server):
    server("DEL", "t")
    with Proxy(server, is_chunk, lambda _: server("NGRAM.SET", "t", "old", 1)) as proxy:
        assert "created during the load; use --replace or --add" in refusal(proxy, "load", "t", "-", stdin=TEXT)
    assert_untouched(server)
    server.tool("load", "t", "-", "--add", stdin=TEXT)
    assert contents(server, "t") == COUNTS | OLD


@pytest.mark.parametrize("mode", ["--replace", "--add"])
def test_a_chunk_whose_reply_is_lost_is_sent_again_and_counts_once(server, mode):
    with Proxy(server, is_chunk, nth=3, cut=True) as proxy:
        proxy.tool("load", "t", "-", mode, stdin=TEXT)
    assert contents(server, "t") == (COUNTS | OLD if mode == "--add" else COUNTS)


def test_a_lost_connection_fails_a_load_into_buckets_which_cannot_be_counted_cheaply(server):
    with Proxy(server, is_chunk, nth=2, cut=True) as proxy:
        message = refusal(proxy, *REPLACE, "--layout", "hashes", stdin=TEXT)
    assert re.search("lost the connection.*t is unchanged", message)
    assert_untouched(server)


def test_the_staging_ttl_is_renewed(server, tmp_path):
    with held_load(server, tmp_path, "--replace") as (process, release):
        [staging] = staging_keys(server)
        assert 0 < server("TTL", staging) <= 60
        server("EXPIRE", staging, 20)
        wait_until(lambda: server("TTL", staging) > 20, "the renewal")
        assert contents(server, "t") == OLD
        release.set()
        assert process.wait(60) == 0
    assert contents(server, "t") == COUNTS


@pytest.mark.parametrize("flags", ["--layout packed", "--layout hashes", "--shards 3"])
def test_what_a_killed_load_leaves_lapses(server, tmp_path, flags):
    with held_load(server, tmp_path, "--replace", *flags.split()) as (process, release):
        process.kill()
        process.wait()
        release.set()
    assert staging_keys(server)
    for key in [key for key in keys(server) if key != b"t" and server("TYPE", key) != b"hash"]:
        assert 0 < server("TTL", key) <= 60
        server("PEXPIRE", key, 1)
    wait_until(lambda: keys(server) == [b"t"], "the litter to go")
    assert_untouched(server)


@pytest.mark.parametrize(("how", "flags"), [(signal.SIGINT, "--layout hashes"), (signal.SIGTERM, "--shards 3")])
def test_an_interrupted_load_tidies_up(server, tmp_path, how, flags):
    with held_load(server, tmp_path, "--replace", *flags.split()) as (process, release):
        process.send_signal(how)
        await_line(process, b"stopping")
        release.set()
        assert process.wait(60) == 128 + how
        assert process.stderr.read() == b"ngram: interrupted; t is unchanged\n"
    assert_untouched(server)


def test_an_interrupted_add_adds_nothing(server, tmp_path):
    with held_load(server, tmp_path, "--add") as (process, release):
        process.send_signal(signal.SIGINT)
        await_line(process, b"stopping")
        release.set()
        assert process.wait(60) == 130
        assert process.stderr.read() == b"ngram: interrupted; t is unchanged\n"
    assert_untouched(server)


def test_a_load_survives_being_suspended(server, tmp_path):
    with held_load(server, tmp_path, "--add") as (process, release):
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        process.send_signal(signal.SIGCONT)
        release.set()
        assert process.wait(60) == 0
    assert contents(server, "t") == COUNTS | OLD


def test_a_second_interrupt_does_not_wait_for_the_server(server, tmp_path):
    with held_load(server, tmp_path, "--replace") as (process, release):
        process.send_signal(signal.SIGINT)
        await_line(process, b"stopping")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        release.set()


@pytest.mark.parametrize("input_ends", [False, True])
def test_interrupted_input_is_never_taken_for_all_of_it(server, input_ends):
    with running(*REPLACE, url=server.url) as process:
        # More than a pipe holds, so the tool is reading by the time that this returns.
        process.stdin.write(TEXT)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        if input_ends:
            process.stdin.close()
        assert process.wait(30) == 130
        assert b"interrupted" in process.stderr.read()
    assert_untouched(server)


def test_closed_output_does_not_stop_a_load(server):
    with running(*REPLACE, url=server.url) as process:
        process.stdout.close()
        process.stderr.close()
        process.stdin.write(b"new 2\n")
        process.stdin.close()
        assert process.wait(30) == 0
    assert contents(server, "t") == {b"new": 2}
