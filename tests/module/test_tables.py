"""Creating, describing and dropping tables; shards; the pure functions."""

import zlib

import pytest

from harness import wait_until
from module.formats import chunk
from module.helpers import (
    as_dict,
    assert_same_data,
    both_layouts,
    counts,
    fill,
    info,
    pages,
    recipe_bucket,
    recipe_id,
    refused,
    run_together,
    scan,
    stats,
)


def test_a_missing_key_reads_as_an_empty_table(server):
    assert server("NGRAM.GET", "t", "a") is None
    assert server("NGRAM.MGET", "t", "a", "b") == [None, None]
    assert server("NGRAM.LEN", "t") == 0
    assert server("NGRAM.TTL", "t", "a") == -2
    assert server("NGRAM.SCAN", "t", 0) == [b"0", []]
    assert server("NGRAM.SCANDUMP", "t", 0) == [b"0", chunk({})]
    assert info(server, "t")["entries"] == 0
    assert server("NGRAM.DROP", "t") == 0
    assert server("DBSIZE") == 0


def test_only_a_write_that_stores_something_creates_a_table(server):
    assert server("NGRAM.SET", "t", "a", 1, "XX") is None
    assert server("NGRAM.SET", "t", "a", 1, "PXAT", 1) == b"OK"
    assert server("NGRAM.INCRBY", "t", "a", -1, "MIN", 0) is None
    assert server("NGRAM.DEL", "t", "a") == server("NGRAM.EXPIRE", "t", "a", 9) == 0
    with refused("not an integer"):
        server("NGRAM.MSET", "t", "a", 1, "b", 0.25)
    assert server("DBSIZE") == 0
    server("NGRAM.INCRBY", "t", "a", 3)
    expected = {"layout": b"packed", "values": b"int", "tokens": None, "ids": None, "bits": None, "prefix": None}
    assert info(server, "t").items() >= (expected | {"entries": 1, "expiring": 0, "total": b"3"}).items()


def test_info_shows_the_settings(server):
    server("ngram.create", "t", "values", "float", "tokens", "chars", "ids", 3)
    fill(server, "t", counts(500))
    described = info(server, "t")
    assert (described["values"], described["tokens"], described["ids"]) == (b"float", b"chars", 3)
    assert described["collisions"] == pytest.approx(500 - described["entries"], abs=30)
    assert "total" not in described


@pytest.mark.parametrize(
    ("options", "bits"), [([], 17), (["CAPACITY", 64], 1), (["CAPACITY", 65], 2), (["BITS", 9], 9)]
)
def test_capacity_picks_bits(server, options, bits):
    server("NGRAM.CREATE", "t", "LAYOUT", "HASHES", *options)
    assert info(server, "t")["bits"] == bits


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("VALUES TEXT", "VALUES must be INT, FLOAT or BYTES, not 'TEXT'"),
        ("TOKENS", "TOKENS needs a value"),
        ("IDS 19", "from 1 to 18"),
        ("IDS 2 IDS 3", "IDS only once"),
        ("LAYOUT HASHES BITS 65", "from 1 to 64"),
        ("LAYOUT HASHES BITS 5 CAPACITY 9", "BITS or CAPACITY only once"),
        ("LAYOUT HASHES CAPACITY 0", "CAPACITY must be at least 1"),
        ("LAYOUT HASHES PREFIX " + "p" * 1025, "limit is 1024"),
        ("LAYOUT HASHES OWNED PREFIX t:ngram-0123456789abcdef:", "unknown option 'OWNED'"),
        ("LAYOUT HASHES SHARDS 2", "always packed"),
        ("BITS 5", "belong to LAYOUT HASHES"),
        ("LAYOUT PACKED PREFIX p", "belong to LAYOUT HASHES"),
        ("SHARDS 4097", "from 1 to 4096"),
        ("SHARD 2 2", "from 0 to 1"),
        ("SHARD 0 2 SHARDS 2", "only once"),
    ],
    ids=lambda text: text[:30],
)
def test_create_names_the_option_at_fault(server, options, message):
    with refused(message):
        server("NGRAM.CREATE", "t", *options.split())
    assert server("DBSIZE") == 0


@both_layouts
def test_create_refuses_an_existing_table(server, layout):
    server("NGRAM.SET", "t", "a", 1)
    with refused("already exists"):
        server("NGRAM.CREATE", "t", "LAYOUT", layout)
    assert scan(server, "t") == {b"a": 1}


def test_drop_frees_a_packed_table_on_another_thread(server):
    fill(server, "t", counts(40_000))
    freed = server.redis.info("memory")["lazyfreed_objects"]
    assert server("NGRAM.DROP", "t") == 1
    assert server("DBSIZE") == 0
    wait_until(lambda: server.redis.info("memory")["lazyfreed_objects"] == freed + 1)
    assert stats(server)["ngram_tables"] == 0


