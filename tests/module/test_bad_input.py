"""No input brings the server down or changes a table half-way."""

import random

import pytest
import redis

from module.formats import chunk, seal_chunk, seal_payload, table_value
from module.helpers import FAR_FUTURE, MAX_INT, both_layouts, counts, fill, info, refused, run_together, scan, since

ON_A_KEY = [
    "CREATE",
    "INFO",
    "LEN",
    "DROP",
    "SET {} 1",
    "GET {}",
    "DEL {}",
    "DELSTORED {}",
    "MSET a 1 {} 1",
    "MGET a {}",
    "INCRBY {} 1",
    "MINCRBY a 1 {} 1",
    "JGET , {}",
    "JSET , {} [1]",
    "JINCRBY , {} [1]",
    "SCAN 0 PREFIX {}",
    "EXPIRE {} 1",
    "PEXPIREAT {} 1",
    "PERSIST {}",
    "TTL {}",
    "PTTL {}",
    "SCANDUMP 0",
    "COUNT 1 {}",
    "NEXT {}",
    "SCORE TEXTS a",
    "UNCOUNT 1 a",
    "DECODE SLOTS a",
    "SEGMENT a",
    "PRUNE 0 MIN 1",
]
NAMES = [command.split()[0] for command in ON_A_KEY] + ["LOADCHUNK", "BUCKET", "ID"]
KEYWORDS = ["NX", "XX", "EX", "PXAT", "KEEPTTL", "MIN", "COUNT", "PREFIX", "ADD"]
KEYWORDS += ["TOP", "PARTIAL", "ORDER", "ALPHA", "TOTAL", "UNSEEN", "TEXTS", "VERBOSE"]
KEYWORDS += ["MIX", "BEAM", "NBEST", "CONTEXT", "SLOTS", "EDGES"]
CHUNK = chunk(counts(20) | {b"": -MAX_INT}, deadlines={b"": FAR_FUTURE})


def altered(data, noise):
    data = bytearray(data)
    for _ in range(noise.randint(1, 3)):
        at = noise.randrange(len(data))
        data[at : at + noise.choice([0, 1, 1, 1, 3])] = noise.choice([b"", b"\0", b"\xff" * 9, noise.randbytes(1)])
    return bytes(data)


def test_a_key_of_another_type_gives_wrongtype(server):
    makers = ["SET k v", "HSET k f v", "RPUSH k v", "SADD k v", "ZADD k 1 v", "XADD k * f v"]
    has_arrays = not isinstance(run_together(server, ("ARSET", "probe", 0, "v"))[0], Exception)
    for maker in makers + ["ARSET k 0 v"] * has_arrays:
        run_together(server, ("DEL", "k"), maker.split())
        for name, *args in [*map(str.split, ON_A_KEY), ("LOADCHUNK", CHUNK)]:
            with refused("^WRONGTYPE "):
                server(f"NGRAM.{name}", "k", *args)
        assert server("EXISTS", "k")


@both_layouts
def test_a_gram_past_the_limit_is_refused_everywhere(server, layout):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", "LAYOUT", layout)
    commands = [command for command in ON_A_KEY if "{}" in command]
    for name, *args in (command.format("g" * 1025).split() for command in commands):
        with refused("limit is 1024|LAYOUT PACKED"):
            server(f"NGRAM.{name}", "t", *args)
    assert scan(server, "t") == {}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("GET t", "wrong number of arguments for 'ngram.get'"),
        ("GET t a b", "wrong number of arguments"),
        ("MSET t a 1 b", "wrong number of arguments"),
        ("MSET t a 1 otter 0.25", "VALUES FLOAT.*'otter'"),
        ("SET t a 1 NX XX", "NX or XX only once"),
        ("SET t a 1 EX 5 KEEPTTL", "only once"),
        ("SET t a 1 EX", "EX needs a value"),
        ("SET t a 1 EX soon", "EX is not an integer.*'soon'"),
        ("SET t a +1", "not an integer"),
        ("INCRBY t a 1 MIN x", "MIN: .*not an integer"),
        ("INCRBY t a 1 MAX 5", "unknown option 'MAX'; expected MIN"),
        ("SCAN t 17", "invalid cursor"),
        ("SCAN t 0 COUNT 0", "COUNT must be at least 1"),
        ("BUCKET a 0", "from 1 to 64"),
        ("ID a 19", "from 1 to 18"),
    ],
)
def test_an_error_names_the_argument_at_fault(server, command, message):
    with refused(message):
        server(*f"NGRAM.{command}".split())
    assert server("DBSIZE") == 0


def test_a_users_bytes_cannot_break_an_error_line(server):
    with refused(r"unknown option '\\r\\n\+OK\\x00\\xff"):
        server("NGRAM.DROP", "t", b"\r\n+OK\0\xff" * 1000)
    assert server("ECHO", "next") == b"next"


