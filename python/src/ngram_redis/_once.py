"""Sends commands at most once, on connections borrowed from a redis-py client. `_delivery.py` keeps the books."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, nullcontext
from typing import Any

import redis
import redis.asyncio
from redis.exceptions import ResponseError

from ._delivery import LOST, OUTAGE, Delivery, Parcel
from ._types import Command

# A pool wants a command's name before redis-py 5.3, and warns of one from then on.
POOL_ARGUMENTS = ("NGRAM.INCRBY",) if redis.VERSION[:2] < (5, 3) else ()


def send_once(client: Any, commands: list[Command]) -> list[Any]:
    delivery = Delivery(commands, client if isinstance(client, redis.RedisCluster) else None)
    try:
        while True:
            _exchange(client, delivery.parcels())
            if delivery.is_over():
                break
            time.sleep(delivery.pause)
            if delivery.needs_fresh_slots:
                client.nodes_manager.initialize()
    except OUTAGE as error:
        delivery.give_up(error)
    return delivery.replies()


def _exchange(client: Any, parcels: list[Parcel]) -> None:
    """Writes to every node before it reads from any, so that they work at the same time."""
    with ExitStack() as borrowed:
        awaited = []
        for parcel in parcels:
            try:
                owner = client.get_redis_connection(parcel.node) if parcel.node else client
                connection = borrowed.enter_context(_borrow(owner))
            except LOST as error:
                parcel.was_not_sent(error)
                continue
            commands = parcel.on_the_wire()
            try:
                connection.send_packed_command(connection.pack_commands(commands))
            except LOST as error:
                parcel.was_sent(error)
            else:
                awaited.append((parcel, connection, len(commands)))
        for parcel, connection, expected in awaited:
            try:
                while len(parcel.replies) < expected:
                    try:
                        parcel.replies.append(connection.read_response(disable_decoding=True))
                    except ResponseError as refusal:
                        parcel.replies.append(refusal)
            except LOST as error:
                connection.disconnect()
                parcel.was_sent(error)
            else:
                parcel.was_sent()


@contextmanager
def _borrow(client: Any) -> Iterator[Any]:
    """A live connection of a client for one server: its only one, or one from its pool."""
    with ExitStack() as held:
        if connection := client.connection:
            held.enter_context(getattr(client, "single_connection_lock", nullcontext()))
            connection.connect()
        else:
            connection = client.connection_pool.get_connection(*POOL_ARGUMENTS)
            held.callback(client.connection_pool.release, connection)
        try:
            yield connection
        except BaseException:
            # Replies that are left unread would be taken for those of the next command.
            connection.disconnect()
            raise


async def send_once_async(client: Any, commands: list[Command]) -> list[Any]:
    await client.initialize()
    delivery = Delivery(commands, client if isinstance(client, redis.asyncio.RedisCluster) else None)
    try:
        while True:
            exchanges = [_exchange_async(client, parcel) for parcel in delivery.parcels()]
            await (exchanges[0] if len(exchanges) == 1 else asyncio.gather(*exchanges))
            if delivery.is_over():
                break
            await asyncio.sleep(delivery.pause)
            if delivery.needs_fresh_slots:
                await client.nodes_manager.initialize()
    except OUTAGE as error:
        delivery.give_up(error)
    return delivery.replies()


async def _exchange_async(client: Any, parcel: Parcel) -> None:
    report: Callable[[Exception], None] = parcel.was_not_sent
    try:
        async with _borrow_async(client, parcel.node) as connection:
            commands = parcel.on_the_wire()
            report = parcel.was_sent
            await connection.send_packed_command(connection.pack_commands(commands))
            while len(parcel.replies) < len(commands):
                try:
                    parcel.replies.append(await connection.read_response(disable_decoding=True))
                except ResponseError as refusal:
                    parcel.replies.append(refusal)
    except LOST as error:
        report(error)
    else:
        parcel.was_sent()


@asynccontextmanager
async def _borrow_async(client: Any, node: Any) -> AsyncIterator[Any]:
    """A live connection to a cluster's node, or else to the client's one server."""
    async with AsyncExitStack() as held:
        if node:
            connection = node.acquire_connection()
            held.callback(getattr(node, "release", None) or node._free.append, connection)
        elif connection := client.connection:
            await held.enter_async_context(client._single_conn_lock)
        else:
            connection = await client.connection_pool.get_connection(*POOL_ARGUMENTS)
            held.push_async_callback(client.connection_pool.release, connection)
        try:
            if connection.is_connected and await _was_closed(connection, from_pool=not (node or client.connection)):
                await connection.disconnect()
            await connection.connect()
            yield connection
        except BaseException:
            await connection.disconnect(nowait=True)
            raise


async def _was_closed(connection: Any, from_pool: bool) -> bool:
    """Whether the server closed the connection while it lay idle. A write on it would have an unknown outcome."""
    # From version 8, redis-py can tell, and its pools have already asked.
    if hasattr(connection, "can_read"):
        return not from_pool and bool(await connection.can_read())
    return bool(connection._reader.at_eof() or connection._writer.is_closing())
