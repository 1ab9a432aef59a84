import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator
from urllib.parse import urlsplit

import pytest
import redis.asyncio

from harness import Cluster
from ngram_redis import AsyncTable, Table


class Awaited:
    """An AsyncTable behind blocking calls, so that one test serves both kinds of table."""

    def __init__(self, table, loop):
        self.table, self.loop = table, loop
        self.client, self.name = table.client, table.name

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


@pytest.fixture(params=["sync", "async"])
def style(request):
    return request.param


@pytest.fixture
def connect(style):
    """`connect(server, cluster or Sentinel, **options)` makes a client, and returns what opens its tables."""
    with contextlib.ExitStack() as cleanup:
        loop = cleanup.enter_context(contextlib.closing(asyncio.new_event_loop()))

        def connect(place, **options):
            library = redis if style == "sync" else redis.asyncio
            kind = library.RedisCluster if isinstance(place, Cluster) else library.Redis
            if isinstance(place, library.Sentinel):
                client = place.master_for("main")
            else:
                client = kind(**{"host": "127.0.0.1", "port": urlsplit(place.url).port} | options)
            if style == "sync":
                cleanup.callback(client.close)
                return lambda name: Table(client, name)
            cleanup.callback(lambda: loop.run_until_complete(client.aclose()))
            return lambda name: Awaited(AsyncTable(client, name), loop)

        yield connect


@pytest.fixture(params=["server", "cluster"])
def place(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["resp2-bytes", "resp2-decoded", "resp3-bytes", "resp3-decoded"])
def open_table(request, connect, place):
    """Opens a table by name, through every kind of redis-py client."""
    protocol, decoding = request.param.split("-")
    return connect(place, protocol=int(protocol[-1]), decode_responses=decoding == "decoded")


@pytest.fixture(params=[None, 5], ids=["plain", "sharded"])
def create(request, open_table):
    """Creates a table, plain or sharded, and opens it afresh so that it has to discover which."""

    def create(name="t", **settings):
        open_table(name).create(shards=request.param, **settings)
        return open_table(name)

    return create
