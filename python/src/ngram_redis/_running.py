"""Runs a plan to its end on a client, and decides which error the plan gets when a round fails."""

from typing import Any, Generic

from redis.exceptions import ResponseError

from ._delivery import CUMULATIVE, OUTAGE
from ._errors import MissingShardError, UnknownOutcomeError
from ._transport import send, send_async
from ._types import Command, Plan, T


def run(client: Any, plan: Plan[T]) -> T:
    call = _Call(plan)
    try:
        commands = next(plan)
        while True:
            commands = call.resume(commands, send(client, commands))
    except StopIteration as end:
        result: T = end.value
        return result


async def run_async(client: Any, plan: Plan[T]) -> T:
    call = _Call(plan)
    try:
        commands = next(plan)
        while True:
            commands = call.resume(commands, await send_async(client, commands))
    except StopIteration as end:
        result: T = end.value
        return result


class _Call(Generic[T]):
    def __init__(self, plan: Plan[T]) -> None:
        self._plan = plan
        self._has_changed_values = False

    def resume(self, commands: list[Command], replies: list[Any]) -> list[Command]:
        """Hands the plan its replies, or the error that matters most, and returns its next commands."""
        errors = []
        for command, reply in zip(commands, replies, strict=True):
            if isinstance(reply, Exception):
                errors.append(reply)
            elif command[0] in CUMULATIVE:
                self._has_changed_values = True
        return self._plan.throw(self._gravest(errors)) if errors else self._plan.send(replies)

    def _gravest(self, errors: list[Exception]) -> Exception:
        for error in errors:
            if isinstance(error, UnknownOutcomeError):
                return error
        for error in errors:
            # A plain connection error invites the caller to try again, which would repeat the part that has applied.
            if self._has_changed_values and isinstance(error, OUTAGE):
                unknown = UnknownOutcomeError(f"the outcome is unknown: only a part of the write has applied ({error})")
                unknown.__cause__ = error
                return unknown
        for error in errors:
            if isinstance(error, ResponseError) and str(error).startswith("MISSINGSHARD "):
                return MissingShardError(str(error).removeprefix("MISSINGSHARD "))
        return errors[0]
