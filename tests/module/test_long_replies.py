"""A worker's reply is held to the limits that the main thread's is, before it can fill the memory."""

import pytest
import redis

from harness import wait_until
from module.helpers import send, since, stats

MB = 1 << 20
VALUE = b"v" * 4096
OUTPUT_LIMIT = ("client-output-buffer-limit", f"normal {8 * MB} 0 0")
SHARED_LIMITS = [("maxmemory-clients", "16mb"), ("maxmemory-clients", "16%")]


@pytest.fixture
def cache(start_server):
    server = start_server(maxmemory="100mb", maxmemory_policy="allkeys-lru")
    server("NGRAM.CREATE", "t", "VALUES", "BYTES")
    server("NGRAM.SET", "t", "a", VALUE)
    server("DEBUG", "POPULATE", 1000)
    return server


def read_of(size):
    return "NGRAM.MGET", "t", *["a"] * (size // len(VALUE))


@pytest.mark.parametrize("limit", [OUTPUT_LIMIT, *SHARED_LIMITS * since(7, 0)], ids=" ".join)
def test_a_reply_past_a_limit_ends_its_connection_and_evicts_nothing(cache, limit):
    cache("CONFIG", "SET", *limit)
    assert set(cache.client().execute_command(*read_of(7 * MB))) == {VALUE}
    reader = send(cache, "PING")
    reader.read_response()
    reader.send_packed_command(reader.pack_commands([read_of(400 * MB), ("SET", "behind it", 1)]))
    # The server evicts as it takes a command, so keep sending some.
    wait_until(lambda: cache("PING") and "whose reply passed" in cache.log)
    with pytest.raises(redis.ConnectionError):
        reader.read_response()
    assert stats(cache)["ngram_threaded_reads"] == 2
    assert cache("DBSIZE") == 1001
    assert cache.redis.info("memory")["used_memory_peak"] < 40 * MB


def test_a_worker_draws_the_line_where_the_main_thread_does(cache):
    def is_answered(size, *, in_place):
        pipeline = cache.client().pipeline(transaction=in_place)
        try:
            return len(pipeline.execute_command(*read_of(size)).execute()[0]) == size // len(VALUE)
        except (redis.ConnectionError, redis.WatchError):
            return False

    cache("CONFIG", "SET", "client-output-buffer-limit", f"normal {2 * MB} 0 0")
    for size, expected in [(2 * MB - 65536, True), (2 * MB + 24576, False), (2 * MB + 65536, False)]:
        assert is_answered(size, in_place=True) == is_answered(size, in_place=False) == expected
    assert stats(cache)["ngram_threaded_reads"] == 3


@pytest.mark.skipif(not since(7, 0), reason="Redis 6.2 has no maxmemory-clients")
def test_a_client_that_is_exempt_from_eviction_gets_its_reply(cache):
    cache("CLIENT", "NO-EVICT", "ON")
    cache("CONFIG", "SET", "maxmemory-clients", "2mb")
    assert set(cache(*read_of(4 * MB))) == {VALUE}
    assert stats(cache)["ngram_threaded_reads"] == 1


@pytest.mark.parametrize(("name", "maxmemory", "threaded"), [("CONFIG", 0, 1), ("CONFIG", "1gb", 0), ("CLIENT", 0, 0)])
def test_a_read_is_answered_where_a_command_that_tells_the_limits_is_renamed(start_server, name, maxmemory, threaded):
    server = start_server(rename_command=[name, "HIDDEN"], maxmemory=maxmemory)
    assert server("NGRAM.SET", "t", "a", 1)
    assert server("NGRAM.MGET", "t", *["a"] * 5000) == [1] * 5000
    assert stats(server)["ngram_threaded_reads"] == threaded
