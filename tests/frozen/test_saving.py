"""A frozen model is the same wherever it is saved or sent."""

import shutil

import pytest

from cli.helpers import refusal
from frozen.helpers import TINY, Arpa, assert_scores_as, exported, load, some_texts
from frozen.saved_frozen import MODELS, WORDS
from harness import ROOT
from model.helpers import both_tokens, chunks, digest, scores
from module.formats import seal_chunk
from module.helpers import info, refused

FIXTURES = ROOT / "tests" / "fixtures" / "v4"
CHARACTERS = [chr(0x4E00 + n) for n in range(70)]
LARGE = Arpa.made_up(1, 5, CHARACTERS, sentences=4000)
TEXTS = some_texts(1, words=CHARACTERS)


def state(server, key):
    return digest(server, key), scores(server, key, TEXTS)


@both_tokens
@pytest.mark.parametrize("seed", [0, 1])
def test_chunks_have_the_documented_bytes(server, tokens, seed):
    arpa = Arpa.made_up(seed, 3)
    arpa.grams = {gram: (round(log10 * 3, 6), round(backoff * 7, 6)) for gram, (log10, backoff) in arpa.grams.items()}
    load(server, "m", arpa.text(), "--tokens", tokens)
    assert chunks(server, "m") == [arpa.chunk(tokens)]


def test_the_digest_covers_the_backoffs(server):
    load(server, "one", TINY)
    load(server, "two", TINY.replace("-0.125", "-0.126"))
    assert digest(server, "one") != digest(server, "two")


@both_tokens
def test_every_copy_is_whole(server, tokens, tmp_path):
    load(server, "m", LARGE.text(), "--tokens", tokens)
    assert_scores_as(LARGE, server, "m", TEXTS, tokens)
    original, dumped = state(server, "m"), server("DUMP", "m")
    server("COPY", "m", "copied")
    server("RESTORE", "restored", 0, dumped)
    server.tool("export", "m", tmp_path / "m.ngram")
    server.tool("load", "from a file", tmp_path / "m.ngram")
    load(server, "from ARPA", exported(server, "m"), "--tokens", tokens)
    server.tool("merge", "merged", "m")
    server.tool("compact", "m")
    for key in ["copied", "restored", "from a file", "from ARPA", "merged", "m"]:
        assert state(server, key) == original, key


@pytest.mark.parametrize("step", [1, -1])
def test_it_is_incomplete_until_its_last_chunk(start_server, step):
    server = start_server()
    load(server, "m", LARGE.text())
    *some, last = chunks(server, "m")[::step]
    assert len(some) > 1
    for chunk in [*some, some[0]]:
        server("NGRAM.LOADCHUNK", "copy", chunk)
        with refused("only some of its chunks"):
            scores(server, "copy", TEXTS)
    assert "only some of its chunks" in refusal(server, "export", "copy", "--format", "arpa")
    server("SAVE")
    server.restart()
    assert info(server, "copy")["incomplete"] == 1
    for chunk in [last, last]:
        server("NGRAM.LOADCHUNK", "copy", chunk)
    assert state(server, "copy") == state(server, "m")


def test_a_whole_model_takes_no_other_models_chunk(server):
    load(server, "m", TINY)
    with refused("only for its own model"):
        server("NGRAM.LOADCHUNK", "m", Arpa.parse(TINY.replace("-0.125", "-0.5")).chunk("words"))
    assert scores(server, "m", ["swims otter"]) == pytest.approx([-3.125])


@pytest.mark.parametrize(
    "entry",
    [b"\0\2a\2\0\0", b"\0\2a\6\0\0\0\0\0\x80", b"\0\2a\x08\1\0\0\0\0\0\0\0", b"\0\3a\3\0\0\0\5", b"\0\x0a<unk>\3\0\0\0",
     b"\0\2a\x11" + bytes(17), b"\0\x0aa b c\3\0\0\0"],
)  # fmt: skip
def test_an_entry_that_no_frozen_model_has_is_refused(server, entry):
    header = b"NG\4\7\1\2\0\2\0\0\1\1\0"
    server("NGRAM.LOADCHUNK", "sound", seal_chunk(header + b"\0\2a\3\0\0\0"))
    with refused("invalid chunk"):
        server("NGRAM.LOADCHUNK", "m", seal_chunk(header + entry))


@pytest.mark.parametrize("way", ["rdb", "aof", "aof rewritten", "aof rewritten with a preamble"])
def test_a_restart_keeps_it(start_server, way):
    preamble = "yes" if "preamble" in way else "no"
    server = start_server(appendonly="no" if way == "rdb" else "yes", aof_use_rdb_preamble=preamble)
    load(server, "m", LARGE.text(), "--lowercase")
    if "rewritten" in way:
        server.rewrite_aof()
    if way == "rdb":
        server("SAVE")
    before = state(server, "m")
    server.restart()
    assert state(server, "m") == before


def test_a_replica_has_it(start_server, start_replica):
    primary = start_server()
    load(primary, "before", LARGE.text(), "--tokens", "chars")
    replica = start_replica(primary)
    load(primary, "after", LARGE.text())
    primary("NGRAM.LOADCHUNK", "a part", chunks(primary, "after")[0])
    replica.catch_up(primary)
    assert replica.digest() == primary.digest()
    assert [state(replica, key) for key in ["before", "after"]] == [state(primary, key) for key in ["before", "after"]]
    assert info(replica, "a part")["incomplete"] == 1


def assert_holds_the_saved_models(server):
    for key, (tokens, arpa) in MODELS.items():
        assert Arpa.parse(exported(server, key)) == arpa
        assert_scores_as(arpa, server, key, [*some_texts(1, words=WORDS), "獭 游"], tokens)


@pytest.mark.parametrize(("saved", "name"), [("frozen.rdb", "dump.rdb"), ("frozen.aof", "appendonly.aof")])
def test_saved_files_open(start_server, saved, name):
    assert b"NG\x03R" in (FIXTURES / "frozen.rdb").read_bytes(), "it must have been saved with token rows"
    server = start_server(started=False, appendonly="yes" if name.endswith("aof") else "no")
    shutil.copy(FIXTURES / saved, server.directory / name)
    assert_holds_the_saved_models(server.start())


def test_saved_chunks_and_exports_load(server):
    server("NGRAM.LOADCHUNK", "frozen-chars", (FIXTURES / "frozen-chars.chunk").read_bytes())
    server.tool("load", "frozen-words", FIXTURES / "frozen-words.ngram.gz")
    assert_holds_the_saved_models(server)
