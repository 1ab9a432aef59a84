"""The errors that this package adds to redis-py's, and how it tells the server's apart."""

from redis import exceptions

# Whatever redis-py raises when a server refuses a command or cannot be reached.
FAILURES = (exceptions.RedisError, exceptions.RedisClusterException)
LOST = (exceptions.ConnectionError, exceptions.TimeoutError)
OUTAGE = (*LOST, exceptions.ClusterError, exceptions.RedisClusterException)


class MissingShardError(exceptions.RedisError):
    """A shard of the table is gone, or another table has taken its key, so its grams would all read as absent."""


class UnknownOutcomeError(exceptions.ConnectionError, exceptions.TimeoutError):
    """The server went out of reach during a write, so it may or may not have applied.

    It is both of redis-py's errors for a lost reply, so an `except` for either catches it. After `merge`, `scale` or
    `prune`, `job` is the id with which the call can be repeated safely.
    """

    def __init__(self, message: str, job: str | None = None) -> None:
        super().__init__(message)
        self.job = job


def code_of(reply: object) -> str | None:
    """The first word of a server's error, such as REPLACED. None for any other reply."""
    if isinstance(reply, exceptions.TryAgainError):
        return "TRYAGAIN"
    return str(reply).partition(" ")[0] if isinstance(reply, exceptions.ResponseError) else None


def is_refusal(error: object) -> bool:
    """Whether a primary has judged a command and turned it down. Other errors say nothing of an earlier attempt."""
    is_answer = isinstance(error, exceptions.ResponseError | MissingShardError) and code_of(error) != "UNBLOCKED"
    return is_answer and not isinstance(error, (*OUTAGE, exceptions.AskError, exceptions.ReadOnlyError))


def raise_gravest(replies: list[object]) -> None:
    """Raises the error that matters most among the replies of one round, if there is any."""
    if errors := [reply for reply in replies if isinstance(reply, Exception)]:
        kinds = (UnknownOutcomeError, OUTAGE, MissingShardError, Exception)
        raise next(error for kind in kinds for error in errors if isinstance(error, kind))
