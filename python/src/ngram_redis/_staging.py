"""Tables that a job builds aside, under keys that lapse unless it renews them."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from redis.crc import key_slot
from redis.exceptions import ResponseError

from ._jobs import ROUND_STEPS, STAGED_SECONDS, Job, advance
from ._layout import Layout, parse_fields
from ._removal import drop_shards
from ._types import Plan, batched, options


@dataclass
class Staged:
    """A staged table: one key, or one for each shard. `entries` is how many each of them is known to have."""

    keys: list[bytes]
    entries: list[int]
    suffix: bytes
    last_job: str | None = None

    def load(self, chunks: list[bytes | None]) -> Plan[int]:
        """Takes a chunk or None for each key. Returns how many entries were new."""
        indexes = [index for index, chunk in enumerate(chunks) if chunk]
        replies = yield [("NGRAM.LOADCHUNK", self.keys[index], chunks[index], "XX") for index in indexes]
        for index, new in zip(indexes, replies, strict=True):
            self.entries[index] += new
        return int(sum(replies))

    def apply(self, formula: list[object], other: "Staged | None" = None) -> Plan[None]:
        """Has the server work out a formula of NGRAM.APPLY, which uses up the `other` table."""
        for table in filter(None, (self, other)):
            yield from table.check()
        self.last_job, self.entries = secrets.token_hex(8), [0] * len(self.keys)
        for some in batched(enumerate(self.keys), ROUND_STEPS):
            additions = [
                (key, options(add=other and other.keys[at], entries=other and other.entries[at])) for at, key in some
            ]
            yield [("NGRAM.APPLY", key, *formula, *add, "JOB", self.last_job) for key, add in additions]
        yield from advance(self.keys, self.last_job)
        yield from self.check()

    def check(self) -> Plan[None]:
        """Makes sure that no acknowledged step has been undone. A chunk that was sent twice may not be counted yet."""
        for index, info in enumerate(map(parse_fields, (yield [("NGRAM.INFO", key) for key in self.keys]))):
            found = info.get("entries", 0)
            if not info["staged"] or info["last-job"] != self.last_job or found < self.entries[index]:
                raise ResponseError(
                    "the new table lapsed, was evicted or lost entries in a failover; nothing has changed"
                )
            self.entries[index] = found


@dataclass
class Draft:
    """Where a job stages its tables: beside its table's key, or beside each of `shards`.

    Those are the table's own, or else the shards of a new `descriptor` that is to replace it.
    """

    job: Job
    shards: Sequence[bytes] = ()
    descriptor: bytes | None = None

    @classmethod
    def begin(cls, job: Job, settings: Sequence[object], shards: int | None) -> Plan["Draft"]:
        """The draft of a table that is to replace the job's."""
        draft = cls(job)
        if shards is not None:
            naming = options(shards=shards, origin=job.name, generation=secrets.token_hex(4))
            (draft.descriptor,) = (yield from draft.stage([*settings, *naming])).keys
            draft.shards = (yield from Layout.look_up(draft.descriptor, None)).keys
        yield from job.replicas.watch([job.name, *draft.shards])
        return draft

    def stage(self, settings: Sequence[object], is_final: bool = True) -> Plan[Staged]:
        """An empty table. The one that `is_final` takes the keys that a new descriptor holds."""
        suffix = b"" if is_final and self.descriptor else f":loading:{secrets.token_hex(4)}".encode()
        keys = [key + suffix for key in self.shards or [self.job.name]]
        if self.job.keyspace.cluster and not self.shards:
            keys = [in_slot_of(self.job.name, keys[0])]
        self.job.scratch += keys
        clauses = [("SHARD", index, len(keys)) if self.shards else () for index in range(len(keys))]
        yield [
            ("NGRAM.CREATE", key, *settings, *clause, "STAGED", STAGED_SECONDS)
            for key, clause in zip(keys, clauses, strict=True)
        ]
        return Staged(keys, [0] * len(keys), suffix)

    def add(self, layout: Layout, formula: list[object], staged: Staged) -> Plan[None]:
        """Applies a formula, with a staged table in it, to the job's table where it is."""
        if layout.is_sharded:
            yield from self.job.replicas.confirm()
            self.job.pledged = staged.keys
        yield from staged.check()
        if not layout.is_sharded:
            formula = [*formula, "ADD", staged.keys[0], "ENTRIES", staged.entries[0]]
        yield from self.job.apply(layout, formula, staged.suffix)

    def swap_in(self, staged: Staged, *conditions: object) -> Plan[None]:
        """Puts a staged table in the place of the job's, with some options of NGRAM.REPLACE."""
        job, key = self.job, self.descriptor or staged.keys[0]
        yield from staged.check()
        if self.descriptor:
            yield [("NGRAM.JOB", shard, "KEEP", n) for shard, n in zip(staged.keys, staged.entries, strict=True)]
            yield from job.replicas.confirm()
            job.pledged = staged.keys
        elif staged.entries[0]:
            conditions += ("ENTRIES", staged.entries[0])
        yield from job.submit(("NGRAM.REPLACE", job.name, key, *conditions, "JOB", job.id))
        yield from job.replicas.confirm()
        # The old table has changed places with the new one.
        old = yield from Layout.look_up(key, job.keyspace.cluster)
        yield from drop_shards(job.name, old, old.cluster)


def in_slot_of(key: bytes, fresh: bytes) -> bytes:
    """`fresh`, with a hash tag if it needs one. That goes last, for ACL patterns, unless a stray brace forbids it."""
    slot = key_slot(key)
    if b"}" in key and key_slot(fresh) == slot:
        return fresh
    tag = next(tag for number in count() if key_slot(tag := b"{%d}" % number) == slot)
    return fresh + tag if key_slot(fresh + tag) == slot else tag + fresh
