"""Sends one round of commands through a redis-py client, blocking or asyncio. Errors come back among the replies."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, nullcontext
from typing import Any

import redis
import redis.asyncio
from redis.client import NEVER_DECODE
from redis.exceptions import RedisClusterException, RedisError, ResponseError

from ._delivery import LOST, OUTAGE, Delivery, Parcel, is_unrepeatable
from ._types import Command

# Grams are arbitrary bytes, so replies bypass the client's `decode_responses`.
RAW: dict[str, Any] = {NEVER_DECODE: True}
# A pool wants a command's name before redis-py 5.3, and warns of one from then on.
POOL_ARGUMENTS = ("NGRAM.INCRBY",) if redis.VERSION[:2] < (5, 3) else ()


def send(client: Any, commands: list[Command]) -> list[Any]:
    try:
        if not commands:
            return []
        if is_unrepeatable(commands[0]):
            return _send_once(client, commands)
        if len(commands) == 1:
            return [client.execute_command(*commands[0], **_options(commands[0]))]
        return list(_pipeline(client, commands).execute(raise_on_error=False))
    except (RedisError, RedisClusterException) as error:
        return [error] * len(commands)


async def send_async(client: Any, commands: list[Command]) -> list[Any]:
    try:
        if not commands:
            return await asyncio.sleep(0, [])
        if is_unrepeatable(commands[0]):
            return await _send_once_async(client, commands)
        if len(commands) == 1:
            return [await client.execute_command(*commands[0], **_options(commands[0]))]
        return list(await _pipeline(client, commands).execute(raise_on_error=False))
    except (RedisError, RedisClusterException) as error:
        return [error] * len(commands)


def _options(command: Command) -> dict[str, Any]:
    # Client-side caching keeps the replies of EXISTS, and before redis-py 8.2 fails unless it is told their keys.
    return RAW | {"keys": [command[1]]} if command[0] == "EXISTS" else RAW


def _pipeline(client: Any, commands: list[Command]) -> Any:
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command, **RAW)
    return pipeline


def _send_once(client: Any, commands: list[Command]) -> list[Any]:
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


async def _send_once_async(client: Any, commands: list[Command]) -> list[Any]:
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
            # Unlike a pool, a node does not check whether the server has closed a connection while it lay idle.
            can_read = getattr(connection, "can_read", None) or connection.can_read_destructive
            if node and connection.is_connected and await can_read():
                await connection.disconnect()
            await connection.connect()
            yield connection
        except BaseException:
            await connection.disconnect(nowait=True)
            raise
