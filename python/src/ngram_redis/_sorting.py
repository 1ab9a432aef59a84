"""Sorts more records than fit in memory, through a temporary file."""

import heapq
import marshal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

from ._types import batched

# A tuple that starts with a gram, and goes on with numbers.
Record = tuple[Any, ...]

RUN_BYTES = 32 << 20
# What a record takes in Python, apart from the bytes of its gram.
RECORD_BYTES = 160
# Merging holds one block of each run, which is about a thousandth of it.
BLOCK_RECORDS = 200


class Sorter:
    def __init__(self, file: IO[bytes]) -> None:
        self.records = 0
        self._file = file
        self._held: list[Record] = []
        self._held_bytes = 0
        self._runs: list[tuple[int, int]] = []

    def extend(self, records: Iterable[Record]) -> None:
        added = list(records)
        self.records += len(added)
        self._held += added
        self._held_bytes += sum(len(record[0]) for record in added) + RECORD_BYTES * len(added)
        if self._held_bytes >= RUN_BYTES:
            self._spill()

    def sorted(self) -> Iterator[Record]:
        self._held.sort()
        return iter(heapq.merge(self._held, *(self._read(start, end) for start, end in self._runs)))

    def _spill(self) -> None:
        self._held.sort()
        start = self._file.tell()
        for block in batched(self._held, BLOCK_RECORDS):
            data = marshal.dumps(block)
            self._file.write(len(data).to_bytes(4, "little") + data)
        self._runs.append((start, self._file.tell()))
        self._held, self._held_bytes = [], 0

    def _read(self, position: int, end: int) -> Iterator[Record]:
        while position < end:
            self._file.seek(position)
            size = int.from_bytes(self._file.read(4), "little")
            position += 4 + size
            yield from marshal.loads(self._file.read(size))


@contextmanager
def sorting() -> Iterator[Sorter]:
    with TemporaryFile() as file:
        yield Sorter(file)
