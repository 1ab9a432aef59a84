"""Sends commands to the right keys of one table, whatever its layout is at the time."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from typing import Any

from redis.exceptions import ResponseError

from ._errors import MissingShardError, code_of, raise_gravest
from ._joined import read_command, values_in, write_command
from ._layout import Layout
from ._types import Plan, T, Text, batched, pause, to_bytes, to_str

# A command of this many grams holds the server for about a millisecond.
COMMAND_GRAMS = 1000
ROUND_COMMANDS = 32
# A shard that is about to be replaced refuses writes, for at most 10 seconds.
HOLD_SECONDS = 15.0

# Entries as the server names them: in a table with IDS, by their ids.
Entries = list[tuple[bytes, Any]]


class Keyspace:
    def __init__(self, name: bytes, cluster: Any) -> None:
        self.name, self.cluster = name, cluster
        self._layout: Layout | None = None
        # The signature of the layout whose shards were last found to be all there.
        self._whole: str | None = None

    def forget(self) -> None:
        self._layout = None

    def layout(self) -> Plan[Layout]:
        """The layout that was last seen. The server's replies show when it is out of date."""
        return self._layout or (yield from self.look_up())

    def look_up(self) -> Plan[Layout]:
        old, layout = self._layout, (yield from Layout.look_up(self.name, self.cluster))
        # The first shard shares the descriptor's slot, and `drop` removes it last. So this tells a lost node from that.
        if old and old.is_sharded and not layout.exists:
            first, *others = yield [("EXISTS", key) for key in old.keys]
            if any(others) and not first:
                raise MissingShardError(
                    f"the descriptor of {to_str(self.name)!r} and some of its shards are missing; drop the table, or "
                    "load it again"
                )
        self._layout = layout
        return layout

    def run(self, plan: Callable[[Layout], Plan[T]]) -> Plan[T]:
        """Runs a plan on the table, and again if it was refused and the table turns out to be another by now."""
        layout, give_up = (yield from self.layout()), time.monotonic() + HOLD_SECONDS
        while True:
            try:
                if self._whole != layout.signature:
                    yield from layout.check_shards()
                    self._whole = layout.signature
                return (yield from plan(layout))
            except (MissingShardError, ResponseError) as error:
                if isinstance(error, MissingShardError):
                    self._whole = None
                if code_of(error) == "TRYAGAIN" and time.monotonic() < give_up:
                    yield pause(0.02)
                    continue
                tried, layout = layout, (yield from self.look_up())
                if layout.signature == tried.signature and code_of(error) != "REPLACED":
                    raise

    def on_gram(self, command: str, gram: bytes, *arguments: object) -> Plan[Any]:
        def plan(layout: Layout) -> Plan[Any]:
            reply = yield from layout.ask(command, layout.key_of(gram), gram, *arguments)
            return layout.value_of(reply) if command == "NGRAM.GET" else reply

        return self.run(plan)

    def write(self, command: str, *columns: Iterable[Any]) -> Plan[int]:
        """Sends any number of grams in bounded memory, and adds up the replies.

        The first column has the grams, and the second their values if the command takes any.
        """

        def scatter(layout: Layout) -> Plan[None]:
            groups = _group(layout, batch[0])
            parts = [(key, [_pick(column, group) for column in batch]) for key, group in groups]
            replies = yield from layout.offer([write_command(layout, command, key, *part) for key, part in parts])
            refused: list[int] = []
            for (_, group), reply in zip(groups, replies, strict=True):
                refused.extend(group) if isinstance(reply, Exception) else counts.append(reply)
            # Only the refused grams stay in the batch, so no later attempt repeats one that has applied.
            batch[:] = [_pick(column, refused) for column in batch]
            raise_gravest(replies)

        rests, total = list(map(iter, columns)), 0
        while True:
            size = COMMAND_GRAMS * min(len((yield from self.layout()).keys), ROUND_COMMANDS)
            batch: list[Sequence[Any]] = [list(islice(rest, size)) for rest in rests]
            if not batch[0]:
                return total
            counts: list[int] = []
            yield from self.run(scatter)
            total += sum(counts)


def look_up(layout: Layout, grams: Sequence[Text]) -> Plan[list[Any]]:
    """Each gram's value or None, in one round trip with a command or a few for each shard."""
    groups = _group(layout, grams)
    replies = yield from layout.send([read_command(layout, key, _pick(grams, group)) for key, group in groups])
    found = chain.from_iterable(values_in(layout, reply) for reply in replies)
    if not layout.is_sharded:
        return list(found)
    values = [None] * len(grams)
    for at, value in zip(chain.from_iterable(group for _, group in groups), found, strict=True):
        values[at] = value
    return values


def _group(layout: Layout, grams: Sequence[Text]) -> list[tuple[bytes, Sequence[int]]]:
    """For each command to send, its key and the positions of its grams."""
    if not layout.is_sharded:
        every = range(len(grams))
        return [(layout.name, every[first : first + COMMAND_GRAMS]) for first in every[::COMMAND_GRAMS]]
    positions: dict[bytes, list[int]] = defaultdict(list)
    for at, gram in enumerate(grams):
        positions[layout.key_of(to_bytes(gram))].append(at)
    return [(key, group) for key, held in positions.items() for group in batched(held, COMMAND_GRAMS)]


def _pick(items: Sequence[T], positions: Sequence[int]) -> Sequence[T]:
    if isinstance(positions, range):
        return items[positions.start : positions.stop]
    return [items[at] for at in positions]
