"""Carries out one round of a plan through a redis-py client, blocking or asyncio. Errors come among the replies."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from ._connections import deliver, deliver_async, refresh, refresh_async
from ._errors import FAILURES
from ._types import Command, T

# A pool that has been given fewer connections than redis-py's default is taken to have none to spare.
AMPLE_CONNECTIONS = 100
# Calls that run side by side keep the server busy anyway, and must not drain the pool. So one at a time has two lanes.
_second_lane = threading.Lock()


def send(client: Any, commands: list[Command]) -> list[Any]:
    try:
        match commands:
            case []:
                return []
            case [("PAUSE", seconds)]:
                time.sleep(seconds)
            case [("REFRESH",)]:
                refresh(client)
            case _:
                return (_send_in_lanes if _are_scores(commands) else deliver)(client, commands)
        return [None]
    except FAILURES as error:
        return [error] * len(commands)


async def send_async(client: Any, commands: list[Command]) -> list[Any]:
    try:
        match commands:
            case []:
                return await asyncio.sleep(0, [])
            case [("PAUSE", seconds)]:
                await asyncio.sleep(seconds)
            case [("REFRESH",)]:
                await refresh_async(client)
            case _:
                return await (_send_in_lanes_async if _are_scores(commands) else deliver_async)(client, commands)
        return [None]
    except FAILURES as error:
        return [error] * len(commands)


def _are_scores(commands: list[Command]) -> bool:
    return len(commands) > 1 and all(command[0] == "NGRAM.SCORE" for command in commands)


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
                (replies[index],) = deliver(client, [command])
                if isinstance(replies[index], Exception):
                    return
        finally:
            waiting.clear()

    with _lanes(client) as lanes, ThreadPoolExecutor(1) as helper:
        second = helper.submit(lane) if lanes > 1 else None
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
                (replies[index],) = await deliver_async(client, [command])
                if isinstance(replies[index], Exception):
                    return
        finally:
            waiting.clear()

    with _lanes(client) as lanes:
        await asyncio.gather(*(lane() for _ in range(lanes)))
    return replies


def _take(waiting: deque[T]) -> T | None:
    """Another thread may empty the queue at any moment, so it is no use looking first."""
    try:
        return waiting.popleft()
    except IndexError:
        return None


@contextmanager
def _lanes(client: Any) -> Iterator[int]:
    """How many connections to use. One for a cluster's client, whose limits on connections lie out of sight."""
    pool = getattr(client, "connection_pool", None)
    is_ample = pool is not None and client.connection is None and pool.max_connections >= AMPLE_CONNECTIONS
    has_second = is_ample and _second_lane.acquire(blocking=False)
    try:
        yield 1 + has_second
    finally:
        if has_second:
            _second_lane.release()
