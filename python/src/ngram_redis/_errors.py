"""The errors that this package adds to redis-py's."""

from redis import exceptions


class MissingShardError(exceptions.RedisError):
    """A shard of the table is gone, or another table has taken its key, so its grams would all read as absent."""


class UnknownOutcomeError(exceptions.ConnectionError, exceptions.TimeoutError):
    """The server went out of reach during a write that must not be repeated, so it may or may not have applied.

    It is both of redis-py's errors for a lost reply, so an `except` for either catches it.
    """
