"""Waits until a write has reached the replicas, so that no failover can undo it."""

import time
from collections.abc import Iterable
from typing import Any

from redis import exceptions

from ._errors import is_refusal, raise_gravest
from ._types import Plan, Unchecked, pause

REPLICA_SECONDS = 60.0
WAIT_MILLISECONDS = 50
ALL_REPLICAS = 1 << 16


class Replicas:
    """The replicas of the nodes that hold some keys. Call `watch` before a write, and `confirm` after it.

    A replica that Sentinel promotes leaves its primary, which goes on taking writes for some seconds. So as many must
    confirm as were attached at the start, not only those that are left.
    """

    def __init__(self, cluster: Any) -> None:
        self._cluster = cluster
        self._keys: set[bytes] = set()
        self._attached: dict[str, int] = {}

    def watch(self, keys: Iterable[bytes]) -> Plan[None]:
        self._keys.update(keys)
        if self._cluster:
            # A command with a key is redirected, and so shows the client a failover that it has not heard of.
            yield [("EXISTS", key) for key in {self._cluster.get_node_from_key(k).name: k for k in self._keys}.values()]
        for name, node in self._nodes().items():
            if name not in self._attached:
                offsets = yield from _offsets(node)
                self._attached[name] = len(offsets) - 1 if offsets else (yield from _wait(node, ALL_REPLICAS))

    def confirm(self) -> Plan[None]:
        give_up = time.monotonic() + REPLICA_SECONDS
        for name, node in self._nodes().items():
            written = yield from _offsets(node)
            expected = max(self._attached.get(name, 0), len(written) - 1)
            while expected:
                # WAIT makes the replicas report at once. But it knows only of writes on its own connection, so the
                # offsets decide wherever the user may see them.
                confirmed = yield from _wait(node, expected)
                if written:
                    confirmed = sum(offset >= written[0] for offset in (yield from _offsets(node))[1:])
                if confirmed >= expected:
                    break
                if time.monotonic() > give_up:
                    raise exceptions.TimeoutError(f"only {confirmed} of the {expected} replicas of {name} confirmed")
                yield pause(0.01)

    def _nodes(self) -> dict[str, Any]:
        if not self._cluster:
            return {"the server": None}
        return {node.name: node for node in map(self._cluster.get_node_from_key, self._keys)}


def _offsets(node: Any) -> Plan[list[int]]:
    """How far a primary has come in its stream of writes, and then each of its replicas. Empty if it will not say."""
    role = yield from _ask(node, "ROLE")
    if role and role[0] != b"master":
        raise exceptions.ReadOnlyError(f"{node.name if node else 'the server'} is a replica, or has become one")
    return [role[1], *(int(offset) for _, _, offset in role[2])] if role else []


def _wait(node: Any, replicas: int) -> Plan[int]:
    return (yield from _ask(node, "WAIT", replicas, WAIT_MILLISECONDS)) or 0


def _ask(node: Any, *command: object) -> Plan[Any]:
    """The reply, or None if the user may not run the command."""
    (reply,) = yield Unchecked([("ON", node, *command)])
    if is_refusal(reply):
        return None
    raise_gravest([reply])
    return reply
