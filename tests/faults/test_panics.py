"""What a panic does, in the shipped library. The shim hides one function of the API, and its first use panics."""

import pytest
import redis

from harness import wait_until
from module.helpers import counts, fill, load, refused, run_together, send, stats

BUG = "a bug in ngram"


@pytest.fixture
def lacking(start_server, shimmed):
    """Starts a server whose module lacks a function, with data that a sound one saved."""

    def start(function, prepare=None):
        server = start_server(crash_memcheck_enabled="no")
        server("NGRAM.CREATE", "t", "TOKENS", "WORDS")
        load(server, "t", counts(20_000) | {b"a": 1, b"a b": 1}, tokens="words")
        if prepare:
            prepare(server)
        server("SAVE")
        return server.restart(loadmodule=shimmed(function))

    return start


def assert_stopped_by(server, function):
    log = server.wait_for_crash()
    assert f"the server lacks RedisModule_{function}" in log
    assert "ngram stopped half-way" in log


def test_a_read_that_has_sent_nothing_gets_an_error(lacking):
    server = lacking("ReplyWithNull")
    with refused(BUG):
        server("NGRAM.GET", "t", "absent")
    assert server("NGRAM.INCRBY", "t", "a", 1) == 2
    assert "panicked" in server.take_log()


@pytest.mark.parametrize("grams", [3, 10_000], ids=["in place", "on a worker"])
def test_a_reply_that_has_begun_is_completed_with_errors(lacking, grams):
    server = lacking("ReplyWithNull")
    values, after = run_together(server, ("NGRAM.MGET", "t", "a", *["absent"] * (grams - 1)), ("ECHO", "next"))
    assert (values[0], len(values), after) == (1, grams, b"next")
    assert all(BUG in str(value) for value in values[1:])
    assert stats(server)["ngram_threaded_reads"] == (grams > 3)
    assert "panicked" in server.take_log()


def test_nested_arrays_are_completed_too(lacking):
    server = lacking("ReplyWithDouble")
    scores, after = run_together(server, ("NGRAM.SCORE", "t", "VERBOSE", "TEXTS", "a b", "a"), ("ECHO", "next"))
    [[token, *rest_of_token], second_token], second_text = scores
    assert (token, after) == (b"a", b"next")
    assert [BUG in str(error) for error in [*rest_of_token, second_token, second_text]] == [True] * 4
    assert "panicked" in server.take_log()


def test_a_worker_releases_its_client_and_works_on(lacking):
    server = lacking("ReplyWithArray")
    for _ in range(6):
        with refused(BUG):
            server("NGRAM.TOP", "t", 20_000)
    wait_until(lambda: stats(server)["ngram_running_reads"] == 0)
    assert stats(server)["ngram_threaded_reads"] == 6
    assert server.redis.info("clients")["blocked_clients"] == 0
    assert "panicked" in server.take_log()


@pytest.mark.parametrize(
    ("function", "command"),
    [
        ("ReplicateVerbatim", "NGRAM.INCRBY t a 1"),
        ("Replicate", "NGRAM.SCALE t 0 2"),
        ("SignalModifiedKey", "NGRAM.CREATE new"),
        ("CallReplyType", "NGRAM.DROP t"),
    ],
)
def test_a_write_that_stops_half_way_stops_the_server(lacking, function, command):
    server = lacking(function)
    digest = server.digest()
    with pytest.raises(redis.ConnectionError):
        server(*command.split())
    assert_stopped_by(server, function)
    assert server.start().digest() == digest


def test_so_does_a_save_and_the_old_file_stays(lacking):
    server = lacking("SaveString")
    digest = server.digest()
    with pytest.raises(redis.ConnectionError):
        server("SAVE")
    assert_stopped_by(server, "SaveString")
    assert server.start().digest() == digest


def test_so_does_active_expiry(lacking):
    server = lacking("NotifyKeyspaceEvent", lambda server: server("NGRAM.EXPIRE", "t", "a", 3))
    assert_stopped_by(server, "NotifyKeyspaceEvent")


def test_so_does_a_drop_whose_client_waits(lacking):
    def prepare(server):
        server("NGRAM.CREATE", "h", "LAYOUT", "HASHES")
        fill(server, "h", counts(5000))

    # Only the turns that follow the command itself ask whether writes are paused.
    server = lacking("AvoidReplicaTraffic", prepare)
    with pytest.raises(redis.ConnectionError):
        send(server, "NGRAM.DROP", "h").read_response()
    assert_stopped_by(server, "AvoidReplicaTraffic")
