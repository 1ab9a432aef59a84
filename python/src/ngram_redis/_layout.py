"""What the server says about a table, and which of its keys holds a gram."""

import hashlib
import zlib
from collections import Counter
from dataclasses import dataclass
from typing import Any

from redis.exceptions import RedisError

from ._types import Plan, pairs, to_str

SUMMED = ("entries", "bytes", "buckets", "expiring", "total", "collisions")


class MissingShardError(RedisError):
    """A shard of the table does not exist, so its grams would all read as absent."""


def route(gram: bytes, shards: int, tokens: str | None, ids: int | None) -> int:
    """The index of a gram's shard. The module has the same function; tests/routing-vectors.tsv checks both."""
    if ids:
        gram = b"%d" % (int.from_bytes(hashlib.sha1(gram, usedforsecurity=False).digest(), "big") % 10**ids)
    elif tokens == "words":
        gram = gram.partition(b" ")[0]
    elif tokens == "chars" and gram:
        lead = gram[0]
        gram = gram[: 1 if lead < 0xC0 else 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4 if lead < 0xF8 else 1]
    return zlib.crc32(gram) % shards


@dataclass(frozen=True)
class Layout:
    """A table's fixed settings. `keys` hold its entries: the shards, or else the table's own key."""

    kind: str
    values: str
    tokens: str | None
    ids: int | None
    keys: tuple[bytes, ...]

    @classmethod
    def of(cls, name: bytes, info: dict[str, Any]) -> "Layout":
        return cls(info["layout"], info["values"], info["tokens"], info["ids"], tuple(info.get("shard-keys", [name])))

    @property
    def is_sharded(self) -> bool:
        return self.kind == "sharded"

    def key_of(self, gram: bytes) -> bytes:
        return self.keys[route(gram, len(self.keys), self.tokens, self.ids) if self.is_sharded else 0]

    def value_of(self, reply: Any) -> Any:
        # RESP2 has no doubles.
        return float(reply) if self.values == "float" and reply is not None else reply

    def on_each_key(self, command: str, *arguments: object) -> Plan[list[Any]]:
        return (yield [(command, key, *arguments) for key in self.keys])

    def check_shards(self) -> Plan[None]:
        if self.is_sharded:
            for key, exists in zip(self.keys, (yield from self.on_each_key("EXISTS")), strict=True):
                if not exists:
                    raise MissingShardError(f"shard {to_str(key)!r} is missing; restore it, or load the table again")

    def tallies(self) -> Plan[dict[str, Any]]:
        """The parts of NGRAM.INFO that add up, over all the keys."""
        infos = [parse_info(reply) for reply in (yield from self.on_each_key("NGRAM.INFO"))]
        sums = {name: sum(info[name] for info in infos) for name in SUMMED if infos[0].get(name) is not None}
        if infos[0].get("orders") is not None:
            entries: Counter[int] = Counter()
            totals: Counter[int] = Counter()
            for order, count, total in (tally for info in infos for tally in info["orders"]):
                entries[order] += count
                totals[order] += total
            sums["orders"] = [(order, entries[order], totals[order]) for order in sorted(entries)]
        return sums


def parse_info(reply: Any) -> dict[str, Any]:
    info = {to_str(name): value for name, value in (reply.items() if isinstance(reply, dict) else pairs(reply))}
    for name, value in info.items():
        if value is None:
            continue
        if name in ("layout", "values", "tokens"):
            info[name] = to_str(value)
        elif name == "total":
            info[name] = int(value)
        elif name == "orders":
            info[name] = [(order, entries, int(total)) for order, entries, total in value]
    return info
