"""Saved notes: those of format version 4 still open, and no others harm the server."""

import contextlib
import random
import shutil

import pytest
import redis

from harness import ROOT
from jobs.helpers import job, wait_for_job
from jobs.saved_jobs import assert_holds_the_saved_jobs
from model.reference import model_chunk
from module.formats import chunk, seal_payload, table_value
from module.helpers import refused, scan

FIXTURES = ROOT / "tests" / "fixtures" / "v4"
EMPTY = [0, b"\0\0\0", 0, 0, b""]
FORMULA = [b"0.5", b"1", b"2", b"", b"0"]
RUNS = [b"RUNS", b"j", b"", b"int", b"1", b"0", b"2", b"0", b"0", *FORMULA]


def with_notes(table, *notes):
    return table_value(4, *table, *(field for note in notes for field in [len(note), *note]), 0)


@pytest.mark.parametrize(("saved", "name"), [("jobs.rdb", "dump.rdb"), ("jobs.aof", "appendonly.aof")])
def test_saved_files_open(start_server, saved, name):
    server = start_server(started=False, appendonly="yes" if name.endswith("aof") else "no")
    shutil.copy(FIXTURES / saved, server.directory / name)
    assert_holds_the_saved_jobs(server.start())


def test_the_bytes_are_as_documented(server):
    server("RESTORE", "t", 0, seal_payload(with_notes(EMPTY, RUNS, [b"ADDS", chunk({b"a": 1, b"b": 3})])))
    wait_for_job(server)
    assert scan(server, "t") == {b"b": 3}
    server("NGRAM.DEL", "t", "b")
    server("NGRAM.CREATE", "s", "STAGED", 60)
    server("NGRAM.REPLACE", "t", "s")
    assert server("DUMP", "t")[:-10] == with_notes(EMPTY, [b"KNOWS", b"j", b"1", b"0"])


@pytest.mark.parametrize(
    "notes",
    [
        [[b"LATER"]],
        [[b"STAGED", b"more"]],
        [[b"ADDS", chunk({b"a": 1})]],
        [[b"ORIGIN", b"t", b""]],
        [[b"COPYING", b"1", b"0"]],
        [[b"KNOWS", b"", b"0", b"0"]],
        [[*RUNS[:-5], b"inf", *FORMULA[1:]]],
        [RUNS, [b"ADDS", chunk({b"a": 1.0}, values="float")]],
        [[b"STAGED"] * 40],
    ],
    ids=lambda notes: notes[-1][0].decode(),
)
def test_a_note_that_makes_no_sense_refuses_the_payload(server, notes):
    with refused("Bad data format"):
        server("RESTORE", "t", 0, seal_payload(with_notes(EMPTY, *notes)))


def test_no_notes_harm_the_server(server):
    rng, most = random.Random(4), str(2**64 - 1).encode()
    words = [b"", b"0", b"1", b"-1", b"1e308", b"nan", most, b"float", b"bytes", b"\xff" * 2000, b"a"]
    huge = model_chunk("words", 2, {b"a": (2**56 - 1,) * 6, b"a b": (2**56 - 1,) * 6})
    kinds = [
        (EMPTY, [RUNS, [b"ADDS", chunk({b"a": 2**62, b"b": 3})], [b"ASIDE", chunk({b"b": 1})]]),
        ([0, b"\0\2\0\2", 0, 0, b""], [[*RUNS[:-5], b"1", b"1", b"", b"", b"0"], [b"ADDS", huge], [b"ASIDE", huge]]),
        ([0, b"\0\2\0\2", 0, 0, b""], [[b"COPYING", b"5", b"1"], [b"KNOWS", b"k", b"1", b"2"]]),
        ([2, b"\0\2\0", 3], [[b"ORIGIN", b"t", b"g"], [b"RECORDED", b"j", b"1", b":s", *FORMULA]]),
    ]
    restored = 0
    for _ in range(400):
        table, notes = rng.choice(kinds)
        notes = [[rng.choice(words) if rng.random() < 0.08 else word for word in note] for note in notes]
        with contextlib.suppress(redis.ResponseError):
            server("RESTORE", "t", 0, seal_payload(with_notes(table, *notes)), "REPLACE")
            restored += 1
            server("RESTORE", "again", 0, server("DUMP", "t"), "REPLACE")
            server("NGRAM.INFO", "t")
            server("MEMORY", "USAGE", "t")
            server("NGRAM.SCANDUMP", "t", 0)
            job(server, "t", "ADVANCE")
            server("NGRAM.INCRBY", "again", "a", 1)
    assert 100 < restored < 400
