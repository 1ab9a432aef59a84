"""Saves the files that every later version must open. Run it once when a stored format changes:

    cd tests && NGRAM_SERVER=path/to/redis-6.2 python -m module.save_fixtures fixtures/v3

It needs Redis 6.2, whose files every supported server reads. Never change the files of an earlier version.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from harness import Server, flavour
from module.helpers import FAR_FUTURE, flat
from module.saved_tables import TABLES, create_all


def as_resp(*words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


def save(server, target):
    # Redis 6.2 takes a table with borrowed buckets only from a file.
    borrowed = TABLES["borrowed"]
    seed = as_resp("NGRAM.CREATE", "borrowed", *borrowed.options.split())
    seed += as_resp("NGRAM.MSET", "borrowed", *flat(borrowed.entries))
    (server.directory / "appendonly.aof").write_bytes(seed)
    create_all(server.start())
    server.rewrite_aof()
    # Changes that cancel out, so that the AOF also has the forms in which writes are replicated.
    for key in ["packed-int", "packed-ids", "hashes-ids"]:
        server("NGRAM.INCRBY", key, "passing", 1)
        server("NGRAM.MINCRBY", key, "passing", 1)
        if key.startswith("packed"):
            server("NGRAM.SET", key, "passing", 1, "EX", 1000)
            server("NGRAM.PEXPIREAT", key, "of", FAR_FUTURE)
            server("NGRAM.EXPIRE", key, "passing", 0)
        server("NGRAM.DEL", key, "passing")
    server("SAVE")
    for key in TABLES.keys() - {"sharded", "borrowed"}:
        cursor, chunk = server("NGRAM.SCANDUMP", key, 0)
        assert cursor == b"0"
        (target / f"{key}.chunk").write_bytes(chunk)
    stop_and_keep_files(server, target / "tables")


def stop_and_keep_files(server, stem):
    server.stop()
    shutil.copy(server.directory / "dump.rdb", stem.with_suffix(".rdb"))
    shutil.copy(server.directory / "appendonly.aof", stem.with_suffix(".aof"))


def main(save):
    """Has `save` fill the folder that the command line names, with a server that it must start."""
    assert flavour().version < (7, 0), "set NGRAM_SERVER to Redis 6.2"
    target = Path(sys.argv[1])
    target.mkdir()
    with tempfile.TemporaryDirectory() as directory:
        server = Server(directory, appendonly="yes", aof_use_rdb_preamble="no")
        try:
            save(server, target)
        finally:
            server.close()


if __name__ == "__main__":
    main(save)
