"""Sends one round of commands through a redis-py client, blocking or asyncio. Errors come back among the replies."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from redis.client import NEVER_DECODE
from redis.exceptions import RedisClusterException, RedisError

from ._delivery import is_unrepeatable
from ._once import send_once, send_once_async
from ._types import Command, T

# Grams are arbitrary bytes, so replies bypass the client's `decode_responses`.
RAW: dict[str, Any] = {NEVER_DECODE: True}
# A pool that has been given fewer connections than redis-py's default is taken to have none to spare.
AMPLE_CONNECTIONS = 100


def send(client: Any, commands: list[Command]) -> list[Any]:
    try:
        if not commands:
            return []
        if is_unrepeatable(commands[0]):
            return send_once(client, commands)
        if len(commands) == 1:
            return [client.execute_command(*commands[0], **_options(commands[0]))]
        if commands[0][0] == "NGRAM.SCORE":
            return _send_in_lanes(client, commands)
        return list(_pipeline(client, commands).execute(raise_on_error=False))
    except (RedisError, RedisClusterException) as error:
        return [error] * len(commands)


async def send_async(client: Any, commands: list[Command]) -> list[Any]:
    try:
        if not commands:
            return await asyncio.sleep(0, [])
        if is_unrepeatable(commands[0]):
            return await send_once_async(client, commands)
        if len(commands) == 1:
            return [await client.execute_command(*commands[0], **_options(commands[0]))]
        if commands[0][0] == "NGRAM.SCORE":
            return await _send_in_lanes_async(client, commands)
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


def _send_in_lanes(client: Any, commands: list[Command]) -> list[Any]:
    """Keeps two commands in flight, so that the server's worker threads score while Python packs and parses.

    Each has its own connection. In a pipeline the server would run them one after the other, and Valkey 9 can stop
    reading a long pipeline behind a command that has waited for a worker.
    """
    waiting, replies = deque(enumerate(commands)), [None] * len(commands)

    def lane() -> None:
        try:
            while taken := _take(waiting):
                index, command = taken
                replies[index] = client.execute_command(*command, **RAW)
        finally:
            waiting.clear()

    with ThreadPoolExecutor(1) as helper:
        second = helper.submit(lane) if _has_a_spare_connection(client) else None
        lane()
        if second:
            second.result()
    return replies


async def _send_in_lanes_async(client: Any, commands: list[Command]) -> list[Any]:
    waiting, replies = deque(enumerate(commands)), [None] * len(commands)

    async def lane() -> None:
        try:
            while waiting:
                index, command = waiting.popleft()
                replies[index] = await client.execute_command(*command, **RAW)
        finally:
            waiting.clear()

    await asyncio.gather(*(lane() for _ in range(1 + _has_a_spare_connection(client))))
    return replies


def _take(waiting: deque[T]) -> T | None:
    """Another thread may empty the queue at any moment, so it is no use looking first."""
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _has_a_spare_connection(client: Any) -> bool:
    """Never for a cluster's client, whose limits on connections lie out of sight."""
    pool = getattr(client, "connection_pool", None)
    return pool is not None and client.connection is None and pool.max_connections >= AMPLE_CONNECTIONS
