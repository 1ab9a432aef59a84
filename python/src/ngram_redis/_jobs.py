"""A change to a whole table, which applies wholly or not at all, and only once for its id.

One key takes a job in one command. For a sharded table the job is first recorded in the descriptor. Every later step
can be repeated and needs nothing but that record, so whoever comes next finishes a job whose client has gone.
"""

import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from redis.exceptions import ResponseError

from ._errors import FAILURES, UnknownOutcomeError, code_of, is_refusal
from ._keyspace import Keyspace
from ._layout import Fields, Layout, parse_fields
from ._replicas import Replicas
from ._types import Command, Plan, T, Unchecked, batched, options

# Staged keys lapse after this long, unless their job renews them.
STAGED_SECONDS = 60
RENEWAL_SECONDS = 5
# Each step of a job holds the server for about a millisecond, and the server runs a pipeline without a break.
ROUND_STEPS = 4


class Job:
    """`scratch` are the keys that the job has staged, and `pledged` those of them that the table may come to own."""

    def __init__(self, keyspace: Keyspace, given_id: str | None = None) -> None:
        self.keyspace, self.name = keyspace, keyspace.name
        self.id, self._may_be_known = (secrets.token_hex(8), False) if given_id is None else (given_id, True)
        self.replicas = Replicas(keyspace.cluster)
        self.scratch: list[bytes] = []
        self.pledged: Sequence[bytes] = ()
        # What else must be done every few seconds, so that the server does not take the job for abandoned.
        self.chores: list[Callable[[], Plan[None]]] = []
        # Whether the table has taken the job on, or may have.
        self._is_open = False

    def run(self, plan: Plan[T]) -> Plan[T]:
        """Keeps the staged keys alive during a plan, and drops them after it."""
        try:
            return (yield from self._renewing(plan))
        except FAILURES as error:
            if not self._is_open:
                raise
            raise UnknownOutcomeError(
                f"the outcome is unknown: the job applies wholly or not at all ({error}); repeat the call with "
                f"job={self.id!r}, which applies it only once",
                self.id,
            ) from error
        finally:
            spared = set(self.pledged if self._is_open else ())
            yield Unchecked(("NGRAM.DROP", key) for key in self.scratch if key not in spared)

    def _renewing(self, plan: Plan[T]) -> Plan[T]:
        renewed = time.monotonic()
        outcome: Any = None
        while True:
            try:
                commands = plan.throw(outcome) if isinstance(outcome, BaseException) else plan.send(outcome)
            except StopIteration as end:
                result: T = end.value
                return result
            try:
                if time.monotonic() - renewed > RENEWAL_SECONDS:
                    yield Unchecked(("NGRAM.JOB", key, "RENEW", STAGED_SECONDS) for key in self.scratch)
                    for chore in self.chores:
                        yield from chore()
                    renewed = time.monotonic()
                outcome = yield commands
            except BaseException as error:
                outcome = error

    def resume(self, layout: Layout) -> Plan[Fields]:
        """Finishes an earlier call's job of this id, and returns its status. That is empty if there was none."""
        yield from self.replicas.watch([self.name, *layout.keys])
        status = (yield from _status(self.name, self.id)) if self._may_be_known else {}
        if status:
            self._is_open = True
            with suppress(_CancelledError):
                return (yield from self._see_through(status))
            self._is_open = False
        return {}

    def edit(self, formula: list[object]) -> Plan[int]:
        """Applies options of NGRAM.APPLY that need nothing staged. Returns how many entries went."""

        def plan() -> Plan[int]:
            layout = yield from self.keyspace.look_up()
            while layout.exists:
                try:
                    yield from layout.check_shards()
                    status = (yield from self.resume(layout)) or (yield from self.apply(layout, formula))
                    return int(status["removed"])
                except FAILURES as error:
                    if self._is_open or not is_refusal(error):
                        raise
                    tried, layout = layout, (yield from self.keyspace.look_up())
                    if layout.signature == tried.signature:
                        raise
            return 0

        return self.run(plan())

    def apply(self, layout: Layout, formula: list[object], suffix: bytes | None = None) -> Plan[Fields]:
        """Applies a formula to the table. The tables to add are the pledged ones: each shard's key and `suffix`."""
        command: Command
        if layout.is_sharded:
            command = ("NGRAM.JOB", self.name, "BEGIN", self.id, layout.signature, *options(suffix=suffix), *formula)
        else:
            # APPLY would wait for an earlier job itself, for longer than the client's timeout may allow.
            yield from advance([self.name])
            command = ("NGRAM.APPLY", self.name, *formula, "JOB", self.id)
        status = parse_fields((yield from self.submit(command)))
        try:
            status = yield from self._see_through(status)
        except _CancelledError as cancelled:
            self._is_open = False
            raise cancelled.reason from None
        self.pledged = ()
        return status

    def submit(self, command: Command) -> Plan[Any]:
        """Sends the command with which the table takes the job on. A job that is in its way is finished first."""
        while True:
            self._is_open = True
            try:
                return (yield [command])[0]
            except FAILURES as error:
                self._is_open = not is_refusal(error)
                if code_of(error) != "JOBRUNNING":
                    raise
            yield from finish_recorded((yield from Layout.look_up(self.name, self.keyspace.cluster)))
            yield from advance([self.name])

    def _see_through(self, status: Fields) -> Plan[Fields]:
        while status["state"] in ("checking", "committed"):
            # The record and the shards must come from one look: others may finish the job and replace the table.
            layout = yield from self.keyspace.look_up()
            if layout.info["job"] and layout.info["job"]["id"] == self.id:
                status = yield from _finish(layout, layout.info["job"], self.replicas)
            elif not (status := (yield from _status(self.name, self.id))):
                raise _CancelledError(ResponseError("the job was cancelled, or its table dropped; nothing has changed"))
        if status["state"] != "done":
            (status,) = yield from advance([self.name], self.id)
        yield from self.replicas.confirm()
        return status


