"""Every operation on a table, written once as a plan. `_tables.py` makes methods of them."""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple

from redis.exceptions import ResponseError

from . import _language
from ._keyspace import COMMAND_GRAMS, ROUND_COMMANDS, Keyspace, look_up
from ._layout import Layout
from ._types import (
    Duration,
    Moment,
    Plan,
    Text,
    TokenScore,
    V,
    batched,
    milliseconds,
    options,
    pairs,
    several,
    to_argument,
    to_bytes,
    to_str,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Mapping is invariant in its key, so `Mapping[Text, V]` would refuse a `dict[str, int]`.
Counts = Mapping[str, V] | Mapping[bytes, V] | Iterable[Text]


class Cursor(NamedTuple):
    """Where a scan stands: in which of the table's keys, and where in that key."""

    shard: int = 0
    position: bytes = b"0"


class Operations(Generic[V]):
    def __init__(self, name: Text) -> None:
        self._keyspace = Keyspace(to_bytes(name))

    # Tables

    def create(
        self,
        *,
        values: Literal["int", "float", "bytes"] | None = None,
        tokens: Literal["chars", "words"] | None = None,
        ids: int | None = None,
        layout: Literal["packed", "hashes"] | None = None,
        bits: int | None = None,
        capacity: int | None = None,
        prefix: Text | None = None,
        shards: int | None = None,
    ) -> Plan[None]:
        """Creates the table with NGRAM.CREATE's options, and its shards. It is an error if the table exists."""
        name = self._keyspace.name
        settings = options(
            values=values, tokens=tokens, ids=ids, layout=layout, bits=bits, capacity=capacity, prefix=prefix
        )
        yield [("NGRAM.CREATE", name, *settings, *options(shards=shards))]
        self._keyspace.forget()
        if shards is None:
            return
        created = []
        try:
            for index, key in enumerate((yield from self._keyspace.describe())["shard-keys"]):
                yield [("NGRAM.CREATE", key, *settings, "SHARD", index, shards)]
                created.append(key)
        except ResponseError:
            yield [("NGRAM.DROP", key) for key in (*created, name)]
            raise

    def drop(self, *, purge: bool = False) -> Plan[bool]:
        """Removes the table and its shards; false if there was none. `purge` removes borrowed buckets too."""
        # The descriptor goes last, so that an interrupted drop can be repeated.
        yield [("NGRAM.DROP", key) for key in (yield from self._keyspace.describe()).get("shard-keys", [])]
        (dropped,) = yield [("NGRAM.DROP", self._keyspace.name, *options(purge=purge))]
        self._keyspace.forget()
        return bool(dropped)

    def exists(self) -> Plan[bool]:
        """Whether the table's key exists. A missing table reads as an empty one."""
        (found,) = yield [("EXISTS", self._keyspace.name)]
        return bool(found)

    def info(self) -> Plan[dict[str, Any]]:
        """NGRAM.INFO, with the tallies of a sharded table added up."""
        info = yield from self._keyspace.describe()
        layout = Layout.of(self._keyspace.name, info)
        if layout.is_sharded:
            yield from layout.check_shards()
            info |= yield from layout.tallies()
        return info

    def length(self) -> Plan[int]:
        """How many entries there are. A HASHES table keeps no tally, so it is scanned."""

        def plan(layout: Layout) -> Plan[int]:
            if layout.kind != "hashes":
                return sum((yield from layout.on_each_key("NGRAM.LEN")))
            entries, cursor = 0, Cursor()
            while True:
                page, following = yield from self.page(cursor)
                entries += len(page)
                if not following:
                    return entries
                cursor = following

        return self._keyspace.run(plan)

    def total(self) -> Plan[int]:
        """The exact sum of the counts of a packed INT table."""
        total: int | None = (yield from self.info()).get("total")
        if total is None:
            raise ResponseError("only a packed INT table keeps a total; add up values() instead")
        return total

    # Entries

    def get(self, gram: Text, default: Any = None) -> Plan[V | None]:
        """The gram's value, or `default` if it is absent."""
        value: V | None = yield from self._keyspace.on_gram("NGRAM.GET", to_bytes(gram), is_value=True)
        return default if value is None else value

    def count_of(self, gram: Text) -> Plan[V]:
        """The gram's value. An absent gram counts 0, as in a Counter, but is a KeyError in a BYTES table."""

        def plan(layout: Layout) -> Plan[Any]:
            (value,) = yield [("NGRAM.GET", layout.key_of(encoded), encoded)]
            if value is None and layout.values == "bytes":
                raise KeyError(gram)
            return layout.value_of(0 if value is None else value)

        encoded = to_bytes(gram)
        return self._keyspace.run(plan)

    def contains(self, gram: Text) -> Plan[bool]:
        """Whether the gram has an entry, even one of 0."""
        return (yield from self.get(gram)) is not None

    def get_many(self, grams: Iterable[Text]) -> Plan[list[V | None]]:
        """Each gram's value or None, in order, in a few round trips."""
        values: list[V | None] = []
        for batch in batched(several(grams), COMMAND_GRAMS * ROUND_COMMANDS):
            values += yield from self._keyspace.run(partial(look_up, grams=batch))
        return values

    def set(
        self,
        gram: Text,
        value: V,
        *,
        ttl: Duration | None = None,
        expires_at: Moment | None = None,
        keep_ttl: bool = False,
        nx: bool = False,
        xx: bool = False,
    ) -> Plan[bool]:
        """Sets one entry; false if `nx` (only if absent) or `xx` (only if present) stopped it. Times are seconds."""
        px, pxat = (None if time is None else milliseconds(time) for time in (ttl, expires_at))
        settings = options(nx=nx, xx=xx, px=px, pxat=pxat, keepttl=keep_ttl)
        reply = yield from self._keyspace.on_gram("NGRAM.SET", to_bytes(gram), to_argument(value), *settings)
        return reply is not None

    def set_many(self, entries: Mapping[str, V] | Mapping[bytes, V] | Iterable[tuple[Text, V]]) -> Plan[int]:
        """Overwrites entries from a mapping or from any number of pairs. Returns how many were new."""
        rows = entries.items() if isinstance(entries, Mapping) else entries
        return self._keyspace.write("NGRAM.MSET", ((to_bytes(gram), to_argument(value)) for gram, value in rows))

    def delete(self, *grams: Text) -> Plan[int]:
        """Removes entries, and returns how many there were."""
        return self._keyspace.write("NGRAM.DEL", zip(several(grams)))

    def increment(self, gram: Text, delta: V | int = 1, *, floor: V | None = None) -> Plan[V | None]:
        """Adds atomically and returns the new value; or returns None, changing nothing, if it were below `floor`."""
        arguments = [to_argument(delta), *options(min=floor)]
        return self._keyspace.on_gram("NGRAM.INCRBY", to_bytes(gram), *arguments, is_value=True)

    def update(self, counts: Counts[V]) -> Plan[None]:
        """Adds a mapping's counts, or 1 for each gram of an iterable, as `Counter.update` does."""
        yield from self._keyspace.write("NGRAM.MINCRBY", _deltas(counts))

    def subtract(self, counts: Counts[V]) -> Plan[None]:
        """The opposite of `update`. Counts may reach zero and below."""
        yield from self._keyspace.write("NGRAM.MINCRBY", ((gram, -delta) for gram, delta in _deltas(counts)))

    def page(self, cursor: Cursor, prefix: Text | None = None) -> Plan[tuple[list[tuple[str, V]], Cursor | None]]:
        """One step of a scan, and the cursor of the next."""

        def plan(layout: Layout) -> Plan[tuple[list[tuple[str, V]], Cursor | None]]:
            if cursor.shard >= len(layout.keys):
                raise RuntimeError("the table was dropped during iteration")
            settings = options(prefix=prefix or None, count=COMMAND_GRAMS)
            ((position, flat),) = yield [("NGRAM.SCAN", layout.keys[cursor.shard], cursor.position, *settings)]
            following = Cursor(cursor.shard + 1) if position == b"0" else Cursor(cursor.shard, position)
            entries = [(to_str(gram), layout.value_of(value)) for gram, value in pairs(flat)]
            return entries, following if following.shard < len(layout.keys) else None

        return self._keyspace.run(plan)

    def most_common(self, n: int | None = None) -> Plan[list[tuple[str, V]]]:
        """The `n` highest counts, ties in byte order. This scans the whole table; `next` does not."""

        def rank(entry: tuple[str, Any]) -> tuple[Any, bytes]:
            return -entry[1], to_bytes(entry[0])

        best: list[tuple[str, V]] = []
        cursor: Cursor | None = Cursor()
        while cursor:
            page, cursor = yield from self.page(cursor)
            best += page
            if n is not None and len(best) > 2 * n:
                best = heapq.nsmallest(n, best, key=rank)
        return sorted(best, key=rank)[:n]

    # Expiry

    def expire(self, gram: Text, ttl: Duration) -> Plan[bool]:
        """Removes the entry after `ttl` seconds, rounded up to a whole second. False if there is no entry."""
        seconds = math.ceil(milliseconds(ttl) / 1000)
        return bool((yield from self._keyspace.on_gram("NGRAM.EXPIRE", to_bytes(gram), seconds)))

    def expire_at(self, gram: Text, moment: Moment) -> Plan[bool]:
        """Removes the entry at a datetime or Unix time, to the millisecond. False if there is no entry."""
        return bool((yield from self._keyspace.on_gram("NGRAM.PEXPIREAT", to_bytes(gram), milliseconds(moment))))

    def persist(self, gram: Text) -> Plan[bool]:
        """Clears the entry's TTL. False if it had none."""
        return bool((yield from self._keyspace.on_gram("NGRAM.PERSIST", to_bytes(gram))))

    def ttl(self, gram: Text) -> Plan[float | None]:
        """The seconds that the entry has left, None if it has no TTL, or a KeyError if it is absent."""
        left: int = yield from self._keyspace.on_gram("NGRAM.PTTL", to_bytes(gram))
        if left == -2:
            raise KeyError(gram)
        return None if left == -1 else left / 1000

    # Language

    def count(self, texts: Iterable[Text], order: int) -> Plan[int]:
        """Adds 1 to each 1..`order`-gram of any number of texts. Returns how many grams were counted."""
        counted = 0
        for batch in _language.calls(several(texts)):
            counted += yield from self._keyspace.run(partial(_language.count, texts=batch, order=order))
        return counted

    def next(self, context: Text = "", top: int | None = 10, *, partial: Text = "") -> Plan[list[tuple[str, int]]]:
        """The `top` (None: all) most frequent tokens that follow `context` and start with `partial`."""
        encoded = to_bytes(context)
        return self._keyspace.run(lambda layout: _language.continuations(layout, encoded, top, to_bytes(partial)))

    def score(self, text: Text, **settings: "Unpack[_language.Scoring]") -> Plan[float]:
        """The text's log10 Stupid Backoff score. `order`, `alpha`, `total` and `unseen` are as in NGRAM.SCORE."""
        return (yield from self.score_many([text], **settings))[0]

    def score_many(self, texts: Iterable[Text], **settings: "Unpack[_language.Scoring]") -> Plan[list[float]]:
        """`score` for any number of texts, many to a round trip."""
        scores: list[float] = []
        for batch in _language.calls(several(texts)):
            scores += yield from self._keyspace.run(partial(_language.score, texts=batch, settings=settings))
        return scores

    def score_tokens(self, text: Text, **settings: "Unpack[_language.Scoring]") -> Plan[list[TokenScore]]:
        """What each token adds to `score`."""
        return self._keyspace.run(partial(_language.score_tokens, text=to_bytes(text), settings=settings))

    def prune(self, minimum: int, *, order: int | None = None) -> Plan[int]:
        """Removes counts below `minimum`, of one `order` or of all. Returns how many."""

        def plan(layout: Layout) -> Plan[int]:
            removed = 0
            for key in layout.keys:
                cursor = None
                while cursor != b"0":
                    ((cursor, some),) = yield [("NGRAM.PRUNE", key, cursor or 0, *options(min=minimum, order=order))]
                    removed += some
            return removed

        return self._keyspace.run(plan)


def _deltas(counts: Counts[Any]) -> Iterator[tuple[bytes, Any]]:
    if isinstance(counts, Mapping):
        return ((to_bytes(gram), to_argument(delta)) for gram, delta in counts.items())
    return ((to_bytes(gram), 1) for gram in counts)
