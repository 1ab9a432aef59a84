"""What the server says about a table, and which of its keys holds a gram."""

import hashlib
import zlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from redis.exceptions import ResponseError

from ._errors import raise_gravest
from ._tokens import first_token
from ._types import Command, Plan, Unchecked, pairs, to_str

SUMMED = ("entries", "bytes", "buckets", "expiring", "total", "collisions")
# The commands that would create a missing key. They take a SHARD clause, which makes that an error.
CREATING = frozenset({"NGRAM.SET", "NGRAM.MSET", "NGRAM.JSET", "NGRAM.INCRBY", "NGRAM.MINCRBY", "NGRAM.JINCRBY"})
WRITES = CREATING | {"NGRAM.DEL", "NGRAM.EXPIRE", "NGRAM.PEXPIREAT", "NGRAM.PERSIST"}
# The reads that only the table's settings make sense of. RESP2 sends a double as it does bytes, and the way to send
# candidates depends on what a token is.
TYPED = frozenset(f"NGRAM.{name}" for name in ("GET", "MGET", "JGET", "GRAMS", "SCAN", "TOP", "NEXT", "DECODE"))

# A map that the server has sent, such as that of NGRAM.INFO.
Fields = dict[str, Any]


def route(gram: bytes, shards: int, tokens: str | None, ids: int | None) -> int:
    """The index of a gram's shard. The module has the same function; tests/routing-vectors.tsv checks both."""
    if ids:
        gram = b"%d" % (int.from_bytes(hashlib.sha1(gram, usedforsecurity=False).digest(), "big") % 10**ids)
    elif tokens:
        gram = first_token(tokens, gram)
    return zlib.crc32(gram) % shards


@dataclass
class Layout:
    """One generation of a table. `keys` hold its entries: the shards, or else the table's own key.

    `cluster` is the client if it is a cluster's, and `info` is what NGRAM.INFO said when the table was looked up.
    """

    name: bytes
    cluster: Any
    info: Fields

    def __post_init__(self) -> None:
        self.kind: str = self.info["layout"]
        self.values: str = self.info["values"]
        self.tokens: str | None = self.info["tokens"]
        self.ids: int | None = self.info["ids"]
        self.keys: tuple[bytes, ...] = tuple(self.info.get("shard-keys", [self.name]))
        # The order of a table that is a language model.
        self.model: int | None = self.info.get("model")
        # The steps that the table applies to a text, such as "lowercase", and the only order at which it counts.
        self.preparation: tuple[str, ...] = tuple(self.info.get("preparation", ()))
        self.order: int | None = self.info.get("order")
        # It changes whenever the table is replaced by one that a client must treat differently.
        self.signature: str = self.info["signature"]

    @classmethod
    def look_up(cls, name: bytes, cluster: Any) -> Plan["Layout"]:
        (reply,) = yield [("NGRAM.INFO", name)]
        return cls(name, cluster, parse_fields(reply))

    @property
    def exists(self) -> bool:
        return self.signature != "none"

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

    def value_of(self, reply: Any) -> Any:
        # RESP2 has no doubles.
        return float(reply) if self.values == "float" and reply is not None else reply

    def offer(self, commands: list[Command]) -> Plan[list[Any]]:
        """One round of reads, or of writes, on the table's keys. A command's error comes in place of its reply.

        It fails with REPLACED if the table is no longer this one, and then nothing was written. That is checked before
        a write, since the new table may have been made from this one with the write in it.
        """
        guard = ("NGRAM.INFO", self.name, "IS", self.signature)
        verb = commands[0][0] if commands else None
        is_guarded_behind = verb in TYPED or (self.is_sharded and verb not in WRITES)
        if self.is_sharded and not is_guarded_behind:
            yield [guard]
        # A missing key reads as an empty table, so each shard is checked right behind the commands sent to it.
        clauses, checked = self._shard_clauses, []
        if verb in CREATING:
            commands = [(*command, *clauses.get(command[1], ())) for command in commands]
        elif clauses:
            checked = list({command[1] for command in commands if command[1] in clauses})
        checks = [("NGRAM.INFO", key, *clauses[key]) for key in checked]
        replies = yield Unchecked([*commands, *checks, *[guard] * is_guarded_behind])
        if is_guarded_behind:
            raise_gravest([replies.pop()])
        verdicts = zip(checked, replies[len(commands) :], strict=True)
        failed = {key: verdict for key, verdict in verdicts if isinstance(verdict, Exception)}
        return [failed.get(command[1], reply) for command, reply in zip(commands, replies, strict=False)]

    def send(self, commands: list[Command]) -> Plan[list[Any]]:
        """`offer`, which fails if any command does."""
        replies = yield from self.offer(commands)
        raise_gravest(replies)
        return replies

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
        return {key: ("SHARD", index, len(self.keys)) for index, key in enumerate(self.keys) if self.is_sharded}

    def tallies(self) -> Plan[Fields]:
        return add_up([parse_fields(reply) for reply in (yield from self.on_each_key("NGRAM.INFO"))])


def add_up(infos: list[Fields]) -> Fields:
    """The parts of NGRAM.INFO that add up, over all of a table's keys."""
    sums = {name: sum(info[name] for info in infos) for name in SUMMED if infos[0].get(name) is not None}
    if "compaction" in infos[0]:
        states = {info["compaction"] for info in infos}
        sums["compaction"] = next((state for state in ("running", "due") if state in states), None)
    if infos[0].get("orders") is not None:
        entries: Counter[int] = Counter()
        totals: Counter[int] = Counter()
        for order, count, total in (tally for info in infos for tally in info["orders"]):
            entries[order] += count
            totals[order] += total
        sums["orders"] = [(order, entries[order], totals[order]) for order in sorted(entries)]
    return sums


def parse_fields(reply: Any) -> Fields:
    """The map of NGRAM.INFO or of a job's status. Nil gives an empty one."""
    fields = {to_str(name): value for name, value in (reply.items() if isinstance(reply, dict) else pairs(reply or []))}
    for name, value in fields.items():
        if value is None:
            continue
        if name in ("layout", "values", "tokens", "signature", "compaction", "last-job", "id", "state", "error"):
            fields[name] = to_str(value)
        elif name in ("preparation", "settings"):
            fields[name] = [to_str(word) for word in value]
        elif name == "total":
            fields[name] = int(value)
        elif name == "orders":
            fields[name] = [(order, entries, int(total)) for order, entries, total in value]
        elif name == "job":
            fields[name] = parse_fields(value)
    return fields
