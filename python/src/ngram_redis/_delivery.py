"""Decides where each command of a round goes, and whether it goes again. `_connections.py` does the I/O.

redis-py sends a command again when its reply does not come, which would apply an increment twice. So commands go out on
borrowed connections instead, and an increment is sent again only when it is certain that it did not run.
"""

import time
from dataclasses import dataclass, field
from typing import Any

from redis import exceptions

from ._errors import MissingShardError, UnknownOutcomeError, code_of
from ._types import Command

# The commands that change a value again each time that they run.
CUMULATIVE = frozenset({"NGRAM.INCRBY", "NGRAM.MINCRBY", "NGRAM.JINCRBY", "NGRAM.COUNT", "NGRAM.UNCOUNT"})
# How long to keep offering a command while a server loads its data, or a cluster changes its shape.
PATIENCE_SECONDS = 5.0
# How long to wait for a connection while other calls have all those of the pool.
POOL_SECONDS = 30.0
PAUSE_SECONDS = 0.2

# The replies with which a server says that it has not run a command, but that it or another may yet.
NOT_NOW = (exceptions.AskError, exceptions.ClusterDownError, exceptions.BusyLoadingError)
# These meet TRYAGAIN while one of their two keys has migrated. Any other command meets it on a shard that is about to
# be replaced, so its plan must look at the table again first.
ON_TWO_KEYS = frozenset({"NGRAM.APPLY", "NGRAM.REPLACE"})


@dataclass(slots=True)
class Request:
    """A command and its latest reply, which may be an error."""

    command: Command
    reply: Any = None
    is_settled: bool = False
    # Set once a server has put the command off. From then on it is offered until patience runs out.
    is_deferred: bool = False

    def node_in(self, cluster: Any) -> Any:
        if self.command[0] == "ON":
            return cluster.get_node(node_name=self.command[1].name) or self.command[1]
        return self.redirect_in(cluster) or cluster.get_node_from_key(self.command[1])

    def redirect_in(self, cluster: Any) -> Any:
        """The node that an ASK or a MOVED names, if the client knows it. (A MovedError is an AskError too.)"""
        if not isinstance(self.reply, exceptions.AskError):
            return None
        host, port = cluster.nodes_manager.remap_host_port(self.reply.host, self.reply.port)
        return cluster.get_node(host, port) if host else None

    def on_the_wire(self) -> list[Command]:
        command = self.command[2:] if self.command[0] == "ON" else self.command
        return [("ASKING",), command] if type(self.reply) is exceptions.AskError else [command]

    def defer(self, reply: Any) -> None:
        self.reply, self.is_settled, self.is_deferred = reply, False, True

    def take(self, reply: Any, is_repeatable: bool) -> None:
        code = code_of(reply)
        is_half_moved = code == "TRYAGAIN" and self.command[0] in ON_TWO_KEYS
        if isinstance(reply, NOT_NOW) or is_half_moved or (code == "UNBLOCKED" and is_repeatable):
            self.defer(reply)
        else:
            self.reply = MissingShardError(str(reply).partition(" ")[2]) if code == "MISSINGSHARD" else reply
            self.is_settled = True


