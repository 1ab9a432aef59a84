"""A client for the ngram Redis module: `Table` and `AsyncTable` behave like a `Counter` kept in the server."""

from ._errors import MissingShardError, UnknownOutcomeError
from ._tables import AsyncTable, Table
from ._types import Decoded, Discovery, TokenScore

__all__ = ["AsyncTable", "Decoded", "Discovery", "MissingShardError", "Table", "TokenScore", "UnknownOutcomeError"]
