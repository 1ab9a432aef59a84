"""What the server says about a table, and which of its keys holds a gram."""

import hashlib
import zlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from redis.exceptions import ResponseError

from ._tokens import first_token
from ._types import Command, Plan, pairs, to_str

SUMMED = ("entries", "bytes", "buckets", "expiring", "total", "collisions")
# The commands that would create a missing key. They take a SHARD clause, which makes that an error.
CREATING = frozenset({"NGRAM.SET", "NGRAM.MSET", "NGRAM.INCRBY", "NGRAM.MINCRBY"})


def route(gram: bytes, shards: int, tokens: str | None, ids: int | None) -> int:
    """The index of a gram's shard. The module has the same function; tests/routing-vectors.tsv checks both."""
    if ids:
        gram = b"%d" % (int.from_bytes(hashlib.sha1(gram, usedforsecurity=False).digest(), "big") % 10**ids)
    elif tokens:
        gram = first_token(tokens, gram)
    return zlib.crc32(gram) % shards


@dataclass(frozen=True)
class Layout:
    """A table's fixed settings. `keys` hold its entries: the shards, or else the table's own key.

    `model` is the order of a table that is a language model. `preparation` names the steps that the table applies to a
    text, such as "lowercase", and `order` is the only order at which it counts, if it has one.
    """

    kind: str
    values: str
    tokens: str | None
    ids: int | None
    keys: tuple[bytes, ...]
    model: int | None = None
    preparation: tuple[str, ...] = ()
    order: int | None = None
    name: bytes = b""

    @classmethod
    def of(cls, name: bytes, info: dict[str, Any]) -> "Layout":
        keys = tuple(info.get("shard-keys", [name]))
        language = info.get("model"), tuple(info.get("preparation", ())), info.get("order")
        return cls(info["layout"], info["values"], info["tokens"], info["ids"], keys, *language, name)

    @property
    def is_sharded(self) -> bool:
        return self.kind == "sharded"

    @property
    def counts_tokens(self) -> bool:
        return self.kind != "hashes" and self.values == "int" and self.tokens is not None

    def check_counts_tokens(self) -> None:
        if not self.counts_tokens:
            raise ResponseError("this needs a packed INT table with tokens; create one with tokens='chars' or 'words'")

    def key_of(self, gram: bytes) -> bytes:
        return self.keys[route(gram, len(self.keys), self.tokens, self.ids) if self.is_sharded else 0]

    def key_of_stored(self, stored: bytes) -> bytes:
        """`key_of` for a gram as a scan gives it, which in a table with IDS is an id already."""
        return self.keys[route(stored, len(self.keys), None, None)] if self.ids else self.key_of(stored)

    def value_of(self, reply: Any) -> Any:
        # RESP2 has no doubles.
        return float(reply) if self.values == "float" and reply is not None else reply

    def send(self, commands: list[Command]) -> Plan[list[Any]]:
        """One round of commands on the table's keys. It fails if one of them met a missing shard.

        A missing key reads as an empty table, so each shard is checked right behind the commands that were sent to it.
        """
        if not self.is_sharded:
            return (yield commands)
        clauses = self._shard_clauses
        guarded = [(*command, *clauses[command[1]]) if command[0] in CREATING else command for command in commands]
        unguarded = dict.fromkeys(key for name, key, *_ in commands if name not in CREATING and key != self.name)
        replies = yield [*guarded, *(("NGRAM.INFO", key, *clauses[key]) for key in unguarded)]
        return replies[: len(commands)]

    def ask(self, *command: Any) -> Plan[Any]:
        """`send` for one command."""
        return (yield from self.send([command]))[0]

    def on_each_key(self, command: str, *arguments: object) -> Plan[list[Any]]:
        return self.send([(command, key, *arguments) for key in self.keys])

    def check_shards(self) -> Plan[None]:
        if self.is_sharded:
            yield [("NGRAM.INFO", key, *clause) for key, clause in self._shard_clauses.items()]

    @cached_property
    def _shard_clauses(self) -> dict[bytes, tuple[str, int, int]]:
        return {key: ("SHARD", index, len(self.keys)) for index, key in enumerate(self.keys)}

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
        elif name == "preparation":
            info[name] = [to_str(step) for step in value]
        elif name == "total":
            info[name] = int(value)
        elif name == "orders":
            info[name] = [(order, entries, int(total)) for order, entries, total in value]
    return info
