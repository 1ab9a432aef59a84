"""Background work finds tables in any database, and touches none that is not in use.

Valkey 9 makes a database when it is first selected. That costs memory, by which these tests see it, and with a second
database `FLUSHALL ASYNC` during active defragmentation can crash 9.1.
"""

import pytest

from harness import wait_until
from module.helpers import run_together, stats

DATABASES = 20_000


def used_memory(server):
    return server.redis.info("memory")["used_memory"]


@pytest.mark.parametrize("move", [("RENAME", "t", "u"), ("MOVE", "t", DATABASES - 1), ("SWAPDB", 0, DATABASES - 1)])
def test_following_a_table_makes_no_database(start_server, move):
    server = start_server(databases=DATABASES)
    before = used_memory(server)
    run_together(server, ("NGRAM.SET", "t", "kept", 1), ("NGRAM.SET", "t", "brief", 1, "PX", 50), move)
    wait_until(lambda: stats(server)["ngram_expired_entries"] == 1)
    assert used_memory(server) - before < 100 * DATABASES


def test_listing_buckets_after_a_restart_makes_no_database(start_server):
    server = start_server(databases=DATABASES)
    before, run = used_memory(server), server.client(db=DATABASES - 1).execute_command
    run("NGRAM.CREATE", "t", "LAYOUT", "HASHES")
    run("NGRAM.SET", "t", "gram", 1)
    run("SAVE")
    server.restart()
    assert used_memory(server) - before < 100 * DATABASES
    assert (run("NGRAM.DROP", "t"), run("DBSIZE")) == (1, 0)
