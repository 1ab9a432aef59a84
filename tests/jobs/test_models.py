"""Models are merged whole, and one with only some of its chunks serves nobody."""

import pytest

from jobs.helpers import ADVANCE, apply, during_job, job, restart, wait_for_job
from model.helpers import chunks, create, digest, made_up_texts, scores
from module.helpers import as_dict, assert_same_data, info, refused

TEXTS = made_up_texts("words", 3000)
HELD_OUT = made_up_texts("words", 10, seed=1)
COUNT = ("NGRAM.COUNT", "t", 5, *HELD_OUT)


def state(server, key):
    return digest(server, key), scores(server, key, HELD_OUT)


def create_both(server):
    create(server, "t", "words", 5, TEXTS[:500])
    create(server, "s", "words", 5, TEXTS[500:])


@pytest.mark.parametrize("way", ["nothing", "rdb", "aof", "aof rewritten", "failover"])
def test_a_model_that_is_learning_is_merged_all_at_once(start_server, start_replica, way):
    server = start_server(appendonly="yes" if "aof" in way else "no", aof_use_rdb_preamble="no")
    replica = start_replica(server)
    create_both(server)
    create(server, "all", "words", 5, TEXTS + HELD_OUT)
    create(server, "old", "words", 5, TEXTS[:500] + HELD_OUT)
    server.wait_for_aof_rewrite()
    save = {"rdb": ("SAVE",), "aof rewritten": ("BGREWRITEAOF",)}.get(way, ("PING",))
    pause = ("CLIENT", "PAUSE", 60_000, "WRITE")
    during_job(server, ADVANCE, COUNT, ADVANCE, save, pause, options=("ADD", "s", "JOB", "j"))
    assert state(server, "t") == state(server, "old")
    assert_same_data(server, replica)
    server.wait_for_aof_rewrite()
    if way == "nothing":
        server("CLIENT", "UNPAUSE")
    elif way == "failover":
        replica("REPLICAOF", "NO", "ONE")
        server, replica = replica, server.restart(kill=True)
        replica.follow(server)
    else:
        server.restart(kill=True)
    wait_for_job(server)
    assert state(server, "t") == state(server, "all")
    assert_same_data(server, replica)
    assert job(server, "t", "STATUS", "j")["state"] == "done"


def test_a_model_that_was_read_without_its_job_is_not_replaced_as_unchanged(server):
    create_both(server)
    server("NGRAM.CREATE", "copy", "STAGED", 60)
    ((fields,),) = during_job(server, ("NGRAM.SNAPSHOT", "t"), options=("ADD", "s"))
    replace = ("NGRAM.REPLACE", "t", "copy", "UNCHANGED", as_dict(fields)[b"stamp"])
    with refused("CHANGED"):
        server(*replace)
    wait_for_job(server)
    with refused("CHANGED"):
        server(*replace)


def test_a_model_takes_only_a_whole_model_of_its_own_kind(server):
    create_both(server)
    create(server, "lower", "words", 4, TEXTS[:5])
    server("NGRAM.CREATE", "plain", "TOKENS", "WORDS")
    server("NGRAM.LOADCHUNK", "half", chunks(server, "s")[0])
    before = server.digest()
    for options, reason in [
        ("ADD s WEIGHT 2", "is a model"),
        ("MIN 2", "is a model"),
        ("ADD lower", "settings"),
        ("ADD plain", "settings"),
        ("ADD half", "INCOMPLETE"),
    ]:
        with refused(reason):
            server("NGRAM.APPLY", "t", *options.split())
    assert server.digest() == before
    (error,) = during_job(server, ("NGRAM.LOADCHUNK", "t", chunks(server, "s")[0], "ADD"), options=("ADD", "s"))
    assert "JOBRUNNING" in str(error)


def test_a_chunk_does_not_overwrite_a_whole_model_and_the_advice_merges_it(server):
    create_both(server)
    create(server, "all", "words", 5, TEXTS)
    before, pieces = state(server, "t"), chunks(server, "s")
    with refused("load all of that into a new key, and then use NGRAM.APPLY key ADD"):
        server("NGRAM.LOADCHUNK", "t", pieces[0])
    assert state(server, "t") == before
    for piece in pieces:
        server("NGRAM.LOADCHUNK", "new", piece)
    apply(server, "t", "ADD", "new", "WAIT")
    assert state(server, "t") == state(server, "all")


@pytest.mark.parametrize("add", [[], ["ADD"]])
@pytest.mark.parametrize("way", ["rdb", "aof", "aof rewritten"])
def test_half_a_copy_serves_nobody_until_the_rest_has_come(start_server, start_replica, way, add):
    server = start_server(appendonly="no" if way == "rdb" else "yes", aof_use_rdb_preamble="no")
    replica = start_replica(server)
    create(server, "whole", "words", 5, TEXTS)
    first, *rest = chunks(server, "whole")
    for piece in rest:
        server("NGRAM.LOADCHUNK", "t", piece, *add)
    replica.catch_up(server)
    restart(server, way)
    assert info(server, "t")["incomplete"] == info(replica, "t")["incomplete"] == 1
    for command in [
        ("NGRAM.SCORE", "t", "TEXTS", "a"),
        COUNT,
        ("NGRAM.SNAPSHOT", "t"),
        ("NGRAM.REPLACE", "whole", "t"),
    ]:
        with refused("INCOMPLETE"):
            server(*command)
    with refused("only for its own model"):
        server("NGRAM.LOADCHUNK", "t", first, *([] if add else ["ADD"]))
    server("NGRAM.LOADCHUNK", "t", first, *add)
    assert_same_data(server, replica)
    assert state(server, "t") == state(replica, "t") == state(server, "whole")
