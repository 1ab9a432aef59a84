"""One table of each kind: what the persistence tests build, and what the files in tests/fixtures hold."""

from dataclasses import dataclass, field

from module.helpers import FAR_FUTURE, MAX_INT, fill, info, recipe_id, scan, since

INTEGERS = {b"": 1, b"\0\xff": -MAX_INT - 1, b"of": MAX_INT, b"of the": 2772205934, "北京".encode(): 0}
INTEGERS |= {b"word %d" % n: n for n in range(200)}
FLOATS = {b"pi": 3.141592653589793, b"tiny": 5e-324, b"negative": -1e300}
BYTES = {b"empty": b"", b"binary": b"\0\r\n\xff", b"g" * 1024: b"v" * 4096}


@dataclass
class Table:
    options: str
    entries: dict
    settings: dict = field(default_factory=dict)
    expiring: tuple = ()

    def create(self, server, key):
        server("NGRAM.CREATE", key, *self.options.split())
        if self.entries:
            fill(server, key, self.entries)
        for gram in self.expiring:
            server("NGRAM.PEXPIREAT", key, gram, FAR_FUTURE)

    def check(self, server, key):
        described = info(server, key)
        assert described.items() >= self.settings.items()
        # Redis 6.2 keeps a table with borrowed buckets, but serves nothing through it.
        if described["layout"] != b"sharded" and (since(7, 0) or described.get("owns-buckets") != 0):
            self.check_entries(server, key)

    def check_entries(self, server, key):
        digits, is_float = self.settings.get("ids"), self.settings.get("values") == b"float"
        expected = {b"%d" % recipe_id(gram, digits) if digits else gram: value for gram, value in self.entries.items()}
        assert {gram: float(value) if is_float else value for gram, value in scan(server, key).items()} == expected
        assert {gram for gram in self.entries if server("NGRAM.TTL", key, gram) > 10**10} == set(self.expiring)


TABLES = {
    "packed-int": Table("", INTEGERS, {"layout": b"packed", "values": b"int", "expiring": 1}, (b"of",)),
    "packed-float": Table("VALUES FLOAT", FLOATS, {"values": b"float"}, (b"pi",)),
    "packed-bytes": Table("VALUES BYTES", BYTES, {"values": b"bytes"}, (b"binary",)),
    "packed-ids": Table("IDS 10", INTEGERS, {"ids": 10}, (b"of",)),
    "packed-chars": Table("TOKENS CHARS", {"北京".encode(): 7}, {"tokens": b"chars", "orders": [[2, 1, b"7"]]}),
    "packed-empty": Table("TOKENS WORDS", {}, {"tokens": b"words", "entries": 0}),
    "shard": Table("TOKENS WORDS SHARD 2 3", {b"of": 5, b"of the": 3}, {"shard": 2, "shards": 3}),
    "sharded": Table("TOKENS WORDS SHARDS 3", {}, {"layout": b"sharded", "tokens": b"words", "shards": 3}),
    "hashes-int": Table("LAYOUT HASHES BITS 4", INTEGERS, {"layout": b"hashes", "bits": 4, "owns-buckets": 1}),
    "hashes-float": Table("LAYOUT HASHES VALUES FLOAT", FLOATS, {"values": b"float", "bits": 17}),
    "hashes-bytes": Table("LAYOUT HASHES VALUES BYTES", BYTES, {"values": b"bytes"}),
    "hashes-ids": Table("LAYOUT HASHES BITS 4 IDS 10", INTEGERS, {"ids": 10}),
    "borrowed": Table("LAYOUT HASHES BITS 30 PREFIX old:", {b"of": 5}, {"prefix": b"old:", "owns-buckets": 0}),
}


def creatable():
    return {key: table for key, table in TABLES.items() if since(7, 0) or "PREFIX" not in table.options}


def create_all(server):
    for key, table in creatable().items():
        table.create(server, key)


def check_all(server, tables=None):
    for key, table in (tables or creatable()).items():
        table.check(server, key)
