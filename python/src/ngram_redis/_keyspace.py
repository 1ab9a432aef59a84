"""Sends commands to the right keys of one table, whatever its layout is at the time."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from redis.exceptions import ResponseError

from ._errors import MissingShardError
from ._layout import Layout, parse_info
from ._types import Plan, T, batched, options, pairs, to_str

# A command of this many grams holds the server for about a millisecond.
COMMAND_GRAMS = 1000
ROUND_COMMANDS = 32
# Another client may drop a table and create it with other settings, which only asking again shows.
LAYOUT_SECONDS = 1.0

# A gram, and then any arguments that go with it.
Item = Sequence[Any]
# Entries as the server names them: in a table with IDS, by their ids.
Entries = list[tuple[bytes, Any]]


class Cursor(NamedTuple):
    """Where a scan stands: in which of the table's keys, and where in that key."""

    shard: int = 0
    position: bytes = b"0"


class Keyspace:
    def __init__(self, name: bytes) -> None:
        self.name = name
        self._layout: Layout | None = None
        self._good_until = 0.0
        self._is_in_doubt = False

    def forget(self) -> None:
        self._layout = None

    def describe(self) -> Plan[dict[str, Any]]:
        """NGRAM.INFO of the table's own key."""
        (reply,) = yield [("NGRAM.INFO", self.name)]
        return parse_info(reply)

    def layout(self) -> Plan[Layout]:
        if self._layout and time.monotonic() < self._good_until:
            return self._layout
        exists, reply = yield [("EXISTS", self.name), ("NGRAM.INFO", self.name)]
        layout = Layout.of(self.name, parse_info(reply))
        if not exists:
            yield from self.check_was_dropped()
        if layout != self._layout or self._is_in_doubt:
            yield from layout.check_shards()
        self._layout = layout if exists else None
        self._is_in_doubt = False
        self._good_until = time.monotonic() + LAYOUT_SECONDS
        return layout

    def check_was_dropped(self) -> Plan[None]:
        """Tells a sharded table that was dropped from one that lost the node with its descriptor and first shard."""
        if not (self._layout and self._layout.is_sharded):
            return
        exists, *shards = yield [("EXISTS", key) for key in (self.name, *self._layout.keys)]
        if not exists and any(shards) and not all(shards):
            raise MissingShardError(
                f"the descriptor of {to_str(self.name)!r} and some of its shards are missing; load the table again"
            )

    def run(self, plan: Callable[[Layout], Plan[T]]) -> Plan[T]:
        """Runs a plan on the current layout, and once more if the table turns out to have moved to other keys."""
        layout = yield from self.layout()
        try:
            return (yield from plan(layout))
        except (MissingShardError, ResponseError) as error:
            if isinstance(error, ResponseError) and not str(error).startswith(("SHARDED ", "WRONGSHARD ")):
                raise
            self._good_until, self._is_in_doubt = 0.0, True
            current = yield from self.layout()
            # If the keys are the same, some of them may hold their part of a write, and must not get it twice.
            if current.keys == layout.keys:
                raise
        return (yield from plan(current))

    def on_gram(self, command: str, gram: bytes, *arguments: object, is_value: bool = False) -> Plan[Any]:
        def plan(layout: Layout) -> Plan[Any]:
            reply = yield from layout.ask(command, layout.key_of(gram), gram, *arguments)
            return layout.value_of(reply) if is_value else reply

        return self.run(plan)

    def sweep(self, command: str, *arguments: object) -> Plan[int]:
        """Drives the cursor of PRUNE or SCALE over every key, and adds up how many entries were removed."""

        def plan(layout: Layout) -> Plan[int]:
            yield from layout.check_shards()
            removed = 0
            for key in layout.keys:
                cursor = None
                while cursor != b"0":
                    cursor, some = yield from layout.ask(command, key, cursor or 0, *arguments)
                    removed += some
            return removed

        return self.run(plan)

    def write(self, command: str, items: Iterable[Item]) -> Plan[int]:
        """Sends any number of items in bounded memory, and adds up the replies."""
        rest, total = iter(items), 0
        while True:
            layout = yield from self.layout()
            size = COMMAND_GRAMS * min(len(layout.keys), ROUND_COMMANDS)
            batch = list(islice(rest, size))
            total += yield from self.run(partial(scatter, command=command, items=batch))
            if len(batch) < size:
                return total


def scatter(layout: Layout, command: str, items: Sequence[Item]) -> Plan[int]:
    """Sends each item to its key in one round trip, and adds up the replies."""
    groups = _group(layout, [item[0] for item in items])
    commands = [(command, key, *chain.from_iterable(items[at] for at in group)) for key, group in groups]
    return sum((yield from layout.send(commands)))


def look_up(layout: Layout, grams: list[bytes]) -> Plan[list[Any]]:
    """Each gram's value or None, in one round trip with a command or a few for each shard."""
    groups = _group(layout, grams)
    replies = yield from layout.send([("NGRAM.MGET", key, *(grams[at] for at in group)) for key, group in groups])
    values = [None] * len(grams)
    for (_, group), reply in zip(groups, replies, strict=True):
        for at, value in zip(group, reply, strict=True):
            values[at] = layout.value_of(value)
    return values


def read_page(layout: Layout, cursor: Cursor, prefix: bytes = b"") -> Plan[tuple[Entries, Cursor | None]]:
    """One step of a scan, and the cursor of the next."""
    if cursor.shard >= len(layout.keys):
        raise RuntimeError("the table was dropped during iteration")
    settings = options(prefix=prefix or None, count=COMMAND_GRAMS)
    position, flat = yield from layout.ask("NGRAM.SCAN", layout.keys[cursor.shard], cursor.position, *settings)
    following = Cursor(cursor.shard + 1) if position == b"0" else Cursor(cursor.shard, position)
    entries = [(gram, layout.value_of(value)) for gram, value in pairs(flat)]
    return entries, following if following.shard < len(layout.keys) else None


def _group(layout: Layout, grams: list[bytes]) -> list[tuple[bytes, list[int]]]:
    """For each command to send, its key and the positions of its grams."""
    positions: dict[bytes, list[int]] = defaultdict(list)
    for at, gram in enumerate(grams):
        positions[layout.key_of(gram)].append(at)
    return [(key, group) for key, held in positions.items() for group in batched(held, COMMAND_GRAMS)]
