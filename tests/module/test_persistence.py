"""Every kind of table through RDB, AOF, replication, DUMP and COPY, and from the files of earlier versions."""

import random
import shutil

import pytest

from harness import ROOT
from module.formats import chunk, seal_payload, table_value
from module.helpers import FAR_FUTURE, assert_same_data, counts, fill, info, scan, since
from module.saved_tables import TABLES, check_all, creatable, create_all

# Version 2 adds only models, whose files tests/model/ opens.
FIXTURES = ROOT / "tests" / "fixtures" / "v1"


def test_rdb(start_server):
    server = start_server()
    create_all(server)
    fill(server, "several chunks", counts(20_000))
    digest = server.digest()
    server("SAVE")
    check_all(server.restart())
    assert server.digest() == digest


def test_a_server_without_the_module_refuses_the_file_and_loses_nothing(start_server):
    server = start_server()
    server("NGRAM.SET", "t", "a", 1)
    server("SAVE")
    module = server.config["loadmodule"]
    with pytest.raises(RuntimeError, match="ngram-tab"):
        server.restart(loadmodule=None)
    assert server.start(loadmodule=module)("NGRAM.GET", "t", "a") == 1


@pytest.mark.parametrize("rewrite", ["never", "with preamble", "without preamble"])
def test_aof(start_server, rewrite):
    server = start_server(appendonly="yes", aof_use_rdb_preamble="no" if "without" in rewrite else "yes")
    create_all(server)
    if rewrite != "never":
        server.rewrite_aof()
    server("NGRAM.INCRBY", "made by a write", "a", 1)
    digest = server.digest()
    check_all(server.restart(loadmodule=[*server.config["loadmodule"], "default-layout", "hashes"]))
    assert server.digest() == digest


def test_an_aof_rewrite_fits_a_small_bulk_limit(start_server):
    server = start_server(appendonly="yes", aof_use_rdb_preamble="no", proto_max_bulk_len="1mb")
    noise = random.Random(1)
    server("NGRAM.CREATE", "t", "VALUES", "BYTES")
    fill(server, "t", {noise.randbytes(20): noise.randbytes(500) for _ in range(10_000)})
    assert info(server, "t")["bytes"] > 5_000_000
    digest = server.digest()
    server.rewrite_aof()
    assert server.restart().digest() == digest


@pytest.mark.parametrize("load", [None, "disabled", "swapdb"], ids=["through disk", "diskless", "diskless load"])
def test_full_sync_and_the_stream_after_it(start_server, start_replica, load):
    server = start_server(repl_diskless_sync="yes" if load else "no")
    create_all(server)
    replica = start_replica(server, repl_diskless_load=load or "disabled")
    check_all(replica)
    assert_same_data(server, replica)
    server("FLUSHALL")
    create_all(server)
    assert_same_data(server, replica)
    check_all(replica)


@pytest.mark.parametrize("layouts", [("packed", "hashes"), ("hashes", "packed")], ids=str)
def test_a_replica_takes_its_primarys_layout(start_server, start_replica, layouts):
    server = start_server(module_args=["default-layout", layouts[0]])
    replica = start_replica(server, module_args=["default-layout", layouts[1]])
    server("NGRAM.SET", "set", "a", 1)
    server("NGRAM.LOADCHUNK", "loaded", chunk({b"a": 0.5}, values="float"))
    server("NGRAM.CREATE", "created")
    assert_same_data(server, replica)
    assert [info(replica, key)["layout"].decode() for key in ["set", "loaded", "created"]] == [layouts[0]] * 3


def test_dump_and_restore(server):
    create_all(server)
    # Redis 6.2 refuses to restore a HASHES table, whose buckets it cannot check.
    for key, table in creatable().items():
        if "HASHES" in table.options and not since(7, 0):
            continue
        payload = server("DUMP", key)
        server("DEL", key)
        server("RESTORE", key, 0, payload)
        table.check(server, key)


def test_a_copy_is_a_table_of_its_own(server):
    for key, table in TABLES.items():
        if "HASHES" not in table.options:
            table.create(server, key)
            assert server("COPY", key, "copy", "REPLACE")
            if table.entries:
                server("NGRAM.DEL", key, *table.entries)
            table.check(server, "copy")


@pytest.mark.parametrize(
    ("options", "fields"),
    [
        ("TOKENS WORDS", [0, b"\0\2\0", 0, 0, b""]),
        ("VALUES FLOAT SHARD 1 4", [0, b"\1\0\0", 1, 4, b""]),
        ("IDS 10 SHARDS 300", [2, b"\0\0\x0a", 300]),
        *([("VALUES BYTES LAYOUT HASHES BITS 30 PREFIX p:", [1, b"\2\0\0", 30, 0, b"p:"])] if since(7, 0) else []),
    ],
)
def test_the_rdb_bytes_are_as_documented(server, options, fields):
    server("NGRAM.CREATE", "t", *options.split())
    assert server("DUMP", "t")[:-10] == table_value(*fields)


def test_the_documented_example(server):
    server("NGRAM.MSET", "t", "of", 7, "of the", 3)
    page = (ROOT / "docs" / "persistence-format.md").read_text()
    example = page.split("```hex\n")[1].split("```")[0]
    value = bytes.fromhex("".join(line.split("  ")[0] for line in example.splitlines()))
    server("RESTORE", "restored", 0, seal_payload(value))
    assert scan(server, "restored") == {b"of": 7, b"of the": 3}
    assert server("DUMP", "t")[:-10] == value


def test_the_digest_follows_the_contents_and_not_their_history(server):
    entries = counts(5000)
    fill(server, "in order", dict(sorted(entries.items())))
    fill(server, "thinned", counts(9000))
    server("NGRAM.DEL", "thinned", *(counts(9000).keys() - entries.keys()))
    assert info(server, "in order")["buckets"] != info(server, "thinned")["buckets"]
    digests = set(server("DEBUG", "DIGEST-VALUE", "in order", "thinned"))
    assert len(digests) == 1
    gram = next(iter(entries))
    changes = [("INCRBY", gram, 1), ("PEXPIREAT", gram, FAR_FUTURE), ("PEXPIREAT", gram, FAR_FUTURE + 1), ("DEL", gram)]
    for name, *args in changes:
        server(f"NGRAM.{name}", "thinned", *args)
        digests.update(server("DEBUG", "DIGEST-VALUE", "thinned"))
    assert len(digests) == 1 + len(changes)


@pytest.mark.parametrize(("saved", "name"), [("tables.rdb", "dump.rdb"), ("tables.aof", "appendonly.aof")])
def test_saved_files_open(start_server, saved, name):
    server = start_server(started=False, appendonly="yes" if name.endswith("aof") else "no")
    shutil.copy(FIXTURES / saved, server.directory / name)
    check_all(server.start(), TABLES)


def test_saved_chunks_load(server):
    paths = list(FIXTURES.glob("*.chunk"))
    assert len(paths) > 10
    for path in paths:
        server("NGRAM.LOADCHUNK", path.stem, path.read_bytes())
        TABLES[path.stem].check_entries(server, path.stem)