@dataclass(slots=True)
class Parcel:
    """The requests that go to one node together, and the replies that have come from it so far."""

    node: Any
    is_repeatable: bool
    requests: list[Request]
    replies: list[Any] = field(default_factory=list)
    # What kept the rest of the replies from coming.
    failure: Exception | None = None

    @property
    def is_retried_by_the_client(self) -> bool:
        """Whether the connection's own `retry` applies. A cluster's commands may need another node instead."""
        return self.is_repeatable and self.node is None

    def on_the_wire(self) -> list[Command]:
        return [command for request in self.requests for command in request.on_the_wire()]

    def was_not_sent(self, error: Exception) -> None:
        for request in self.requests:
            request.reply = error
            # On a lone server, redis-py has already tried to connect as often as the client's `retry` allows.
            may_pass = self.node is not None or request.is_deferred or _is_pool_full(error)
            request.is_settled = not may_pass or isinstance(error, exceptions.AuthenticationError)

    def was_sent(self) -> None:
        """Hands out the replies."""
        if isinstance(self.failure, exceptions.BusyLoadingError):
            self.replies.append(self.failure)
        # Sentinel's connections turn READONLY into a lost connection. A replica refuses the writes behind it too.
        was_refused = self.failure is not None and isinstance(self.failure.__context__, exceptions.ReadOnlyError)
        end, is_behind_deferred = 0, False
        for request in self.requests:
            end += len(request.on_the_wire())
            if end <= len(self.replies):
                request.take(self.replies[end - 1], self.is_repeatable)
                # An INFO vouches for the commands before it, so it must follow their last attempt.
                if is_behind_deferred and request.command[0] == "NGRAM.INFO":
                    request.defer(request.reply)
            elif was_refused or (self.is_repeatable and self._will_be_back(request, is_behind_deferred)):
                request.defer(self.failure)
            elif self.is_repeatable:
                request.reply, request.is_settled = self.failure, True
            else:
                request.take(_unknown(self.failure), is_repeatable=False)
            is_behind_deferred |= not request.is_settled

    def _will_be_back(self, request: Request, is_behind_deferred: bool) -> bool:
        """Whether a reply was lost in a change of primary, after which a new connection should succeed."""
        was_unblocked = code_of(self.failure and self.failure.__context__) == "UNBLOCKED"
        return self.node is not None or request.is_deferred or is_behind_deferred or was_unblocked


def _is_pool_full(reply: object) -> bool:
    # The older pools have no class for it.
    return isinstance(reply, exceptions.MaxConnectionsError) or (
        type(reply) is exceptions.ConnectionError and str(reply) == "Too many connections"
    )


def _unknown(failure: Exception | None) -> UnknownOutcomeError:
    error = UnknownOutcomeError(
        f"the outcome is unknown: the write may or may not have applied, and was not sent again ({failure})"
    )
    error.__cause__ = failure
    return error


class Delivery:
    """One round of commands, through as many attempts as it takes."""

    def __init__(self, commands: list[Command], cluster: Any) -> None:
        self._requests = self._waiting = [Request(command) for command in commands]
        self._is_repeatable = not any(command[0] in CUMULATIVE for command in commands)
        self._cluster = cluster
        self._attempts = 0
        self._first_ended = 0.0

    def parcels(self) -> list[Parcel]:
        """What to send in the next attempt."""
        self._attempts += 1
        if self._cluster is None:
            return [Parcel(None, self._is_repeatable, self._waiting)]
        parcels: dict[str, Parcel] = {}
        for request in self._waiting:
            try:
                node = request.node_in(self._cluster)
            except exceptions.SlotNotCoveredError as error:
                request.defer(error)
            else:
                parcels.setdefault(node.name, Parcel(node, self._is_repeatable, [])).requests.append(request)
        return list(parcels.values())

    def is_over(self) -> bool:
        self._waiting = [request for request in self._waiting if not request.is_settled]
        if self._attempts == 1:
            self._first_ended = time.monotonic()
            return not self._waiting
        patience = POOL_SECONDS if any(_is_pool_full(request.reply) for request in self._waiting) else PATIENCE_SECONDS
        return not self._waiting or time.monotonic() > self._first_ended + patience

    @property
    def pause(self) -> float:
        """The seconds to wait before the next attempt. The first redirect is followed at once."""
        return PAUSE_SECONDS if self._attempts > 1 else 0

    def follow_redirects(self) -> bool:
        """Notes the slots that have moved between known primaries. False if the client must ask for the map anew.

        Asking is the last resort, since before version 7 the asyncio client then closes all its connections.
        """
        if self._cluster is None:
            return True
        for request in self._waiting:
            node = request.redirect_in(self._cluster)
            if node is None or node.server_type != "primary":
                return False
            if isinstance(request.reply, exceptions.MovedError):
                self._cluster.nodes_manager.slots_cache[request.reply.slot_id] = [node]
        return True

    def replies(self) -> list[Any]:
        return [request.reply for request in self._requests]
