import asyncio
import inspect
from collections.abc import AsyncIterator

import pytest
import redis.asyncio

from ngram_redis import AsyncTable, Table


class Awaited:
    """An AsyncTable behind blocking calls, so that one test serves both kinds of table."""

    def __init__(self, table, loop):
        self.table, self.loop = table, loop

    def finish(self, result):
        async def collect():
            return [item async for item in result]

        if isinstance(result, AsyncIterator):
            return self.loop.run_until_complete(collect())
        assert inspect.iscoroutine(result)
        return self.loop.run_until_complete(result)

    def __getattr__(self, name):
        return lambda *args, **options: self.finish(getattr(self.table, name)(*args, **options))

    def __getitem__(self, gram):
        return self.finish(self.table[gram])

    def __contains__(self, gram):
        return self.contains(gram)

    def __len__(self):
        return self.length()

    def __iter__(self):
        return iter(self.finish(aiter(self.table)))


@pytest.fixture(
    params=[
        (style, place, protocol, decoding)
        for style in ("sync", "async")
        for place in ("server", "cluster")
        for protocol in ("resp2", "resp3")
        for decoding in ("bytes", "decoded")
    ],
    ids="-".join,
)
def open_table(request):
    """Opens a table by name, through every kind of redis-py client."""
    style, place, protocol, decoding = request.param
    library = redis if style == "sync" else redis.asyncio
    kind = library.Redis if place == "server" else library.RedisCluster
    url = request.getfixturevalue(place).url
    client = kind.from_url(url, protocol=int(protocol[-1]), decode_responses=decoding == "decoded")
    if style == "sync":
        yield lambda name: Table(client, name)
        client.close()
    else:
        loop = asyncio.new_event_loop()
        yield lambda name: Awaited(AsyncTable(client, name), loop)
        loop.run_until_complete(client.aclose())
        loop.close()


@pytest.fixture(params=[None, 5], ids=["plain", "sharded"])
def create(request, open_table):
    """Creates a table, plain or sharded, and opens it afresh so that it has to discover which."""

    def create(name="t", **settings):
        open_table(name).create(shards=request.param, **settings)
        return open_table(name)

    return create
