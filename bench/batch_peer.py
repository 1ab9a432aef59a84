"""Reads and writes many grams from Python: in one big hash, and with the client's `Table`.

usage: batch_peer.py PACKAGES HASH_URL TABLE_URL KEY ENTRIES

Fails on a wrong count, and leaves the counts as they were. Prints each way's median nanoseconds a gram, as JSON.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

ROUNDS = 7
GRAMS_A_COMMAND = 1000

Counts = dict[str, int]


def main(packages: str, hash_url: str, table_url: str, key: str, path: str) -> None:
    # redis-py looks for hiredis as it is imported. The other peers and the tests run without it.
    sys.path[:0] = [packages, str(Path(__file__).parents[1] / "python" / "src")]
    import redis

    from ngram_redis import Table

    if not redis.utils.HIREDIS_AVAILABLE:
        sys.exit(f"there is no hiredis in {packages}")
    client: Any = redis.Redis.from_url(hash_url)
    table: Table[int] = Table(redis.Redis.from_url(table_url), key)

    def hmget(counts: Counts) -> list[Any]:
        grams, found = iter(counts), []
        while batch := list(islice(grams, GRAMS_A_COMMAND)):
            found += [count and int(count) for count in client.hmget(key, batch)]
        return found

    def hset(counts: Counts) -> None:
        items = iter(counts.items())
        while batch := dict(islice(items, GRAMS_A_COMMAND)):
            client.hset(key, mapping=batch)

    # Each way, and how its store is read and written. Every write doubles the counts.
    Way = Callable[[Counts], Any]
    ways: dict[str, tuple[Way, Way, Way]] = {
        "HMGET": (hmget, hmget, hset),
        "get_many": (table.get_many, table.get_many, table.set_many),
        "HSET": (hset, hmget, hset),
        "set_many": (table.set_many, table.get_many, table.set_many),
        "update": (table.update, table.get_many, table.set_many),
    }
    lines = [line.rpartition("\t") for line in Path(path).read_text("utf-8").split("\n")[:-1]]
    # No way is timed on grams that an earlier one has drawn into the processor's caches.
    turns = ROUNDS * len(ways)
    shares = ({gram: int(count) for gram, _, count in lines[turn::turns]} for turn in range(turns))
    costs: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, (way, read, write) in ways.items():
            counts = next(shares)
            expected = counts if way == read else {gram: 2 * count for gram, count in counts.items()}
            started = time.perf_counter()
            way(counts if name == "update" else expected)
            costs[name].append((time.perf_counter() - started) * 1e9 / len(counts))
            if read(counts) != list(expected.values()):
                sys.exit(f"the counts are wrong after {name}")
            write(counts)
    print(json.dumps({name: statistics.median(values) for name, values in costs.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
