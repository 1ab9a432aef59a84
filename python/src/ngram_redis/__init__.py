"""A client for the ngram Redis module: `Table` and `AsyncTable` behave like a `Counter` kept in the server."""

from ._layout import MissingShardError
from ._tables import AsyncTable, Table
from ._types import TokenScore

__all__ = ["AsyncTable", "MissingShardError", "Table", "TokenScore"]
