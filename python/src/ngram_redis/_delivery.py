"""The bookkeeping for commands that must run at most once. `_once.py` does the I/O.

redis-py sends a command again when its reply does not come, which would apply an increment twice. So these commands go
out on a borrowed connection instead, and are sent again only when it is certain that they did not run.
"""

import time
from dataclasses import dataclass, field
from typing import Any

from redis import exceptions

from ._errors import UnknownOutcomeError
from ._types import Command

# The commands that change a value again each time that they run.
CUMULATIVE = frozenset({"NGRAM.INCRBY", "NGRAM.MINCRBY", "NGRAM.COUNT", "NGRAM.SCALE"})
# How long to keep offering a command while a server loads its data, or a cluster changes its shape.
PATIENCE_SECONDS = 5.0
PAUSE_SECONDS = 0.2

LOST = (exceptions.ConnectionError, exceptions.TimeoutError)
OUTAGE = (*LOST, exceptions.ClusterError, exceptions.RedisClusterException)
# The replies with which a server says that it has not run a command, but that it or another may yet.
NOT_NOW = (exceptions.AskError, exceptions.TryAgainError, exceptions.ClusterDownError, exceptions.BusyLoadingError)


def transaction(key: bytes, *steps: Command) -> Command:
    """One command that stands for MULTI, steps in the slot of `key`, and EXEC. Its reply is that of EXEC."""
    return ("MULTI", key, *steps)


def is_unrepeatable(command: Command) -> bool:
    return (
        command[0] in CUMULATIVE or command[0] == "MULTI" or (command[0] == "NGRAM.LOADCHUNK" and "ADD" in command[3:])
    )


@dataclass
class Request:
    """A command and its latest reply, which may be an error."""

    command: Command
    reply: Any = None
    is_settled: bool = False

    def node_in(self, cluster: Any) -> Any:
        if isinstance(self.reply, exceptions.AskError):
            host, port = cluster.nodes_manager.remap_host_port(self.reply.host, self.reply.port)
            if host and (node := cluster.get_node(host, port)):
                return node
        return cluster.get_node_from_key(self.command[1])

    @property
    def is_asking(self) -> bool:
        """Whether the key is in a slot that is half moved. (redis-py's MovedError is an AskError too.)"""
        return type(self.reply) is exceptions.AskError

    def on_the_wire(self) -> list[Command]:
        commands = [("MULTI",), *self.command[2:], ("EXEC",)] if self.command[0] == "MULTI" else [self.command]
        return [("ASKING",), *commands] if self.is_asking else commands


@dataclass
class Parcel:
    """The requests that go to one node together, and the replies that have come from it so far."""

    node: Any
    requests: list[Request] = field(default_factory=list)
    replies: list[Any] = field(default_factory=list)

    def on_the_wire(self) -> list[Command]:
        return [command for request in self.requests for command in request.on_the_wire()]

    def was_not_sent(self, error: Exception) -> None:
        for request in self.requests:
            request.reply = error
            # On a lone server, redis-py has already tried to connect as often as the client's `retry` allows.
            request.is_settled = self.node is None or isinstance(error, exceptions.AuthenticationError)

    def was_sent(self, failure: Exception | None = None) -> None:
        """Hands out the replies. `failure` is what kept the rest of them from coming."""
        if isinstance(failure, exceptions.BusyLoadingError):
            self.replies.append(failure)
        start = 0
        for request in self.requests:
            end = start + len(request.on_the_wire())
            if end <= len(self.replies):
                own = self.replies[start:end]
                request.reply = next((reply for reply in own if isinstance(reply, Exception)), own[-1])
            else:
                request.reply = UnknownOutcomeError(
                    f"the outcome is unknown: the write may or may not have applied, and was not sent again ({failure})"
                )
                request.reply.__cause__ = failure
            request.is_settled = not isinstance(request.reply, NOT_NOW)
            start = end


class Delivery:
    """One round of commands, through as many attempts as it takes."""

    def __init__(self, commands: list[Command], cluster: Any) -> None:
        self._requests = self._waiting = [Request(command) for command in commands]
        self._cluster = cluster
        self._attempts = 0
        self._deadline = time.monotonic() + PATIENCE_SECONDS

    def parcels(self) -> list[Parcel]:
        """What to send in the next attempt."""
        self._attempts += 1
        if self._cluster is None:
            return [Parcel(None, self._waiting)]
        parcels: dict[str, Parcel] = {}
        for request in self._waiting:
            node = request.node_in(self._cluster)
            parcels.setdefault(node.name, Parcel(node)).requests.append(request)
        return list(parcels.values())

    def is_over(self) -> bool:
        self._waiting = [request for request in self._waiting if not request.is_settled]
        return not self._waiting or (self._attempts > 1 and time.monotonic() > self._deadline)

    @property
    def pause(self) -> float:
        """The seconds to wait before the next attempt. The first redirect is followed at once."""
        return PAUSE_SECONDS if self._attempts > 1 else 0

    @property
    def needs_fresh_slots(self) -> bool:
        return self._cluster is not None and not all(request.is_asking for request in self._waiting)

    def give_up(self, error: Exception) -> None:
        for request in self._waiting:
            request.reply = error

    def replies(self) -> list[Any]:
        return [request.reply for request in self._requests]