class _CancelledError(Exception):
    """A recorded job has ended with nothing changed."""

    def __init__(self, reason: Exception) -> None:
        self.reason = reason


def finish_recorded(layout: Layout) -> Plan[None]:
    """Takes the job that a descriptor has recorded, if any, to its end."""
    if layout.is_sharded and layout.info["job"]:
        replicas = Replicas(layout.cluster)
        yield from replicas.watch([layout.name, *layout.keys])
        with suppress(_CancelledError):
            yield from _finish(layout, layout.info["job"], replicas)


def _finish(layout: Layout, record: Fields, replicas: Replicas) -> Plan[Fields]:
    name, job, suffix = layout.name, record["id"], record["suffix"]

    def on_each_shard(stage: str) -> Plan[None]:
        for keys in batched(layout.keys, ROUND_STEPS):
            additions = [(key, options(add=suffix and key + suffix)) for key in keys]
            yield [("NGRAM.APPLY", key, *record["options"], *add, "JOB", job, stage) for key, add in additions]

    try:
        if record["state"] == "checking":
            yield from on_each_shard("PREPARE")
            yield from replicas.confirm()
            yield [("NGRAM.JOB", name, "COMMIT", job)]
        yield from replicas.confirm()
        yield from on_each_shard("COMMITTED")
        statuses = yield from advance(layout.keys, job)
        yield from replicas.confirm()
        counts = [sum(status[count] for status in statuses) for count in ("new", "removed")]
        return parse_fields((yield [("NGRAM.JOB", name, "FINISH", job, *counts)])[0])
    except FAILURES as error:
        if not is_refusal(error):
            raise
        # Another client may have cancelled the job, or taken it further, in the meantime.
        (is_cancelled,) = yield [("NGRAM.JOB", name, "CANCEL", job)]
        status = {} if is_cancelled else (yield from _status(name, job))
        if not status:
            yield from replicas.confirm()
            yield [("NGRAM.DROP", key + suffix) for key in layout.keys if suffix]
            raise _CancelledError(error) from None
        if status["state"] == record["state"]:
            raise
    return status if status["state"] == "done" else (yield from _finish(layout, status, replicas))


def advance(keys: Sequence[bytes], job: str | None = None) -> Plan[list[Fields]]:
    """Works off a job on each of some keys, or with no id whichever is running. Returns the last statuses."""
    statuses: dict[bytes, Fields] = {}
    for running in batched(keys, ROUND_STEPS):
        while running:
            replies = yield [("NGRAM.JOB", key, "ADVANCE", *filter(None, [job])) for key in running]
            for key, status in zip(running, map(parse_fields, replies), strict=True):
                if status.get("error") or (job and not status):
                    raise ResponseError(status.get("error") or "the job has gone with its table, or in a failover")
                statuses[key] = status
            running = [key for key in running if statuses[key].get("state") == "running"]
    return list(statuses.values())


def _status(name: bytes, job: str) -> Plan[Fields]:
    return parse_fields((yield [("NGRAM.JOB", name, "STATUS", job)])[0])
