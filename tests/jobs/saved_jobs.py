"""What tests/fixtures/v4/ holds: tables with every kind of note, saved part of the way through their jobs."""

from jobs.helpers import job, wait_for_job
from model.helpers import chunks, create, digest
from model.reference import Reference, model_chunk
from module.formats import chunk
from module.helpers import FAR_FUTURE, as_dict, info, scan

KNOWN, ADDED = ["to be or not", "to be"], ["not to be", "be or be"]
HALF = dict(sorted(Reference("words", 2, KNOWN).numbers().items())[:4])
OTHER_HALF = dict(sorted(Reference("words", 2, KNOWN).numbers().items())[4:])


def assert_holds_the_saved_jobs(server):
    for key in ["counts", "model", "hashes"]:
        wait_for_job(server, key)
        assert job(server, key, "STATUS", "running")["state"] == "done"
    # `0.5 * old + added` with a floor of 2, of which `a` was written down and `d` set aside.
    assert server("NGRAM.SCANDUMP", "counts", 0)[1] == chunk(
        {b"a": 6, b"c": 4, b"d": 100, b"e": 2}, deadlines={b"e": FAR_FUTURE}
    )
    assert job(server, "counts", "STATUS", "earlier")["new"] == 4
    assert scan(server, "hashes") == {b"a": 3, b"b": 2}
    create(server, "expected", "words", 2, KNOWN + ADDED)
    assert digest(server, "model") == digest(server, "expected")

    assert (info(server, "half")["incomplete"], info(server, "half")["staged"]) == (1, 1)
    server("NGRAM.LOADCHUNK", "half", model_chunk("words", 2, OTHER_HALF))
    assert info(server, "half")["incomplete"] == 0
    assert chunks(server, "half") == [model_chunk("words", 2, HALF | OTHER_HALF)]

    sharded, recorded = info(server, "sharded"), job(server, "sharded", "STATUS", "recorded")
    assert sharded["settings"] == b"VALUES INT TOKENS WORDS ORDER 3 LOWERCASE".split()
    assert [key[:12] for key in sharded["shard-keys"]] == [b"origin:0:g2{", b"origin:1:g2{"]
    assert (recorded["state"], recorded["suffix"]) == ("committed", b":add")
    assert recorded["options"] == b"WEIGHT -1 MIN 1 ORDER 2 LATEST".split()
    assert info(server, "retired")["shard-keys"][0][:12] == b"origin:0:g1{"
    assert not any(b":g1{" in key for key in as_dict(server("NGRAM.SHARDKEYS", "origin"))[b"held"])
