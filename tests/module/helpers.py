"""What the module's tests share."""

import hashlib
import time

import pytest
import redis

from harness import flavour, wait_until
from module.formats import chunk

LAYOUTS = ["packed", "hashes"]
MAX_INT = 2**63 - 1
FAR_FUTURE = 40_000_000_000_000  # Unix milliseconds, in the year 3237

both_layouts = pytest.mark.parametrize("layout", LAYOUTS)


def since(*version):
    return flavour().version >= version


def layouts_with_ttls():
    return pytest.mark.parametrize("layout", LAYOUTS if flavour().has_field_ttl else ["packed"])


def refused(message):
    return pytest.raises(redis.ResponseError, match=message)


def now_ms():
    return int(time.time() * 1000)


def flat(pairs):
    return [item for pair in (pairs.items() if isinstance(pairs, dict) else pairs) for item in pair]


def as_dict(items):
    return dict(zip(items[::2], items[1::2], strict=True))


def info(server, key):
    return {name.decode(): value for name, value in as_dict(server("NGRAM.INFO", key)).items()}


def stats(server):
    return server.redis.info("ngram")


def pages(server, command, key, *options):
    """What follows the cursor in each reply of a cursor command."""
    cursor = b"0"
    while True:
        cursor, page = server(command, key, cursor, *options)
        assert cursor.isascii()
        yield page
        if cursor == b"0":
            return


def scan(server, key, *options):
    entries = [item for page in pages(server, "NGRAM.SCAN", key, "COUNT", 1000, *options) for item in page]
    assert len(as_dict(entries)) * 2 == len(entries), "an entry came twice"
    return as_dict(entries)


def counts(size):
    """Distinct grams in no order, with small counts."""
    return {b"%s w%d" % (hashlib.md5(b"%d" % (n // 8)).hexdigest()[:6].encode(), n): n % 9 + 1 for n in range(size)}


def fill(server, key, entries):
    items = flat(entries)
    for start in range(0, len(items), 10_000):
        server("NGRAM.MSET", key, *items[start : start + 10_000])


def run_together(server, *commands):
    """Sends commands in one packet, so that no background work runs between them. Errors are returned."""
    pipeline = server.redis.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    return pipeline.execute(raise_on_error=False)


def after_expiry(server, key, grams, *commands):
    """The replies to `commands`, run when `grams` have expired and nothing has yet removed them."""
    deadline = now_ms() + 50
    setup = [("NGRAM.PEXPIREAT", key, gram, deadline) for gram in grams]
    return run_together(server, *setup, ("DEBUG", "SLEEP", 0.06), *commands)[len(setup) + 1 :]


def wait_for_length(server, key, length):
    wait_until(lambda: server("NGRAM.LEN", key) == length, f"{key} to have {length} entries")


def assert_same_data(primary, replica):
    def agree():
        replica.catch_up(primary)
        return primary.digest() == replica.digest()

    wait_until(agree, "the digests to agree", timeout=10)
    assert "== CRITICAL ==" not in replica.log


def recipe_bucket(field, bits):
    length = (bits - 1) // 7 + 1
    digest = bytearray(hashlib.md5(field).digest()[:length])
    digest[-1] &= (2 ** (bits % 7) - 2) & 0xFF
    return bytes(digest)


def recipe_id(gram, digits):
    return int(hashlib.sha1(gram).hexdigest(), 16) % 10**digits


def user(server, name, *rules):
    """Runs commands as a new ACL user."""
    server("ACL", "SETUSER", name, "reset", "on", ">secret", *rules)
    return server.client(username=name, password="secret").execute_command


def send(server, *command, **options):
    """Sends a command on a connection of its own, and returns that connection for `read_response`."""
    connection = server.client(**options).connection_pool.get_connection()
    connection.send_command(*command)
    return connection


def load(server, key, entries, **schema):
    """Much faster than `fill`, for large tables."""
    grams = sorted(entries)
    for start in range(0, len(grams), 8192):
        server("NGRAM.LOADCHUNK", key, chunk({gram: entries[gram] for gram in grams[start : start + 8192]}, **schema))


def ranked(entries, count=None):
    return [[gram, value] for gram, value in sorted(entries.items(), key=lambda pair: (-pair[1], pair[0]))][:count]
