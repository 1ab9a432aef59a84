"""NGRAM.SCANDUMP and NGRAM.LOADCHUNK."""

import pytest

from module.formats import chunk, chunk_length
from module.helpers import (
    FAR_FUTURE,
    MAX_INT,
    both_layouts,
    counts,
    fill,
    info,
    layouts_with_ttls,
    pages,
    refused,
    scan,
)


def copy_table(server, source, target):
    chunks = list(pages(server, "NGRAM.SCANDUMP", source))
    assert all(len(data) <= 512 * 1024 and chunk_length(data) <= 8192 for data in chunks)
    new = sum(server("NGRAM.LOADCHUNK", target, data) for data in chunks)
    assert new == sum(map(chunk_length, chunks)), "an entry came twice"
    return len(chunks)


@both_layouts
@pytest.mark.parametrize("target_layout", ["packed", "hashes"])
def test_chunks_move_a_table_between_layouts(server, layout, target_layout):
    entries = counts(10_000)
    for key, its_layout in [("source", layout), ("target", target_layout)]:
        server("NGRAM.CREATE", key, "LAYOUT", its_layout, *(["BITS", 7] if its_layout == "hashes" else []))
    fill(server, "source", entries)
    assert copy_table(server, "source", "target") > 1
    assert scan(server, "target") == entries


@pytest.mark.parametrize("listpack_bytes", [64, 8192])
@pytest.mark.parametrize("layout", [["PACKED"], ["HASHES", "BITS", 1]], ids=str)
def test_the_largest_entries_still_fit_in_chunks(start_server, layout, listpack_bytes):
    server = start_server(hash_max_ziplist_value=listpack_bytes)
    entries = {b"%04d" % n * 256: b"%04d" % n * 1024 for n in range(300)}
    server("NGRAM.CREATE", "source", "VALUES", "BYTES", "LAYOUT", *layout)
    fill(server, "source", entries)
    assert copy_table(server, "source", "target") >= 3
    assert scan(server, "target") == entries


@both_layouts
def test_an_empty_table_dumps_one_chunk_with_its_settings(server, layout):
    server("NGRAM.CREATE", "source", "VALUES", "FLOAT", "TOKENS", "CHARS", "IDS", 9, "LAYOUT", layout)
    assert copy_table(server, "source", "target") == 1
    assert info(server, "target").items() >= {"values": b"float", "tokens": b"chars", "ids": 9, "bits": None}.items()


@layouts_with_ttls()
def test_chunks_carry_deadlines(server, layout):
    server("NGRAM.CREATE", "t", "LAYOUT", layout)
    data = chunk({b"a": 1, b"b": -2}, deadlines={b"b": FAR_FUTURE})
    assert server("NGRAM.LOADCHUNK", "t", data, "ADD") == 2
    assert server("NGRAM.SCANDUMP", "t", 0) == [b"0", data]


@both_layouts
def test_loading_overwrites_and_add_sums(server, layout):
    server("NGRAM.CREATE", "t", "LAYOUT", layout, "IDS", 10)
    server("NGRAM.SET", "t", "北京", 100)
    data = chunk({b"9144062440": 1, b"7293442482": 2}, ids=10)
    assert server("NGRAM.LOADCHUNK", "t", data, "XX") == 1
    assert server("NGRAM.LOADCHUNK", "t", data, "xx", "add") == 0
    assert server("NGRAM.MGET", "t", "北京", "上海") == [2, 4]


@both_layouts
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (chunk({b"a": 1, b"top": 1}), "overflow"),
        (chunk({b"a": 1.0}, values="float"), "VALUES INT"),
        (chunk({b"1": 1}, ids=4), "IDS"),
        (chunk({b"a": 1})[:-1] + b"?", "checksum"),
        (b"text", "invalid chunk"),
    ],
    ids=["overflow", "values", "ids", "checksum", "text"],
)
def test_one_fault_rejects_the_whole_chunk(server, layout, data, message):
    server("NGRAM.CREATE", "t", "LAYOUT", layout)
    server("NGRAM.SET", "t", "top", MAX_INT)
    with refused(message):
        server("NGRAM.LOADCHUNK", "t", data, "ADD")
    assert scan(server, "t") == {b"top": MAX_INT}


@both_layouts
def test_bytes_cannot_be_added(server, layout):
    server("NGRAM.CREATE", "t", "LAYOUT", layout, "VALUES", "BYTES")
    with refused("cannot be incremented"):
        server("NGRAM.LOADCHUNK", "t", chunk({b"a": b"1"}, values="bytes"), "ADD")


def test_xx_refuses_a_missing_table(server):
    with refused("no such table"):
        server("NGRAM.LOADCHUNK", "t", chunk({b"a": 1}), "XX")
    assert server("DBSIZE") == 0
