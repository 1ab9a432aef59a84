"""`Table` and `AsyncTable`: the two ways to run a plan, and the syntax that each can offer."""

from collections.abc import AsyncIterator, Callable, Coroutine, ItemsView, Iterator, Mapping, ValuesView
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, overload

import redis
import redis.asyncio
import redis.asyncio.client
import redis.asyncio.cluster
import redis.client
import redis.cluster

from ._operations import Operations
from ._running import run, run_async
from ._types import Plan, T, Text, V, to_str

P = ParamSpec("P")

PIPELINES = (
    redis.client.Pipeline,
    redis.cluster.ClusterPipeline,
    redis.asyncio.client.Pipeline,
    redis.asyncio.cluster.ClusterPipeline,
)


def _blocking(operation: Callable[Concatenate[Operations[V], P], Plan[T]]) -> Callable[Concatenate["Table[V]", P], T]:
    @wraps(operation)
    def method(table: "Table[V]", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return table._run(operation(table._operations, *args, **kwargs))

    return method


def _awaitable(
    operation: Callable[Concatenate[Operations[V], P], Plan[T]],
) -> Callable[Concatenate["AsyncTable[V]", P], Coroutine[Any, Any, T]]:
    @wraps(operation)
    async def method(table: "AsyncTable[V]", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await table._run(operation(table._operations, *args, **kwargs))

    return method


def _refuse_pipeline(client: object) -> None:
    if isinstance(client, PIPELINES):
        raise TypeError("a table needs the client itself, not a pipeline; methods that take many grams do the batching")


class Table(Mapping[str, V]):
    """A table on a server or a cluster, plain or sharded, that behaves like a `Counter`.

    The type parameter is that of the values: `Table[float]` or `Table[bytes]`, and `int` by default.
    """

    def __init__(self, client: redis.Redis | redis.RedisCluster, name: Text) -> None:
        _refuse_pipeline(client)
        if not isinstance(client, redis.Redis | redis.RedisCluster):
            raise TypeError("Table needs a redis.Redis or redis.RedisCluster; AsyncTable takes the asyncio ones")
        self.client = client
        self.name = name
        self._operations: Operations[V] = Operations(client, name)

    def __repr__(self) -> str:
        return f"<Table {self.name!r}>"

    def __hash__(self) -> int:
        """By identity, so that a table can be a key of `mix`."""
        return object.__hash__(self)

    def _run(self, plan: Plan[T]) -> T:
        return run(self.client, plan)

    create = _blocking(Operations.create)
    drop = _blocking(Operations.drop)
    exists = _blocking(Operations.exists)
    info = _blocking(Operations.info)
    total = _blocking(Operations.total)
    get_many = _blocking(Operations.get_many)
    set = _blocking(Operations.set)
    set_many = _blocking(Operations.set_many)
    delete = _blocking(Operations.delete)
    increment = _blocking(Operations.increment)
    update = _blocking(Operations.update)
    subtract = _blocking(Operations.subtract)
    most_common = _blocking(Operations.most_common)
    expire = _blocking(Operations.expire)
    expire_at = _blocking(Operations.expire_at)
    persist = _blocking(Operations.persist)
    ttl = _blocking(Operations.ttl)
    count = _blocking(Operations.count)
    uncount = _blocking(Operations.uncount)
    next = _blocking(Operations.next)
    score = _blocking(Operations.score)
    score_many = _blocking(Operations.score_many)
    grams = _blocking(Operations.grams)
    grams_many = _blocking(Operations.grams_many)
    score_tokens = _blocking(Operations.score_tokens)
    perplexity = _blocking(Operations.perplexity)
    perplexity_many = _blocking(Operations.perplexity_many)
    decode = _blocking(Operations.decode)
    decode_lattice = _blocking(Operations.decode_lattice)
    cut = _blocking(Operations.cut)
    cut_many = _blocking(Operations.cut_many)
    top = _blocking(Operations.top)
    prune = _blocking(Operations.prune)
    scale = _blocking(Operations.scale)
    compact = _blocking(Operations.compact)
    merge = _blocking(Operations.merge)
    discover = _blocking(Operations.discover)

    @overload
    def get(self, gram: Text, /) -> V | None: ...
    @overload
    def get(self, gram: Text, /, default: T) -> V | T: ...
    def get(self, gram: Text, /, default: object = None) -> object:
        """The gram's value, or `default` if it is absent."""
        return self._run(self._operations.get(gram, default))

    def __getitem__(self, gram: Text) -> V:
        return self._run(self._operations.count_of(gram))

    def __setitem__(self, gram: Text, value: V) -> None:
        # `table[gram] += 1` ends here, and an increment keeps the entry's TTL.
        self._run(self._operations.set(gram, value, keep_ttl=True))

    def __delitem__(self, gram: Text) -> None:
        self._run(self._operations.delete(gram))

    def __contains__(self, gram: object) -> bool:
        return isinstance(gram, str | bytes) and self._run(self._operations.contains(gram))

    def __len__(self) -> int:
        return self._run(self._operations.length())

    def __iter__(self) -> Iterator[str]:
        return (gram for gram, _ in self.scan())

    def scan(self, prefix: Text = "") -> Iterator[tuple[str, V]]:
        """The entries whose grams start with `prefix`, as they were when the iteration began, in no promised order."""
        snapshot = self._run(self._operations.snapshot(prefix))
        try:
            while (page := self._run(snapshot.next_entries())) is not None:
                yield from ((to_str(gram), value) for gram, value in page)
        finally:
            self._run(snapshot.release())

    def items(self) -> ItemsView[str, V]:
        return _Items(self)

    def values(self) -> ValuesView[V]:
        return _Values(self)


# The inherited views would look each gram up by itself, and take an absent gram's 0 for an entry.
class _Items(ItemsView[str, V]):
    _mapping: Table[V]

    def __iter__(self) -> Iterator[tuple[str, V]]:
        return self._mapping.scan()

    def __contains__(self, item: Any) -> bool:
        return item[1] is not None and self._mapping.get(item[0]) == item[1]


class _Values(ValuesView[V]):
    _mapping: Table[V]

    def __iter__(self) -> Iterator[V]:
        return (value for _, value in self._mapping.scan())

    def __contains__(self, value: object) -> bool:
        return any(value == held for held in self)


class AsyncTable(Generic[V]):
    """`Table` for asyncio. Operators cannot be awaited, so it has `contains`, `length`, `set` and `delete`."""

    def __init__(self, client: redis.asyncio.Redis | redis.asyncio.RedisCluster, name: Text) -> None:
        _refuse_pipeline(client)
        if not isinstance(client, redis.asyncio.Redis | redis.asyncio.RedisCluster):
            raise TypeError("AsyncTable needs a redis.asyncio.Redis or RedisCluster; Table takes the blocking ones")
        self.client = client
        self.name = name
        self._operations: Operations[V] = Operations(client, name)

    def __repr__(self) -> str:
        return f"<AsyncTable {self.name!r}>"

    async def _run(self, plan: Plan[T]) -> T:
        return await run_async(self.client, plan)

    create = _awaitable(Operations.create)
    drop = _awaitable(Operations.drop)
    exists = _awaitable(Operations.exists)
    info = _awaitable(Operations.info)
    total = _awaitable(Operations.total)
    get_many = _awaitable(Operations.get_many)
    set = _awaitable(Operations.set)
    set_many = _awaitable(Operations.set_many)
    delete = _awaitable(Operations.delete)
    increment = _awaitable(Operations.increment)
    update = _awaitable(Operations.update)
    subtract = _awaitable(Operations.subtract)
    most_common = _awaitable(Operations.most_common)
    expire = _awaitable(Operations.expire)
    expire_at = _awaitable(Operations.expire_at)
    persist = _awaitable(Operations.persist)
    ttl = _awaitable(Operations.ttl)
    count = _awaitable(Operations.count)
    uncount = _awaitable(Operations.uncount)
    next = _awaitable(Operations.next)
    score = _awaitable(Operations.score)
    score_many = _awaitable(Operations.score_many)
    grams = _awaitable(Operations.grams)
    grams_many = _awaitable(Operations.grams_many)
    score_tokens = _awaitable(Operations.score_tokens)
    perplexity = _awaitable(Operations.perplexity)
    perplexity_many = _awaitable(Operations.perplexity_many)
    decode = _awaitable(Operations.decode)
    decode_lattice = _awaitable(Operations.decode_lattice)
    cut = _awaitable(Operations.cut)
    cut_many = _awaitable(Operations.cut_many)
    top = _awaitable(Operations.top)
    prune = _awaitable(Operations.prune)
    scale = _awaitable(Operations.scale)
    compact = _awaitable(Operations.compact)
    merge = _awaitable(Operations.merge)
    discover = _awaitable(Operations.discover)
    get = _awaitable(Operations.get)
    contains = _awaitable(Operations.contains)
    length = _awaitable(Operations.length)

    def __getitem__(self, gram: Text) -> Coroutine[Any, Any, V]:
        return self._run(self._operations.count_of(gram))

    # Python would otherwise try `in` and `for` through __getitem__.
    __iter__ = None

    async def __aiter__(self) -> AsyncIterator[str]:
        async for gram, _ in self.scan():
            yield gram

    async def scan(self, prefix: Text = "") -> AsyncIterator[tuple[str, V]]:
        """The entries whose grams start with `prefix`, as they were when the iteration began, in no promised order."""
        snapshot = await self._run(self._operations.snapshot(prefix))
        try:
            while (page := await self._run(snapshot.next_entries())) is not None:
                for gram, value in page:
                    yield to_str(gram), value
        finally:
            await self._run(snapshot.release())
