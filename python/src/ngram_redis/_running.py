"""Runs a plan to its end on a client. Even an interrupt goes to the plan, so that it can tidy up."""

from typing import Any, Generic

from ._delivery import CUMULATIVE
from ._errors import OUTAGE, UnknownOutcomeError, raise_gravest
from ._transport import send, send_async
from ._types import Command, Plan, T, Unchecked


def run(client: Any, plan: Plan[T]) -> T:
    call = _Call(plan)
    while (commands := call.resume()) is not None:
        try:
            call.take(commands, send(client, commands))
        except BaseException as error:
            call.error = error
    return call.result


async def run_async(client: Any, plan: Plan[T]) -> T:
    call = _Call(plan)
    while (commands := call.resume()) is not None:
        try:
            call.take(commands, await send_async(client, commands))
        except GeneratorExit:
            raise
        except BaseException as error:
            call.error = error
    return call.result


class _Call(Generic[T]):
    result: T

    def __init__(self, plan: Plan[T]) -> None:
        self.error: BaseException | None = None
        self._plan = plan
        self._replies: Any = None
        self._has_changed_values = False

    def take(self, commands: list[Command], replies: list[Any]) -> None:
        self._replies = replies
        for command, reply in zip(commands, replies, strict=True):
            self._has_changed_values |= command[0] in CUMULATIVE and not isinstance(reply, Exception)
        if not isinstance(commands, Unchecked):
            raise_gravest(replies)

    def resume(self) -> list[Command] | None:
        """Hands the plan its replies or its error, and returns its next commands, or None at its end."""
        thrown, self.error = self.error, None
        try:
            return self._plan.throw(thrown) if thrown else self._plan.send(self._replies)
        except StopIteration as end:
            self.result = end.value
            return None
        except OUTAGE as error:
            # A plain connection error invites the caller to try again, which would repeat the part that has applied.
            if self._has_changed_values and not isinstance(error, UnknownOutcomeError):
                message = f"the outcome is unknown: only a part of the write has applied ({error})"
                raise UnknownOutcomeError(message) from error
            raise
