"""Entry commands, in both layouts."""

import itertools

import pytest

from module.helpers import MAX_INT, as_dict, both_layouts, counts, fill, info, pages, recipe_id, refused, scan, since

ODD_GRAMS = [b"", b"\0", b"a\0b", b"\xff\xfe", b"\r\n", "北京".encode(), b"0", b"007", b"x" * 1024]


@pytest.fixture
def table(server, layout):
    def create(*options):
        server("NGRAM.CREATE", "t", "LAYOUT", layout, *options)
        return lambda command, *args: server(f"NGRAM.{command}", "t", *args)

    return create


@both_layouts
def test_set_get_and_del(table):
    t = table()
    assert t("SET", "a", 1, "XX") is None
    assert t("SET", "a", 0, "nx") == b"OK"
    assert t("SET", "a", 2, "NX") is None
    assert t("GET", "a") == 0
    assert t("SET", "a", -3, "XX") == b"OK"
    assert t("MSET", "a", 4, "b", 5, "b", 6) == 1
    assert t("MGET", "b", "c", "a", "b") == [6, None, 4, 6]
    assert t("DEL", "a", "a", "c") == 1
    assert t("MGET", "a", "b") == [None, 6]


@both_layouts
def test_grams_are_any_bytes(server, table):
    t = table()
    entries = {gram: number for number, gram in enumerate(ODD_GRAMS)}
    fill(server, "t", entries)
    assert t("MGET", *entries) == list(entries.values())
    assert scan(server, "t") == entries
    assert t("DEL", *entries) == len(entries)
    assert server("TYPE", "t") == b"ngram-tab", "a table stays when its last entry goes"


@both_layouts
def test_increments_pass_32_bits_and_stop_at_64(table):
    t = table()
    t("MSET", "a", 4294967295, "top", MAX_INT, "bottom", -MAX_INT - 1)
    assert t("INCRBY", "a", 1) == 4294967296
    for command in [("INCRBY", "top", 1), ("INCRBY", "bottom", -1), ("MINCRBY", "a", 1, "new", 1, "top", 1)]:
        with refused("overflow"):
            t(*command)
    with refused("overflow"):
        t("MINCRBY", "new", MAX_INT, "new", 1)
    assert t("MGET", "a", "top", "bottom", "new") == [4294967296, MAX_INT, -MAX_INT - 1, None]
    assert t("MINCRBY", "top", -1, "top", 1, "new", 2, "new", 3) == 1
    assert t("MGET", "top", "new") == [MAX_INT, 5]


@both_layouts
def test_min_deducts_only_if_there_is_enough(table):
    t = table()
    t("SET", "stock", 5)
    assert t("INCRBY", "stock", -6, "MIN", 0) is None
    assert t("INCRBY", "stock", -5, "MIN", 0) == 0
    assert t("INCRBY", "absent", -1, "MIN", 0) is None
    assert t("MGET", "stock", "absent") == [0, None]


@both_layouts
def test_float_values(table):
    t = table("VALUES", "FLOAT")
    t("MSET", "a", 0.1, "big", 1.7e308, "tiny", 5e-324)
    assert float(t("INCRBY", "a", 0.2)) == 0.1 + 0.2
    assert t("INCRBY", "a", -0.5, "MIN", -0.125) is None
    for bad in ["nan", "inf", "1e999", "one", ""]:
        with refused("not a valid float"):
            t("SET", "a", bad)
    with refused("overflow"):
        t("MINCRBY", "a", 1, "big", 1.7e308)
    assert [float(value) for value in t("MGET", "a", "big", "tiny")] == [0.1 + 0.2, 1.7e308, 5e-324]


@both_layouts
def test_bytes_values(server, table):
    t = table("VALUES", "BYTES")
    entries = {b"empty": b"", b"nul": b"\0\xff", b"number": b"12", b"longest": b"v" * 4096}
    fill(server, "t", entries)
    with refused("limit is 4096"):
        t("MSET", "empty", "changed", "b", b"v" * 4097)
    for command in ["INCRBY", "MINCRBY"]:
        with refused("cannot be incremented"):
            t(command, "number", 1)
    assert scan(server, "t") == entries


@both_layouts
def test_ids_stand_in_for_grams(server, table):
    t = table("IDS", 10)
    t("MSET", "北京", 7, "上海", 9)
    assert t("INCRBY", "北京", 1) == 8
    assert scan(server, "t") == {b"9144062440": 8, b"7293442482": 9}
    with refused("keeps only their ids"):
        t("SCAN", 0, "PREFIX", "北")
    assert t("DEL", "9144062440") == 0
    assert t("DELSTORED", "9144062440") == 1
    assert t("MGET", "北京", "上海") == [None, 9]


@both_layouts
def test_grams_whose_ids_collide_share_an_entry(table):
    t = table("IDS", 1)
    twin = next(gram for n in itertools.count() if recipe_id(gram := b"%d" % n, 1) == recipe_id(b"a", 1))
    assert t("MINCRBY", "a", 1, twin, 2) == 1
    assert t("GET", "a") == 3


@both_layouts
def test_scan_by_prefix(server, table):
    table()
    fill(server, "t", {"of": 1, "of a": 2, "of the": 3, "off": 4, "a": 5, b"\xff": 6, b"\xff\xff": 7})
    assert scan(server, "t", "PREFIX", "of ") == {b"of a": 2, b"of the": 3}
    assert scan(server, "t", "PREFIX", b"\xff") == {b"\xff": 6, b"\xff\xff": 7}
    assert scan(server, "t", "PREFIX", "z") == {}


@pytest.mark.parametrize(
    "options", [["PACKED"], ["HASHES", "BITS", 1], ["HASHES", "BITS", 7], ["HASHES", "BITS", 30]], ids=str
)
def test_scan_returns_what_stays_whatever_is_written(server, options):
    server("NGRAM.CREATE", "t", "LAYOUT", *options)
    stable = counts(3000) | {b"": 1, b"0": 2}
    fill(server, "t", stable)
    seen = []
    for turn, page in enumerate(pages(server, "NGRAM.SCAN", "t", "COUNT", 100)):
        seen += [gram for gram in as_dict(page) if gram in stable]
        fill(server, "t", {b"%x noise %d" % (n, turn): 1 for n in range(40)})
        server("NGRAM.DEL", "t", *(b"%x noise %d" % (n, turn - 2) for n in range(40)))
    assert turn > 10
    assert set(seen) == set(stable)
    assert len(seen) == len(stable) or options != ["PACKED"]


def test_total_follows_every_change(server):
    totals = []
    for command in [("SET", "t", "a", 5), ("SET", "t", "a", 2), ("DEL", "t", "a")]:
        server(f"NGRAM.{command[0]}", *command[1:])
        totals.append(info(server, "t")["total"])
    assert totals == [b"5", b"2", b"0"]
    fill(server, "t", dict.fromkeys("abc", MAX_INT))
    assert int(info(server, "t")["total"]) == 3 * MAX_INT


@both_layouts
def test_resp3_has_maps_doubles_and_nulls(server, table):
    table("VALUES", "FLOAT")("SET", "a", 0.25)
    resp3 = server.client(protocol=3).execute_command
    assert resp3("NGRAM.MGET", "t", "a", "b") == [0.25, None]
    assert resp3("NGRAM.INCRBY", "t", "a", 1) == 1.25
    flat_reply = server("NGRAM.INFO", "t")
    assert resp3("NGRAM.INFO", "t") == (as_dict(flat_reply) if since(7, 0) else flat_reply)
