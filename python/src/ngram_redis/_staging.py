"""A table that is built aside, under keys that lapse unless they are renewed, and then swapped in."""

import secrets
import time
from collections import defaultdict
from contextlib import suppress
from itertools import count

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import RedisClusterException, RedisError, ResponseError

from ._chunks import chunks
from ._delivery import transaction
from ._errors import UnknownOutcomeError
from ._keyspace import Entries
from ._layout import Layout
from ._types import Command, Plan, options, to_str

TTL_SECONDS = 60
RENEWAL_SECONDS = 5
LAPSED = "the new table lapsed, was evicted or lost entries in a failover while it was being built"


class Staging:
    """The new contents of the table `name`, which is to have the given layout. Call `discard` after any failure."""

    def __init__(self, name: bytes, layout: Layout) -> None:
        self._name, self.layout = name, layout
        self._settings = options(
            values=layout.values, tokens=layout.tokens, ids=layout.ids, layout="packed", model=layout.model
        )
        # For each of the table's keys, the key that stands in for it and how many entries have been sent there.
        self._staged = {key: _beside(key, "loading") for key in layout.keys}
        self._sent = dict.fromkeys(layout.keys, 0)
        self._litter: list[bytes] = []
        self._renewed = time.monotonic()

    @property
    def entries(self) -> int:
        return sum(self._sent.values())

    def create(self) -> Plan[None]:
        self._litter += self._staged.values()
        commands = []
        for index, key in enumerate(self._staged.values()):
            shard = ("SHARD", index, len(self._staged)) if self.layout.is_sharded else ()
            commands.append(transaction(key, ("NGRAM.CREATE", key, *self._settings, *shard), _expire(key)))
        for created, _ in (yield commands):
            if isinstance(created, Exception):
                raise created

    def load(self, entries: Entries) -> Plan[None]:
        """Takes entries in byte order, each gram only once over all the calls."""
        yield from self._renew()
        by_key: dict[bytes, Entries] = defaultdict(list)
        for entry in entries:
            by_key[self.layout.key_of_stored(entry[0])].append(entry)
        commands = []
        for key, held in by_key.items():
            self._sent[key] += len(held)
            commands += [("NGRAM.LOADCHUNK", self._staged[key], chunk, "XX") for chunk in chunks(self.layout, held)]
        yield commands

    def add_chunk(self, chunk: bytes) -> Plan[None]:
        """Adds a dumped chunk to a table that is not sharded."""
        yield from self._renew()
        (new,) = yield [("NGRAM.LOADCHUNK", self._staged[self._name], chunk, "ADD", "XX")]
        self._sent[self._name] += new

    def swap_in(self, replace: bool, has_descriptor: bool) -> Plan[None]:
        """Each key is swapped atomically. `has_descriptor` says that readers already see these shards."""
        if (yield [("NGRAM.LEN", key) for key in self._staged.values()]) != list(self._sent.values()):
            raise ResponseError(LAPSED)
        for swapped, (key, staged) in enumerate(self._staged.items()):
            try:
                yield from self._renew()
                # RENAME would carry the TTL over. If the key is taken, the TTL goes back on.
                yield from self._fill(key, replace, ("RENAMENX", staged, key), [("PERSIST", staged)], [_expire(staged)])
            except (RedisError, RedisClusterException) as error:
                if has_descriptor and swapped:
                    raise UnknownOutcomeError(
                        f"the outcome is unknown: the first {swapped} of the {len(self._staged)} shards are new, "
                        f"the next is old or new, and the rest are old ({error})"
                    ) from error
                raise
            if self.layout.is_sharded and not has_descriptor:
                self._litter.append(key)
        if self.layout.is_sharded and not has_descriptor:
            describe = ("NGRAM.CREATE", self._name, *self._settings, "SHARDS", len(self._staged))
            try:
                yield from self._fill(self._name, replace, describe, [], [])
            except UnknownOutcomeError:
                self._litter.clear()
                raise
        self._litter.clear()

    def discard(self) -> Plan[None]:
        """Removes what no reader can reach. If that fails, staging keys still lapse."""
        with suppress(RedisError, RedisClusterException):
            yield [("NGRAM.DROP", key) for key in self._litter]

    def _fill(
        self, key: bytes, replace: bool, step: Command, before: list[Command], after: list[Command]
    ) -> Plan[None]:
        """Runs the step that fills `key`, with those around it, as one transaction.

        A transaction goes on after a failed step, so the old table is never deleted in it. It is moved aside, and moved
        back by a RENAMENX that succeeds only if nothing has taken its place.
        """
        aside = _beside(key, "replaced")
        if replace:
            before = [("RENAME", key, aside), *before]
            after = [*after, ("RENAMENX", aside, key), _expire(aside)]
        (replies,) = yield [transaction(key, *before, step, *after)]
        filled = replies[len(before)]
        if isinstance(filled, Exception):
            raise ResponseError(LAPSED) if step[0] == "RENAMENX" else filled
        if not filled:
            raise ResponseError(f"the key {to_str(key)!r} was created in the meantime; give replace=True")
        if replace and replies[-1] == 1:
            with suppress(RedisError, RedisClusterException):
                yield [("NGRAM.DROP", aside)]

    def _renew(self) -> Plan[None]:
        if time.monotonic() - self._renewed > RENEWAL_SECONDS:
            yield [_expire(key) for key in self._staged.values()]
            self._renewed = time.monotonic()


def shard_keys(name: bytes, shards: int) -> tuple[bytes, ...]:
    """The keys that a descriptor of that name would have: see "Keys and routing" in docs/cluster.md."""
    if b"{" in name:
        raise ResponseError("a sharded table's name cannot contain '{'")
    slots = [
        (key_slot(name) + index * REDIS_CLUSTER_HASH_SLOTS // shards) % REDIS_CLUSTER_HASH_SLOTS
        for index in range(shards)
    ]
    return tuple(b"%s:%d%s" % (name, index, tag) for index, tag in enumerate(_tags(slots)))


def _tags(slots: list[int]) -> list[bytes]:
    """For each slot, the hash tag with the least number that leads there."""
    wanted, tags = set(slots), {}
    for number in count():
        tag = b"{%d}" % number
        if (slot := key_slot(tag)) in wanted:
            tags[slot] = tag
            wanted.remove(slot)
        if not wanted:
            break
    return [tags[slot] for slot in slots]


def _beside(key: bytes, purpose: str) -> bytes:
    """A fresh key in the slot of `key`. It starts with `key`, for ACL patterns, unless a stray brace forbids that."""
    fresh = key + f":{purpose}:{secrets.token_hex(4)}".encode()
    if b"}" in key and key_slot(fresh) == key_slot(key):
        return fresh
    (tag,) = _tags([key_slot(key)])
    return fresh + tag if key_slot(fresh + tag) == key_slot(key) else tag + fresh


def _expire(key: bytes) -> Command:
    return "EXPIRE", key, TTL_SECONDS
