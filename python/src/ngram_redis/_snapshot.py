"""Reads a whole table as it was at one instant, whatever is written, replaced or dropped meanwhile.

A HASHES table's buckets are keys of their own, which nothing holds still. It is read as it is, and the read fails if
the table is replaced.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from redis import exceptions

from ._errors import MissingShardError, raise_gravest
from ._jobs import finish_recorded
from ._keyspace import COMMAND_GRAMS, Entries
from ._layout import Fields, Layout, add_up, parse_fields
from ._types import Command, Plan, Unchecked, pairs, pause, to_str

END = b"0"
# The server gives a snapshot up after five idle minutes, so those that wait their turn are read a little this often.
TOUCH_SECONDS = 60.0
# How long a reader that may not write waits for someone else to finish a sharded table's job.
JOB_SECONDS = 10.0


@dataclass
class _Part:
    """The way through one key. `cursor` is None after the last page, and `pages` are those that were fetched early."""

    key: bytes
    cursor: bytes | None
    pages: deque[Any] = field(default_factory=deque)


class Snapshot:
    """Its pages are the replies to `command`: NGRAM.SCAN or NGRAM.SCANDUMP, and its options. `release` it in the end.

    `tallies` are the sums of NGRAM.INFO, which are partway if `is_in_job`.
    """

    def __init__(self, layout: Layout, command: Command) -> None:
        self.layout, self._command = layout, command
        self.tallies: Fields = {}
        self.is_in_job = False
        self._parts: deque[_Part] = deque()
        self._touched = time.monotonic()
        self._is_fetching = False

    @classmethod
    def take(cls, layout: Layout, command: Command, needs_tallies: bool = False) -> Plan["Snapshot"]:
        give_up = time.monotonic() + JOB_SECONDS
        while True:
            snapshot, is_good = cls(layout, command), False
            try:
                is_good = (yield from snapshot._open()) and not (needs_tallies and snapshot.is_in_job)
            except (exceptions.NoPermissionError, exceptions.ReadOnlyError) as error:
                if not snapshot.is_in_job:
                    raise
                if time.monotonic() > give_up:
                    raise exceptions.ResponseError(
                        f"a job on {to_str(layout.name)!r} is half done, and this client may not finish it ({error}); "
                        "iterate over the table once on its primary, as a user who may write"
                    ) from None
            finally:
                if not is_good:
                    yield from snapshot.release()
            if is_good:
                return snapshot
            yield pause(0.02)

    def _open(self) -> Plan[bool]:
        """False if a job may have reached only some of the shards."""
        layout = self.layout
        before = (yield from self._describe()) if layout.is_sharded else layout
        if _is_committed(before):
            self.is_in_job = True
            yield from finish_recorded(before)
            return False
        # The keys of one command are taken at one instant, but in a cluster they would have to share a slot.
        groups = [(key,) for key in layout.keys] if layout.cluster else [layout.keys]
        replies = yield Unchecked(("NGRAM.SNAPSHOT", *group) for group in groups)
        infos = {
            key: parse_fields(info)
            for group, reply in zip(groups, replies, strict=True)
            if not isinstance(reply, Exception)
            for key, info in zip(group, reply, strict=True)
        }
        self._parts.extend(_Part(key, info.get("cursor", END)) for key, info in infos.items() if info)
        raise_gravest(replies)
        if layout.is_sharded:
            after = yield from self._describe()
            if _is_committed(after) or after.info["last-job"] != before.info["last-job"]:
                return False
            for index, (key, info) in enumerate(infos.items()):
                if (info.get("shard"), info.get("shards")) != (index, len(infos)):
                    raise MissingShardError(
                        f"{to_str(key)!r} is not shard {index}; restore it, or load the table again"
                    )
        else:
            _check_is(layout, infos[layout.name].get("signature", "none"))
        self.tallies = add_up(list(infos.values()))
        self.is_in_job = any(info.get("job") for info in infos.values()) and layout.kind != "hashes"
        return True

    def _describe(self) -> Plan[Layout]:
        current = yield from Layout.look_up(self.layout.name, self.layout.cluster)
        _check_is(self.layout, current.signature)
        return current

    def next_page(self, count: int) -> Plan[Any]:
        """About `count` entries, in byte order within a shard, or None at the end."""
        yield from self.touch()
        while self._parts and not (self._parts[0].pages or self._parts[0].cursor):
            self._parts.popleft()
        if not self._parts:
            return None
        if not self._parts[0].pages:
            yield from self._fetch([self._parts[0]], count)
        return self._parts[0].pages.popleft()

    def next_entries(self) -> Plan[Entries | None]:
        flat = yield from self.next_page(COMMAND_GRAMS)
        return None if flat is None else [(gram, self.layout.value_of(value)) for gram, value in pairs(flat)]

    def touch(self) -> Plan[None]:
        """Keeps the snapshot alive. A job calls this between any two rounds, so a page may be on its way."""
        if time.monotonic() - self._touched > TOUCH_SECONDS and not self._is_fetching:
            self._touched = time.monotonic()
            yield from self._fetch([part for part in self._parts if part.cursor], 1)

    def _fetch(self, parts: list[_Part], count: int) -> Plan[None]:
        verb, *arguments = self._command
        guard = [("NGRAM.INFO", self.layout.name, "IS", self.layout.signature)] * (self.layout.kind == "hashes")
        self._is_fetching = True
        replies = yield [*((verb, part.key, part.cursor, "COUNT", count, *arguments) for part in parts), *guard]
        self._is_fetching = False
        for part, (cursor, page) in zip(parts, replies[: len(parts)], strict=True):
            part.cursor = None if cursor == END else cursor
            part.pages.append(page)

    def release(self) -> Plan[None]:
        """If this fails, the server still frees the snapshot once it has been idle."""
        held = [part for part in self._parts if part.cursor not in (None, END)]
        self._parts.clear()
        yield Unchecked(("NGRAM.SCANDUMP", part.key, part.cursor, "RELEASE") for part in held)


def _is_committed(layout: Layout) -> bool:
    return layout.is_sharded and bool(layout.info["job"]) and layout.info["job"]["state"] == "committed"


def _check_is(layout: Layout, signature: str) -> None:
    if signature != layout.signature:
        raise exceptions.ResponseError(f"REPLACED the table {to_str(layout.name)!r} was replaced or dropped meanwhile")


def read_all(
    layout: Layout, each: Callable[[Entries], object], begin: Callable[[Fields], object] | None = None
) -> Plan[int]:
    """Gives `each` every page of the table, and returns how many entries there were.

    Before the first page, `begin` is given the tallies of the state that is read. For that, a running job must end.
    """
    entries, snapshot = 0, (yield from Snapshot.take(layout, ("NGRAM.SCAN",), needs_tallies=bool(begin)))
    try:
        if begin:
            begin(snapshot.tallies)
        while (page := (yield from snapshot.next_entries())) is not None:
            each(page)
            entries += len(page)
        return entries
    finally:
        yield from snapshot.release()


def count_entries(layout: Layout) -> Plan[int]:
    if layout.kind == "hashes":
        return (yield from read_all(layout, len))
    return sum((yield from layout.on_each_key("NGRAM.LEN")))
