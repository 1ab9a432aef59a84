"""Sends commands to the right keys of one table, whatever its layout is at the time."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from redis.exceptions import ResponseError

from ._layout import Layout, parse_info
from ._types import Plan, T, batched

# A command of this many grams holds the server for about a millisecond.
COMMAND_GRAMS = 1000
ROUND_COMMANDS = 32
# A shard that another client has dropped answers like an empty table, so only asking again shows the change.
LAYOUT_SECONDS = 1.0

# A gram, and then any arguments that go with it.
Row = Sequence[Any]


class Keyspace:
    def __init__(self, name: bytes) -> None:
        self.name = name
        self._layout: Layout | None = None
        self._good_until = 0.0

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
        if layout != self._layout:
            yield from layout.check_shards()
        self._layout = layout if exists else None
        self._good_until = time.monotonic() + LAYOUT_SECONDS
        return layout

    def run(self, plan: Callable[[Layout], Plan[T]]) -> Plan[T]:
        """Runs a plan on the current layout, and once more if the table turns out to have become sharded."""
        layout = yield from self.layout()
        try:
            return (yield from plan(layout))
        except ResponseError as error:
            if str(error).startswith(("SHARDED ", "WRONGSHARD ")):
                self.forget()
            # A descriptor refuses everything, but after WRONGSHARD other shards may have taken their part of a write.
            if layout.is_sharded or not str(error).startswith("SHARDED "):
                raise
        return (yield from plan((yield from self.layout())))

    def on_gram(self, command: str, gram: bytes, *arguments: object, is_value: bool = False) -> Plan[Any]:
        def plan(layout: Layout) -> Plan[Any]:
            (reply,) = yield [(command, layout.key_of(gram), gram, *arguments)]
            return layout.value_of(reply) if is_value else reply

        return self.run(plan)

    def write(self, command: str, rows: Iterable[Row]) -> Plan[int]:
        """Sends any number of rows in bounded memory, and adds up the replies."""
        rest, total = iter(rows), 0
        while True:
            layout = yield from self.layout()
            size = COMMAND_GRAMS * min(len(layout.keys), ROUND_COMMANDS)
            batch = list(islice(rest, size))
            total += yield from self.run(partial(scatter, command=command, rows=batch))
            if len(batch) < size:
                return total


def scatter(layout: Layout, command: str, rows: Sequence[Row]) -> Plan[int]:
    """Sends each row to its key in one round trip, and adds up the replies."""
    groups = _group(layout, [row[0] for row in rows])
    return sum((yield [(command, key, *chain.from_iterable(rows[at] for at in group)) for key, group in groups]))


def look_up(layout: Layout, grams: list[bytes]) -> Plan[list[Any]]:
    """Each gram's value or None, in one round trip with a command or a few for each shard."""
    groups = _group(layout, grams)
    replies = yield [("NGRAM.MGET", key, *(grams[at] for at in group)) for key, group in groups]
    values = [None] * len(grams)
    for (_, group), reply in zip(groups, replies, strict=True):
        for at, value in zip(group, reply, strict=True):
            values[at] = layout.value_of(value)
    return values


def _group(layout: Layout, grams: list[bytes]) -> list[tuple[bytes, list[int]]]:
    """For each command to send, its key and the positions of its grams."""
    positions: dict[bytes, list[int]] = defaultdict(list)
    for at, gram in enumerate(grams):
        positions[layout.key_of(gram)].append(at)
    return [(key, group) for key, held in positions.items() for group in batched(held, COMMAND_GRAMS)]
