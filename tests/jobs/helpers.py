"""What the tests of jobs share: tables that take many slices, and a job's rule written a second time."""

from functools import cache

import redis

from harness import wait_until
from module.formats import chunk
from module.helpers import as_dict, info, run_together

# A slice of a millisecond takes a few steps of 2,048 entries at most, on any machine.
LARGE = 120_000


def gram(number):
    return b"w%03d x%03d" % divmod(number, 500)


@cache
def old_entries():
    return {gram(number): number % 9 + 1 for number in range(0, LARGE * 2, 2)}


@cache
def staged_entries():
    """Half of them are new."""
    return {gram(number): number % 5 + 1 for number in range(0, LARGE * 2, 3)}


def chunks_of(entries, **schema):
    grams = sorted(entries)
    pieces = (grams[start : start + 8192] for start in range(0, len(grams), 8192))
    return [chunk({gram: entries[gram] for gram in piece}, **schema) for piece in pieces]


@cache
def _chunks(entries):
    return chunks_of(entries())


def load(run, key, entries):
    """Loads what a cached function of this module gives."""
    for piece in _chunks(entries):
        run("NGRAM.LOADCHUNK", key, piece)


def load_both(run, key="t", staged="s"):
    load(run, key, old_entries)
    load(run, staged, staged_entries)


def applied(old, staged, scale=1, weight=1, floor=None):
    sums = {gram: int(scale * old.get(gram, 0) + weight * staged.get(gram, 0)) for gram in old | staged}
    return {gram: count for gram, count in sums.items() if floor is None or count >= floor}


# A job that changes, adds and removes entries, and which doing twice or by half would show.
JOB = ("SCALE", 0.5, "MIN", 2, "JOB", "nightly")


@cache
def results():
    return applied(old_entries(), staged_entries(), scale=0.5, floor=2)


def status(reply):
    if reply is None:
        return None
    fields = {name.decode(): value for name, value in as_dict(reply).items()}
    return fields | {"state": fields["state"].decode()}


def apply(run, key, *options):
    return status(run("NGRAM.APPLY", key, *options))


def job(run, key, *step):
    return status(run("NGRAM.JOB", key, *step))


ADVANCE = ("NGRAM.JOB", "t", "ADVANCE")


def run_with_slices(server, *commands):
    """`run_together`, with each ADVANCE in a transaction, since in a pipeline it would do nothing."""
    wrapped = [[("MULTI",), command, ("EXEC",)] if "ADVANCE" in command else [command] for command in commands]
    replies = iter(run_together(server, *(command for group in wrapped for command in group)))
    return [[next(replies) for _ in group][-1][0] if len(group) > 1 else next(replies) for group in wrapped]


def during_job(server, *commands, options=("ADD", "s", *JOB)):
    """The replies to `commands`, run while a job on `t` is part of the way through."""
    taken_on, *replies = run_with_slices(server, ("NGRAM.APPLY", "t", *options), *commands)
    assert status(taken_on)["state"] == "running"
    return replies


def wait_for_job(run, key="t"):
    wait_until(lambda: info(run, key)["job"] is None, f"the job on {key} to end")


def restart(server, way):
    """Restarts from an "rdb" file, the "aof" or an "aof rewritten"."""
    if way == "rdb":
        # A replica's first sync may still be saving.
        wait_until(lambda: server("SAVE"), "a save", ignoring=redis.ResponseError)
    elif way == "aof rewritten":
        server.rewrite_aof()
    server.restart()


def digest(run, key):
    return run("DEBUG", "DIGEST-VALUE", key)[0]


def digest_of_results(server, *writes):
    """What the digest of a table must be that has had `JOB` and then some writes."""
    server("DEL", "expected")
    load(server, "expected", results)
    for command, *args in writes:
        server(command, "expected", *args)
    expected = digest(server, "expected")
    server("DEL", "expected")
    return expected
