"""Sends a round of commands on connections borrowed from a redis-py client. `_delivery.py` keeps the books."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, nullcontext, suppress
from typing import Any

import redis
import redis.asyncio
from redis.exceptions import ResponseError

from ._delivery import Delivery, Parcel
from ._errors import LOST, OUTAGE
from ._types import Command

# A pool wants a command's name before redis-py 5.3, and warns of one from then on.
POOL_ARGUMENTS = ("NGRAM.INCRBY",) if redis.VERSION[:2] < (5, 3) else ()


def cluster_of(client: Any) -> Any:
    """The client itself if it is a cluster's, and else None."""
    return client if hasattr(client, "nodes_manager") else None


def deliver(client: Any, commands: list[Command]) -> list[Any]:
    delivery = Delivery(commands, cluster_of(client))
    while True:
        _exchange(client, delivery.parcels())
        if delivery.is_over():
            return delivery.replies()
        time.sleep(delivery.pause)
        if not delivery.follow_redirects():
            with suppress(*OUTAGE):
                refresh(client)


def refresh(cluster: Any) -> None:
    cluster.nodes_manager.initialize()


def _exchange(client: Any, parcels: list[Parcel]) -> None:
    """Writes to every node before it reads from any, so that they work at the same time."""
    with ExitStack() as borrowed:
        talks = []
        for parcel in parcels:
            try:
                owner = client.get_redis_connection(parcel.node) if parcel.node else client
                talks.append((parcel, borrowed.enter_context(_borrow(owner)), parcel.on_the_wire()))
            except LOST as error:
                parcel.was_not_sent(error)
        for parcel, connection, commands in talks:
            if not parcel.is_retried_by_the_client:
                try:
                    connection.send_packed_command(connection.pack_commands(commands))
                except LOST as error:
                    parcel.failure = error
        for parcel, connection, commands in talks:
            try:
                if parcel.is_retried_by_the_client:
                    _talk_with_retries(connection, parcel, commands)
                elif not parcel.failure:
                    _read(connection, parcel, len(commands))
            except LOST as error:
                connection.disconnect()
                parcel.failure = error
            parcel.was_sent()


def _talk_with_retries(connection: Any, parcel: Parcel, commands: list[Command]) -> None:
    def talk() -> None:
        parcel.replies.clear()
        connection.send_packed_command(connection.pack_commands(commands))
        _read(connection, parcel, len(commands))

    connection.retry.call_with_retry(talk, lambda error: connection.disconnect())


def _read(connection: Any, parcel: Parcel, expected: int) -> None:
    while len(parcel.replies) < expected:
        try:
            # Grams are arbitrary bytes, so replies bypass the client's `decode_responses`.
            parcel.replies.append(connection.read_response(disable_decoding=True))
        except ResponseError as refusal:
            parcel.replies.append(refusal)


@contextmanager
def _borrow(client: Any) -> Iterator[Any]:
    """A live connection of a client for one server: its only one, or one from its pool."""
    only = client.connection
    with getattr(client, "single_connection_lock", nullcontext()) if only else nullcontext():
        connection = only or client.connection_pool.get_connection(*POOL_ARGUMENTS)
        try:
            if only:
                connection.connect()
            yield connection
        except BaseException:
            # Replies that are left unread would be taken for those of the next command.
            connection.disconnect()
            raise
        finally:
            if not only:
                client.connection_pool.release(connection)


async def deliver_async(client: Any, commands: list[Command]) -> list[Any]:
    await client.initialize()
    delivery = Delivery(commands, cluster_of(client))
    while True:
        exchanges = [_exchange_async(client, parcel) for parcel in delivery.parcels()]
        await (exchanges[0] if len(exchanges) == 1 else asyncio.gather(*exchanges))
        if delivery.is_over():
            return delivery.replies()
        await asyncio.sleep(delivery.pause)
        if not delivery.follow_redirects():
            with suppress(*OUTAGE):
                await refresh_async(client)


async def refresh_async(cluster: Any) -> None:
    # Before version 7, two refreshes at once would close each other's connections.
    async with cluster._lock:
        await cluster.nodes_manager.initialize()


async def _exchange_async(client: Any, parcel: Parcel) -> None:
    commands, is_connected = parcel.on_the_wire(), False

    async def talk() -> None:
        parcel.replies.clear()
        await connection.send_packed_command(connection.pack_commands(commands))
        while len(parcel.replies) < len(commands):
            try:
                parcel.replies.append(await connection.read_response(disable_decoding=True))
            except ResponseError as refusal:
                parcel.replies.append(refusal)

    try:
        async with _borrow_async(client, parcel.node) as connection:
            is_connected = True
            if parcel.is_retried_by_the_client:
                await connection.retry.call_with_retry(talk, lambda error: connection.disconnect())
            else:
                await talk()
    except LOST as error:
        if not is_connected:
            return parcel.was_not_sent(error)
        parcel.failure = error
    return parcel.was_sent()


@asynccontextmanager
async def _borrow_async(client: Any, node: Any) -> AsyncIterator[Any]:
    """A live connection to a cluster's node, or else to the client's one server."""
    async with AsyncExitStack() as held:
        if node:
            connection = await held.enter_async_context(_out_of_the_nodes_reach(client, node))
        elif connection := client.connection:
            await held.enter_async_context(client._single_conn_lock)
        else:
            connection = await client.connection_pool.get_connection(*POOL_ARGUMENTS)
            held.push_async_callback(client.connection_pool.release, connection)
        try:
            if connection.is_connected and await _was_closed(connection, from_pool=not (node or client.connection)):
                await connection.disconnect()
            if not connection.is_connected:
                await connection.connect()
            yield connection
        except BaseException:
            await connection.disconnect(nowait=True)
            raise


@asynccontextmanager
async def _out_of_the_nodes_reach(cluster: Any, node: Any) -> AsyncIterator[Any]:
    """A connection that the node forgets while it is in use.

    When any task's command is redirected or fails, redis-py may close every connection that its nodes know of. An
    increment that was in flight on one of them would be left with an unknown outcome.
    """
    connection = node.acquire_connection()
    node._connections.remove(connection)
    node.max_connections -= 1
    try:
        yield connection
    finally:
        node.max_connections += 1
        if cluster.get_node(node_name=node.name) is node and not cluster._initialize:
            node._connections.append(connection)
            (getattr(node, "release", None) or node._free.append)(connection)
        else:
            await connection.disconnect(nowait=True)


async def _was_closed(connection: Any, from_pool: bool) -> bool:
    """Whether the server closed the connection while it lay idle. A write on it would have an unknown outcome."""
    # From version 8, redis-py can tell, and its pools have already asked.
    if hasattr(connection, "can_read"):
        return not from_pool and bool(await connection.can_read())
    return bool(connection._reader.at_eof() or connection._writer.is_closing())
