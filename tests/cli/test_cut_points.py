"""Wherever its client is cut off, a job applies wholly or not at all, once, and keeps other clients' writes."""

import itertools

import pytest

from cli.helpers import Proxy, increment, is_apply, is_step, job_in, keys, lines, refusal, sample, settings, whole
from harness import wait_until

OLD = sample(40) | {b"live": 0}
MORE = sample(60, seed=2)
JOBS = {
    "add": ("load t - --add", {gram: OLD.get(gram, 0) + MORE.get(gram, 0) for gram in OLD | MORE}),
    "scale": ("scale t 3", {gram: 3 * count for gram, count in OLD.items()}),
    "replace": ("load t - --replace", MORE),
}
CUTS = {
    "killed before": {"cut": "before", "for_good": True},
    "killed after": {"cut": True, "for_good": True},
    "reply lost": {"cut": True},
}
SHARDING = pytest.mark.parametrize("sharding", [[], ["--shards", 2]], ids=["plain", "sharded"])


def exported(target):
    rows = [line.split(b"\t") for line in target.tool("export", "t").raw.splitlines()]
    return {gram: int(count) for gram, count in rows}


def without_live(counts):
    return {gram: count for gram, count in counts.items() if gram != b"live"}


@pytest.mark.once
@SHARDING
@pytest.mark.parametrize("how", CUTS)
@pytest.mark.parametrize("name", JOBS)
def test_every_cut_point(server, name, how, sharding):
    command, new = [*JOBS[name][0].split(), "--job", "j"], without_live(JOBS[name][1])
    seen = set()
    for nth in itertools.count(1):
        server("FLUSHALL")
        server.tool("load", "t", "-", "--tokens", "words", *sharding, stdin=lines(OLD))
        with Proxy(server, lambda command: command != [b"PING"], nth=nth, **CUTS[how]) as proxy:
            outcome = proxy.tool(*command, stdin=lines(MORE), check=False)
            if len(proxy.matched) < nth:
                proxy.nth = 0
                break
        where = f"at {proxy.matched[nth - 1][:3]}: {outcome.stderr}"

        found = without_live(exported(server))
        assert found in (without_live(OLD), new), where
        is_new = found == new
        seen.add(is_new)
        if outcome.code == 0:
            assert is_new, where
        elif "repeat the command with the same --job" not in outcome.stderr:
            assert not is_new, where
        assert outcome.code == 0 or how != "reply lost", where

        increment(server, "t", b"live")
        server.tool(*command, stdin=lines(MORE))
        # What the first run staged lapses, and a third run finds nothing to do but to tidy up.
        for key in keys(server):
            if server("TTL", key) > 0:
                server("DEL", key)
        server.tool(*command, stdin=lines(MORE))
        live = 1 if is_new or name == "add" else 3 if name == "scale" else None
        assert whole(server, "t") == new | ({b"live": live} if live else {}), where
        info = settings(server, "t")
        assert (info["job"], keys(server)) == (None, sorted([b"t", *info.get("shard-keys", [])])), where
    assert seen == ({True} if how == "reply lost" else {True, False})


@SHARDING
@pytest.mark.parametrize("command", ["load t - --add", "merge t t more --replace"])
def test_an_increment_between_any_two_commands_is_kept(server, command, sharding):
    server.tool("load", "t", "-", "--tokens", "words", *sharding, stdin=lines(OLD))
    server.tool("load", "more", "-", stdin=lines(MORE))
    with Proxy(server, lambda _: increment(server, "t", b"live")) as proxy:
        proxy.tool(*command.split(), stdin=lines(MORE))
    assert whole(server, "t") == JOBS["add"][1] | {b"live": len(proxy.matched)}


def cut_off(server, moment):
    """Leaves an --add to a sharded table as it is just after `moment`. Returns the job's id."""
    server.tool("load", "t", "-", "--tokens", "words", "--shards", 3, stdin=lines(OLD))
    with Proxy(server, moment, cut=True, for_good=True) as proxy:
        return job_in(refusal(proxy, "load", "t", "-", "--add", stdin=lines(MORE)))


@pytest.mark.parametrize("moment", [is_step("BEGIN"), is_step("COMMIT"), is_apply])
def test_the_next_job_finishes_the_one_before(server, moment):
    cut_off(server, moment)
    server.tool("scale", "t", 2)
    assert whole(server, "t") == {gram: 2 * count for gram, count in JOBS["add"][1].items()}
    assert len(keys(server)) == 4


def test_a_job_whose_entries_lapsed_unchecked_is_cancelled_and_can_be_repeated(server):
    job = cut_off(server, is_step("BEGIN"))
    assert f"{job}, being checked" in server.tool("info", "t").stdout
    server("DEL", server("KEYS", "*:loading:*")[0])
    server.tool("load", "t", "-", "--add", "--job", job, stdin=lines(MORE))
    assert (whole(server, "t"), len(keys(server))) == (JOBS["add"][1], 4)


def test_a_reader_that_may_not_finish_a_job_does_not_read_half_of_it(start_server):
    server = start_server()
    server("ACL", "SETUSER", "reader", "on", "nopass", "~*", "+@all", "-ngram.apply", "-ngram.job")
    cut_off(server, is_apply)
    for command in "export t", "get t live":
        assert "`ngram info TABLE` does" in refusal(server, *command.split(), "--user", "reader", "--timeout", 1)
    server.tool("info", "t")
    assert server.tool("export", "t", "--user", "reader").raw == lines(dict(sorted(JOBS["add"][1].items())))


@pytest.mark.parametrize("moment", [is_step("COMMIT"), is_apply])
def test_a_job_outlives_a_rewrite_and_a_crash(start_server, moment):
    server = start_server(appendonly="yes", appendfsync="always", aof_use_rdb_preamble="no")
    job = cut_off(server, moment)
    server.rewrite_aof()
    server.restart(kill=True)
    server.tool("load", "t", "-", "--add", "--job", job, stdin=lines(MORE))
    assert (whole(server, "t"), len(keys(server))) == (JOBS["add"][1], 4)


@pytest.mark.parametrize("moment", [is_step("COMMIT"), is_apply])
def test_a_job_outlives_a_failover(start_server, start_replica, moment):
    primary = start_server()
    replica = start_replica(primary)
    job = cut_off(primary, moment)
    replica.catch_up(primary)
    replica("REPLICAOF", "NO", "ONE")
    primary.follow(replica)
    replica.tool("load", "t", "-", "--add", "--job", job, stdin=lines(MORE))
    assert whole(replica, "t") == JOBS["add"][1]
    wait_until(lambda: primary.digest() == replica.digest(), "the two to agree")