@pytest.mark.parametrize(
    "options", ["TOKENS WORDS", "TOKENS CHARS IDS 2", "VALUES FLOAT", "VALUES BYTES LAYOUT HASHES", "LAYOUT HASHES"]
)
def test_random_arguments_fail_cleanly(server, options):
    noise = random.Random(options)
    cursors = ["g", "gff", "i0.0.", "i18446744073709551615.0.", "k18446744073709551615.9.ff..00", "e.1..000000", "北.."]
    words = [0, 0, 1, 2, -1, MAX_INT, -MAX_INT - 1, "1e308", "nan", "", "a", "a b", b"\0", b"\xe5", "g" * 1024, CHUNK]
    server("NGRAM.CREATE", "t", *options.split())
    fill(server, "t", {"a": 1, "a b": 2})
    digest, accepted = ("DEBUG", "DIGEST"), 0
    for _ in range(20):
        pipeline = server.redis.pipeline(transaction=False).execute_command(*digest)
        for _ in range(100):
            name = noise.choice([name for name in NAMES if name != "DROP"])
            args = [noise.choice(noise.choice([words] * 4 + [KEYWORDS, cursors])) for _ in range(noise.randrange(6))]
            # A TTL of a moment would change the digest by itself.
            if not ("EX" in args or (name == "EXPIRE" and args[1:] in ([1], [2]))):
                pipeline.execute_command(f"NGRAM.{name}", "t", *args).execute_command(*digest)
        commands = [command for command, _ in pipeline.command_stack]
        replies = pipeline.execute(raise_on_error=False)
        for at in range(1, len(replies), 2):
            if isinstance(replies[at], Exception):
                assert "a bug" not in str(replies[at]), commands[at]
                assert replies[at - 1] == replies[at + 1], commands[at]
            else:
                accepted += 1
    assert accepted > 100


@both_layouts
def test_altered_chunks_are_refused_whole_or_loaded_whole(server, layout):
    noise, loaded = random.Random(3), 0
    server("NGRAM.CREATE", "t", "LAYOUT", layout)
    plain = chunk(counts(20))
    for size in range(len(plain) - 4):
        for cut in [plain[:size], seal_chunk(plain[:size])]:
            with refused("chunk"):
                server("NGRAM.LOADCHUNK", "t", cut)
    for _ in range(600):
        try:
            new = server("NGRAM.LOADCHUNK", "t", seal_chunk(altered(plain[:-4], noise)))
        except redis.ResponseError:
            assert scan(server, "t") == {}
        else:
            loaded += 1
            assert server("NGRAM.DEL", "t", "absent", *scan(server, "t")) == new
    assert 0 < loaded < 600


VALUES = {
    "packed": [0, b"\0\2\0", 0, 0, CHUNK, b""],
    "hashes": [1, b"\0\0\0", 17, 1, b"t:ngram-0123456789abcdef:"],
    "sharded": [2, b"\0\0\0", 4],
}
# The value's type and the type's name, which the server reads itself.
HEADER_BYTES = 10


@pytest.mark.parametrize("kind", [kind for kind in VALUES if kind != "hashes" or since(7, 0)])
def test_a_truncated_or_altered_payload_with_a_right_checksum_is_survived(server, kind):
    value, noise = table_value(*VALUES[kind]), random.Random(kind)
    # With just two bytes cut, the server would read the payload's footer in their place.
    for size in [*range(HEADER_BYTES, len(value) - 2), len(value) - 1]:
        with refused("Bad data format"):
            server("RESTORE", "t", 0, seal_payload(value[:size]))
    server("RESTORE", "t", 0, seal_payload(value))
    assert info(server, "t")["layout"] == kind.encode()
    for _ in range(500):
        payload = seal_payload(value[:HEADER_BYTES] + altered(value[HEADER_BYTES:], noise))
        uses = [("NGRAM.INFO", "t"), ("NGRAM.SCANDUMP", "t", 0), ("DEBUG", "DIGEST-VALUE", "t"), ("PING",)]
        assert run_together(server, ("RESTORE", "t", 0, payload, "REPLACE"), *uses)[-1] is True


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (table_value(*VALUES["sharded"], version=2), "upgrade ngram"),
        (table_value(3, b"\0\0\0"), "layout is unknown"),
        (table_value(0, b"\3\0\0", 0, 0, b""), "VALUES, TOKENS or IDS"),
        (table_value(0, b"\1\0\0", 0, 0, CHUNK, b""), "VALUES FLOAT"),
        (table_value(0, b"\0\0\0", 1, 0, b""), "shards must be"),
        (table_value(0, b"\0\0\0", 0, 2, CHUNK, b""), "WRONGSHARD"),
        (table_value(1, b"\0\0\0", 2**40, 0, b""), "bits must be"),
        (table_value(1, b"\0\0\0", 17, 1, b""), "own buckets only"),
        (table_value(2, b"\0\0\0", 2**63), "damaged"),
        (table_value(0, b"\0\0\0", 0, 0)[:-1] + b"\x05\x81" + (2**60).to_bytes(8, "big"), "damaged"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_a_payload_that_makes_no_table_is_refused_and_the_log_says_why(server, value, cause):
    logged = len(server.log)
    with refused("Bad data format"):
        server("RESTORE", "t", 0, seal_payload(value))
    assert cause in server.log[logged:]


@pytest.mark.skipif(since(7, 0), reason="this server can check ACLs")
def test_restore_is_no_way_round_the_refusal_of_prefix(server):
    with refused("Bad data format"):
        server("RESTORE", "t", 0, seal_payload(table_value(1, b"\0\0\0", 7, 0, b"secret:")))
    assert server("DBSIZE") == 0
