"""DECODE, from Python's lists of candidates."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import cast

from ._layout import Layout
from ._types import Decoded, Plan, Text, to_argument, to_bytes, to_str

Slot = Text | list[Text]
Edge = tuple[int, int, Text, float]


def of_slots(layout: Layout, slots: list[Slot], arguments: list[object]) -> Plan[list[Decoded]]:
    """SLOTS takes one token for each candidate. Where one has more or none, all go as edges."""
    if not slots:
        return of_edges(layout, [(0, 1, b"", 0)], arguments)
    for index, slot in enumerate(slots):
        if not (slot if isinstance(slot, list) else to_bytes(slot).strip()):
            raise ValueError(f"slots[{index}] has no candidate")
    joined = [_joined(layout, slot) for slot in slots]
    if None in joined:
        return of_edges(layout, _as_edges(layout, slots), arguments)
    return _ask(layout, [*arguments, "SLOTS", *joined])


def of_edges(layout: Layout, edges: Iterable[Edge], arguments: list[object]) -> Plan[list[Decoded]]:
    words = (
        (to_argument(start), to_argument(end), to_bytes(text), to_argument(log10)) for start, end, text, log10 in edges
    )
    return _ask(layout, [*arguments, "EDGES", *chain.from_iterable(words)])


def _ask(layout: Layout, arguments: list[object]) -> Plan[list[Decoded]]:
    found = yield from layout.ask("NGRAM.DECODE", layout.name, *arguments)
    return [Decoded(to_str(text), float(log10)) for text, log10 in found]


def _joined(layout: Layout, slot: Slot) -> bytes | None:
    """A slot as one argument, or None unless each candidate is one token."""
    if not isinstance(slot, list):
        return to_bytes(slot)
    try:
        text = " ".join(cast("list[str]", slot))
    except TypeError:
        text = to_str(b" ".join(map(to_bytes, slot)))
    joined = to_bytes(text)
    are_words = len(joined.split()) == joined.count(b" ") + 1 == len(slot) and all(slot)
    return joined if are_words and (layout.tokens != "chars" or len(text) == 2 * len(slot) - 1) else None


def _as_edges(layout: Layout, slots: list[Slot]) -> Iterator[Edge]:
    for node, slot in enumerate(slots):
        if not isinstance(slot, list):
            words = to_bytes(slot).split()
            slot = [*to_str(b"".join(words))] if layout.tokens == "chars" else [*words]
        yield from ((node, node + 1, candidate, 0) for candidate in slot)