def test_pure_functions_match_the_recipe(server):
    assert server("NGRAM.BUCKET", "北京", 30).hex() == "692e926600"
    assert server("NGRAM.ID", "of the", 18) == 715954706313101772
    for gram in [b"", b"\0\xff", b"of the"]:
        assert all(server("NGRAM.BUCKET", gram, bits) == recipe_bucket(gram, bits) for bits in range(1, 65))
        assert all(server("NGRAM.ID", gram, digits) == recipe_id(gram, digits) for digits in range(1, 19))


def test_a_sharded_tables_key_refuses_entry_commands(server):
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", "SHARDS", 3)
    described = info(server, "t")
    assert (described["layout"], described["shards"], len(set(described["shard-keys"]))) == (b"sharded", 3, 3)
    commands = "GET a|MGET a|SET a 1|DEL a|INCRBY a 1|LEN|SCAN 0|SCANDUMP 0|TTL a|NEXT a|COUNT 1 a|SCORE TEXTS a"
    for name, *args in map(str.split, commands.split("|")):
        with refused("^SHARDED "):
            server(f"NGRAM.{name}", "t", *args)
    with refused("cannot hold '{'"):
        server("NGRAM.CREATE", "{t}", "SHARDS", 3)
    assert server("NGRAM.DROP", "t") == 1


def test_a_shard_refuses_the_grams_of_others(server):
    ours, theirs = b"of", next(word for word in [b"a", b"b", b"c"] if zlib.crc32(word) % 3 != zlib.crc32(b"of") % 3)
    server("NGRAM.CREATE", "t", "TOKENS", "WORDS", "SHARD", zlib.crc32(ours) % 3, 3)
    server("NGRAM.MSET", "t", "of", 3, b"of " + theirs, 2)
    for name, *args in [
        ("GET", theirs),
        ("MSET", "of the", 1, theirs, 1),
        ("DELSTORED", theirs),
        ("LOADCHUNK", chunk({ours: 9, theirs: 1})),
        ("NEXT", theirs + b" of"),
        ("COUNT", 1, "of"),
        ("SCORE", "TEXTS", "of"),
    ]:
        with refused("^WRONGSHARD "):
            server(f"NGRAM.{name}", "t", *args)
    assert server("NGRAM.NEXT", "t", "\tof ") == [[theirs, 2]]
    assert server("NGRAM.NEXT", "t", "") == [[b"of", 3]]
    assert info(server, "t").items() >= {"shard": zlib.crc32(ours) % 3, "shards": 3, "total": b"5"}.items()


GUARDED = ["SET of 1", "INCRBY of 1", "MSET of 1", "MINCRBY of 1", "LOADCHUNK", "INFO"]


@pytest.mark.parametrize("holding", [None, "", "SHARD 1 3", "SHARD 2 4", "SHARDS 3", "LAYOUT HASHES", "SHARD 2 3"])
def test_a_command_that_names_its_shard_touches_no_other_key(start_server, start_replica, holding):
    server = start_server()
    replica = start_replica(server)
    if holding is not None:
        server("NGRAM.CREATE", "t", "TOKENS", "WORDS", *holding.split())
    before = server.digest()
    commands = [
        (f"NGRAM.{name}", "t", *([chunk({b"of": 9})] if name == "LOADCHUNK" else args), "shard", 2, 3)
        for name, *args in map(str.split, GUARDED)
    ]
    replies = run_together(server, *commands)
    if holding == "SHARD 2 3":
        assert replies == [b"OK", 2, 0, 0, 0, b"OK"]
        assert scan(server, "t") == {b"of": 9}
    else:
        assert all(str(reply).startswith("MISSINGSHARD 't' is not shard 2 of 3") for reply in replies)
        assert server.digest() == before
    assert_same_data(server, replica)


def test_a_gram_may_still_be_called_shard(server):
    assert server("NGRAM.MSET", "t", "SHARD", 1, 2, 3) == 2
    server("NGRAM.CREATE", "bytes", "VALUES", "BYTES")
    assert server("NGRAM.MSET", "bytes", "a", "SHARD", 1, 2) == 2


@both_layouts
def test_a_page_of_a_scan_is_bounded_in_bytes(server, layout):
    server("NGRAM.CREATE", "t", "LAYOUT", layout, "VALUES", "BYTES", *(["BITS", 3] if layout == "hashes" else []))
    entries = {b"%d" % n: b"v" * 4096 for n in range(1000)}
    fill(server, "t", entries)
    found = list(pages(server, "NGRAM.SCAN", "t", "COUNT", 100_000))
    assert max(sum(map(len, page)) for page in found) < 1.4 * 2**20
    assert as_dict([item for page in found for item in page]) == entries
