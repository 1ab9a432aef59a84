"""Reads a whole table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ._keyspace import Cursor, Entries, read_page
from ._layout import Layout
from ._types import Plan, T


@dataclass
class Snapshot:
    layout: Layout
    tallies: dict[str, Any]

    def read(self, each: Callable[[Entries], object]) -> Plan[int]:
        """Gives `each` every page of the table, and returns how many entries there were."""
        entries = 0
        cursor: Cursor | None = Cursor()
        while cursor:
            page, cursor = yield from read_page(self.layout, cursor)
            each(page)
            entries += len(page)
        return entries


def with_snapshot(layout: Layout, plan: Callable[[Snapshot], Plan[T]], passes: int = 1) -> Plan[T]:
    return (yield from plan(Snapshot(layout, (yield from layout.tallies()))))


def read_all(
    layout: Layout, each: Callable[[Entries], object], begin: Callable[[dict[str, Any]], object] | None = None
) -> Plan[int]:
    """One pass over the table. Before the first page, `begin` is given the tallies of the state that is read."""

    def plan(snapshot: Snapshot) -> Plan[int]:
        if begin:
            begin(snapshot.tallies)
        return snapshot.read(each)

    return with_snapshot(layout, plan)
