"""Every operation on a table, written once as a plan. `_tables.py` makes methods of them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, repeat, tee
from numbers import Number
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeGuard, cast, runtime_checkable

from redis.exceptions import ResponseError

from . import _decode, _discover, _language, _merge, _ranking, _removal
from ._connections import cluster_of
from ._errors import UnknownOutcomeError
from ._jobs import Job
from ._keyspace import COMMAND_GRAMS, ROUND_COMMANDS, Keyspace, look_up
from ._layout import Layout
from ._snapshot import Snapshot, count_entries
from ._staging import Draft
from ._types import (
    Decoded,
    Decoding,
    Discovery,
    Duration,
    ModelScoring,
    Moment,
    Plan,
    Progress,
    Scoring,
    Text,
    TokenScore,
    V,
    batched,
    milliseconds,
    no_progress,
    not_one,
    options,
    several,
    to_argument,
    to_bytes,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


@runtime_checkable
class Series(Protocol):
    """What is needed of a pandas Series, which has `items` but is no Mapping."""

    @property
    def ndim(self) -> int: ...
    def items(self) -> Iterable[tuple[Any, Any]]: ...
    def __iter__(self) -> Iterator[Any]: ...


class Named(Protocol):
    """A `Table` or an `AsyncTable`."""

    @property
    def client(self) -> object: ...
    @property
    def name(self) -> Text: ...


# Mapping is invariant in its key, so `Mapping[Text, V]` would refuse a `dict[str, int]`.
Counts = Mapping[str, V] | Mapping[bytes, V] | Series | Iterable[Text]
# Some grams, and their values.
Columns = tuple[Iterable[Text], Iterable[Any]]


class Operations(Generic[V]):
    def __init__(self, client: object, name: Text) -> None:
        self._client = client
        self._keyspace = Keyspace(to_bytes(name), cluster_of(client))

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
        model: int | None = None,
        lowercase: bool = False,
        break_punctuation: bool = False,
        ignore_spaces: bool = False,
        markers: bool = False,
        order: int | None = None,
    ) -> Plan[None]:
        """Creates the table with NGRAM.CREATE's options, and its shards. It is an error if the table exists."""
        settings = options(values=values, tokens=tokens, ids=ids, model=model)
        settings += options(layout=layout, bits=bits, capacity=capacity, prefix=prefix)
        settings += options(
            lowercase=lowercase,
            breakpunctuation=break_punctuation,
            ignorespaces=ignore_spaces,
            markers=markers,
            order=order,
        )
        self._keyspace.forget()
        if shards is None:
            yield [("NGRAM.CREATE", self._keyspace.name, *settings)]
            return

        def plan() -> Plan[None]:
            draft = yield from Draft.begin(job, settings, shards)
            yield from draft.swap_in((yield from draft.stage(settings)), "NX")

        job = Job(self._keyspace)
        try:
            yield from job.run(plan())
        except UnknownOutcomeError as error:
            raise UnknownOutcomeError(f"the table is either whole or absent ({error.__cause__})") from error.__cause__

    def drop(self, *, purge: bool = False) -> Plan[bool]:
        """Removes the table and its shards; false if there was none. `purge` removes borrowed buckets too."""
        self._keyspace.forget()
        return _removal.drop(self._keyspace.name, self._keyspace.cluster, purge)

    def exists(self) -> Plan[bool]:
        """Whether the table's key exists. A missing table reads as an empty one."""
        (found,) = yield [("EXISTS", self._keyspace.name)]
        return bool(found)

    def info(self) -> Plan[dict[str, Any]]:
        """NGRAM.INFO, with the tallies of a sharded table added up."""

        def plan(layout: Layout) -> Plan[dict[str, Any]]:
            return layout.info | ((yield from layout.tallies()) if layout.is_sharded else {})

        yield from self._keyspace.look_up()
        return (yield from self._keyspace.run(plan))

    def length(self) -> Plan[int]:
        """How many entries there are. A HASHES table keeps no tally, so it is scanned."""
        return self._keyspace.run(count_entries)

    def total(self) -> Plan[int]:
        """The exact sum of the counts of a packed INT table."""
        total: int | None = (yield from self.info()).get("total")
        if total is None:
            raise ResponseError("only a packed INT table keeps a total; add up values() instead")
        return total

    # Entries

    def get(self, gram: Text, default: Any = None) -> Plan[V | None]:
        """The gram's value, or `default` if it is absent."""
        value: V | None = yield from self._keyspace.on_gram("NGRAM.GET", to_bytes(gram))
        return default if value is None else value

    def count_of(self, gram: Text) -> Plan[V]:
        """The gram's value. An absent gram counts 0, as in a Counter, but is a KeyError in a BYTES table."""

        def plan(layout: Layout) -> Plan[Any]:
            value = yield from layout.ask("NGRAM.GET", layout.key_of(encoded), encoded)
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
        for batch in batched(not_one(grams), COMMAND_GRAMS * ROUND_COMMANDS):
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

    def set_many(self, entries: Mapping[str, V] | Mapping[bytes, V] | Series | Iterable[tuple[Text, V]]) -> Plan[int]:
        """Overwrites entries from a mapping, a pandas Series or any number of pairs. Returns how many were new."""
        is_labelled = _is_labelled(entries, (Number, str, bytes))
        return self._keyspace.write("NGRAM.MSET", *(_columns_of if is_labelled else _unzipped)(cast(Any, entries)))

    def delete(self, *grams: Text) -> Plan[int]:
        """Removes entries, and returns how many there were."""
        return self._keyspace.write("NGRAM.DEL", several(grams))

    def increment(
        self, gram: Text, delta: V | int = 1, *, floor: V | None = None, ttl: Duration | None = None
    ) -> Plan[V | None]:
        """Adds atomically and returns the new value; or returns None, changing nothing, if it were below `floor`.

        An entry that has no TTL is given `ttl`, so it counts over a window that opens with its first increment.
        """
        arguments = [to_argument(delta), *options(min=floor, px=None if ttl is None else milliseconds(ttl))]
        reply = yield from self._keyspace.on_gram("NGRAM.INCRBY", to_bytes(gram), *arguments)
        return cast("V | None", float(reply) if isinstance(reply, bytes) else reply)

    def update(self, counts: Counts[V]) -> Plan[None]:
        """Adds the counts of a mapping or a pandas Series, or 1 for each gram of an iterable, like a Counter."""
        yield from self._keyspace.write("NGRAM.MINCRBY", *_deltas(counts))

    def subtract(self, counts: Counts[V]) -> Plan[None]:
        """The opposite of `update`. Counts may reach zero and below."""
        grams, deltas = _deltas(counts)
        # NumPy's unsigned numbers would wrap around.
        yield from self._keyspace.write("NGRAM.MINCRBY", grams, (-cast(float, to_argument(delta)) for delta in deltas))

    def snapshot(self, prefix: Text) -> Plan[Snapshot]:
        command = ("NGRAM.SCAN", *options(prefix=to_bytes(prefix) or None))
        return self._keyspace.run(partial(Snapshot.take, command=command))

    # The whole table

    def top(
        self, count: int = 10, *, prefix: Text | None = None, like: Text | None = None, order: int | None = None
    ) -> Plan[list[tuple[str, V]]]:
        """The `count` highest entries, ties in byte order, among those of one `order` or of all.

        `prefix` keeps the grams that start with it, and `like` those that fit a pattern, where `*` is any one token.
        """
        start, pattern = (None if text is None else to_bytes(text) for text in (prefix, like))
        return self._keyspace.run(partial(_ranking.top, count=count, prefix=start, like=pattern, order=order))

    def most_common(self, n: int | None = None) -> Plan[list[tuple[str, V]]]:
        """The `n` highest entries, or all, ties in byte order. Where `top` cannot answer, the table is scanned."""
        return self._keyspace.run(partial(_ranking.most_common, count=n))

    def prune(self, minimum: V | int, *, order: int | None = None, job: str | None = None) -> Plan[int]:
        """Removes values below `minimum`, of one `order` or of all. Returns how many."""
        return Job(self._keyspace, job).edit(options(min=minimum, order=order))

    def scale(self, factor: float, *, floor: V | int | None = None, job: str | None = None) -> Plan[int]:
        """Multiplies every value, rounding integers toward zero. Removes results below `floor`; returns how many."""
        return Job(self._keyspace, job).edit(["SCALE", to_argument(factor), *options(min=floor)])

    def compact(self) -> Plan[None]:
        """Has the server pack the table anew in the background, however little it wastes. `info` shows the progress."""
        yield from self._keyspace.run(lambda layout: layout.on_each_key("NGRAM.COMPACT"))

    def merge(
        self,
        sources: Iterable[Text | Named],
        weights: Iterable[float] | None = None,
        *,
        replace: bool = False,
        add: bool = False,
        floor: float | None = None,
        job: str | None = None,
        progress: Progress = no_progress,
    ) -> Plan[int]:
        """Makes this table the weighted sum of others, less the sums below `floor`. Returns how many entries it has.

        If this table exists it needs `replace`, and may then be a source itself, or `add`, which makes it one.
        Models of one order, with no `weights` or `floor`, give the model of all their sentences.
        """
        if isinstance(sources, Mapping | str | bytes) or hasattr(sources, "client"):
            raise TypeError("expected several tables or names, such as a list, not one")
        names = [self._name_of(source) for source in sources]
        factors = None if weights is None else [to_argument(weight) for weight in weights]
        return _merge.merge(Job(self._keyspace, job), names, factors, replace, add, floor, progress)

    def _name_of(self, table: Text | Named) -> bytes:
        if isinstance(table, str | bytes):
            return to_bytes(table)
        if table.client is not self._client:
            raise ValueError(f"{table!r} has another client; if it is in this table's database, give its name")
        return to_bytes(table.name)

    def discover(
        self,
        *,
        min_count: int = 3,
        min_pmi: float = 4.0,
        min_entropy: float = 1.5,
        exclude: Iterable[Text] = (),
        punctuation: bool = False,
        numbers: bool = False,
        progress: Progress = no_progress,
    ) -> Plan[list[Discovery]]:
        """The grams whose parts stick together and whose neighbours vary, most frequent first: words and phrases."""
        criteria = _discover.Criteria(
            min_count, min_pmi, min_entropy, frozenset(several(exclude)), punctuation, numbers
        )
        return self._keyspace.run(partial(_discover.discover, criteria=criteria, progress=progress))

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

    def count(self, texts: Iterable[Text], order: int | None = None, *, skip_bad: bool = False) -> Plan[int]:
        """Adds 1 to each 1..`order`-gram of any number of texts. Returns how many grams were counted.

        A model, or a table that was created with an `order`, needs none. A text that the table refuses is named in the
        error; `skip_bad` leaves it out and goes on.
        """
        return _language.count(self._keyspace, several(texts), order, skip_bad)

    def uncount(self, texts: Iterable[Text], order: int | None = None) -> Plan[int]:
        """Undoes `count` of the same texts, in one command. If a count would go below 0, nothing is changed."""
        return _language.uncount(self._keyspace, list(several(texts)), order)

    def grams(self, text: Text, order: int) -> Plan[list[list[V | None]]]:
        """For each token of the text, the values of the grams of 1, 2, ... `order` tokens that start there."""
        return (yield from self.grams_many([text], order))[0]

    def grams_many(self, texts: Iterable[Text], order: int) -> Plan[list[list[list[V | None]]]]:
        """`grams` for many texts."""
        return _language.grams(self._keyspace, several(texts), order)

    def next(
        self,
        context: Text = "",
        top: int | None = 10,
        *,
        partial: Text = "",
        backoff: bool = False,
        markers: bool = False,
    ) -> Plan[list[tuple[str, V]]]:
        """The `top` (None: all) most frequent tokens that follow `context` and start with `partial`.

        With `backoff`, a context that has no such token loses its first, until one has. With `markers`, the marker
        that ends a sentence may be among them.
        """
        before, typed = to_bytes(context), to_bytes(partial)
        return self._keyspace.run(lambda layout: _ranking.continuations(layout, before, top, typed, backoff, markers))

    def score(self, text: Text, **settings: "Unpack[Scoring]") -> Plan[float]:
        """The text's log10 probability under a model, or else its log10 Stupid Backoff score. See NGRAM.SCORE."""
        return (yield from self.score_many([text], **settings))[0]

    def score_many(
        self, texts: Iterable[Text], *, skip_bad: bool = False, **settings: "Unpack[Scoring]"
    ) -> Plan[list[float]]:
        """`score` for many texts. One that cannot be scored is named in the error, or with `skip_bad` is NaN."""
        return _language.score(self._keyspace, several(texts), self._arguments(settings), skip_bad)

    def score_tokens(self, text: Text, **settings: "Unpack[Scoring]") -> Plan[list[TokenScore]]:
        """What each token adds to `score`."""
        return self._keyspace.run(
            partial(_language.score_tokens, text=to_bytes(text), arguments=self._arguments(settings))
        )

    def perplexity(self, text: Text, **settings: "Unpack[ModelScoring]") -> Plan[float]:
        """A model's perplexity on the text. Unlike a score, it compares texts of different lengths."""
        return (yield from self.perplexity_many([text], **settings))[0]

    def perplexity_many(
        self, texts: Iterable[Text], *, skip_bad: bool = False, **settings: "Unpack[ModelScoring]"
    ) -> Plan[list[float]]:
        """`perplexity` for many texts, with `skip_bad` as in `score_many`."""
        return _language.score(self._keyspace, several(texts), [*self._arguments(settings), "PERPLEXITY"], skip_bad)

    def decode(self, slots: Iterable[Text | Iterable[Text]], **settings: "Unpack[Decoding]") -> Plan[list[Decoded]]:
        """The likeliest texts that take one candidate from each slot, the best first.

        A slot is a list of candidates, of any number of tokens each, or a string whose tokens are the candidates.
        """
        listed: list[_decode.Slot] = [
            slot if isinstance(slot, str | bytes) else list(slot) for slot in not_one(cast(Any, slots))
        ]
        return self._keyspace.run(partial(_decode.of_slots, slots=listed, arguments=self._arguments(settings)))

    def decode_lattice(
        self, edges: Iterable[tuple[int, int, Text, float]], **settings: "Unpack[Decoding]"
    ) -> Plan[list[Decoded]]:
        """`decode` over the paths from node 0 to the highest. An edge is its two nodes, a text, and a log10 to add."""
        return self._keyspace.run(partial(_decode.of_edges, edges=list(edges), arguments=self._arguments(settings)))

    def cut(self, text: Text) -> Plan[list[str]]:
        """The likeliest way to cut a text into this table's grams. The pieces join to the text."""
        return (yield from self.cut_many([text]))[0]

    def cut_many(self, texts: Iterable[Text]) -> Plan[list[list[str]]]:
        """`cut` for many texts."""
        return _language.cut(self._keyspace, several(texts))

    def _arguments(self, settings: Mapping[str, Any]) -> list[object]:
        """The options of SCORE or DECODE."""
        named = dict(settings)
        mix = [(self._name_of(model), to_argument(weight)) for model, weight in (named.pop("mix", None) or {}).items()]
        words = options(nostart=not named.pop("start", True), noend=not named.pop("end", True), **named)
        return ["MIX", len(mix), *chain.from_iterable(mix), *words] if mix else words


def _deltas(counts: Counts[Any]) -> Columns:
    return _columns_of(counts) if _is_labelled(counts, (Number,)) else _unzipped(zip(counts, repeat(1)))


def _columns_of(entries: Series) -> Columns:
    # Making a tuple of each entry would take longer than all the rest that the client does for it.
    return (entries.keys(), entries.values()) if isinstance(entries, dict) else _unzipped(entries.items())


def _unzipped(entries: Iterable[tuple[Text, Any]]) -> Columns:
    first, second = tee(entries)
    return (gram for gram, _ in first), (value for _, value in second)


def _is_labelled(data: Iterable[Any], value_types: tuple[type, ...]) -> TypeGuard[Series]:
    """Whether `items` gives grams with their values. A Series of anything else, such as words, is just an iterable."""
    if isinstance(data, Mapping):
        return True
    return isinstance(data, Series) and data.ndim == 1 and isinstance(next(iter(data), None), value_types)
