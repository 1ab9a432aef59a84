"""Finds words and phrases: grams whose parts stick together (PMI) and whose neighbours vary (entropy).

A scan comes in byte order, so the grams that extend a candidate to the right follow it at once. Those that extend it to
the left lie anywhere, and a sort brings them to it. Only the candidates that pass both have their parts looked up.
"""

import math
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from redis.exceptions import ResponseError

from ._keyspace import Entries, look_up
from ._layout import Layout
from ._snapshot import read_all
from ._sorting import Record, Sorter, sorting
from ._tokens import joiner, split_gram
from ._types import Discovery, Plan, Progress, batched, to_bytes, to_str

# The measures are rounded before they are compared, so that the order of a sum never decides a case on the threshold.
DECIMALS = 6
ROUND_GRAMS = 8192

# A gram's records sort in this order.
CANDIDATE, LEFT_NEIGHBOUR = 0, 1


@dataclass(frozen=True)
class Criteria:
    min_count: int
    min_pmi: float
    min_entropy: float
    exclude: frozenset[bytes]
    punctuation: bool


@dataclass(slots=True)
class _Neighbours:
    """The counts of the tokens on one side of a gram, as the two sums that their entropy needs."""

    total: int = 0
    weighted: float = 0.0

    def add(self, count: int) -> None:
        self.total += count
        self.weighted += count * math.log2(count)

    def entropy(self) -> float:
        return max(0.0, round(math.log2(self.total) - self.weighted / self.total, DECIMALS)) if self.total else 0.0


def discover(layout: Layout, criteria: Criteria, progress: Progress) -> Plan[list[Discovery]]:
    layout.check_counts_tokens()
    if layout.ids:
        raise ResponseError("discover needs exact grams, and this table keeps only their ids")
    if math.isnan(criteria.min_pmi) or math.isnan(criteria.min_entropy):
        raise ValueError("min_pmi and min_entropy must be numbers, not NaN")
    tallies = yield from layout.tallies()
    totals = {order: total for order, _, total in tallies["orders"] if order > 0}
    if len(totals) < 3 or len(totals) != max(totals) or totals[1] <= 0:
        raise ResponseError("discover needs counts of every order from 1 up to at least 3, one more than it finds")

    with sorting() as sorter:
        scan = _Scan(layout.tokens, max(totals), criteria, sorter)

        def take(page: Entries) -> None:
            scan.take(page)
            progress("reading", scan.entries, tallies["entries"])

        yield from read_all(layout, take)
        scan.finish()

        found: list[Discovery] = []
        done = 0
        for batch in batched(_join(sorter, criteria), ROUND_GRAMS):
            free = [candidate for _, candidate in batch if candidate]
            found += yield from _with_pmi(layout, free, totals[1], criteria)
            done += sum(records for records, _ in batch)
            progress("judging", done, sorter.records)
    return sorted(found, key=lambda discovery: (-discovery.count, to_bytes(discovery.gram)))


class _Scan:
    """Takes entries in byte order. It gives the sorter each left neighbour, and the candidates free on the right."""

    def __init__(self, tokens: str | None, highest_order: int, criteria: Criteria, sorter: Sorter) -> None:
        self.entries = 0
        self._tokens, self._highest_order, self._criteria, self._sorter = tokens, highest_order, criteria, sorter
        # The candidates that the latest gram starts with, shortest first. More right neighbours may yet come for them.
        self._open: dict[bytes, tuple[int, _Neighbours]] = {}

    def take(self, page: Entries) -> None:
        self.entries += len(page)
        self._sorter.extend(self._records(page))

    def finish(self) -> None:
        self._sorter.extend(self._close(b""))

    def _records(self, page: Entries) -> Iterator[Record]:
        gap = len(joiner(self._tokens))
        for gram, count in page:
            if count <= 0:
                continue
            if self._open and not gram.startswith(next(reversed(self._open))):
                yield from self._close(gram)
            tokens = split_gram(self._tokens, gram)
            if len(tokens) > 2:
                yield gram[len(tokens[0]) + gap :], LEFT_NEIGHBOUR, count
                if parent := self._open.get(gram[: len(gram) - len(tokens[-1]) - gap]):
                    parent[1].add(count)
            if count >= self._criteria.min_count and self._is_candidate(gram, tokens):
                self._open[gram] = count, _Neighbours()

    def _is_candidate(self, gram: bytes, tokens: list[bytes]) -> bool:
        if not 2 <= len(tokens) < self._highest_order or gram in self._criteria.exclude:
            return False
        return self._criteria.punctuation or all(map(_is_wordlike, tokens))

    def _close(self, following: bytes) -> Iterator[Record]:
        while self._open and not following.startswith(next(reversed(self._open))):
            gram, (count, right) = self._open.popitem()
            if (entropy := right.entropy()) >= self._criteria.min_entropy:
                yield gram, CANDIDATE, count, entropy


@lru_cache(maxsize=1 << 16)
def _is_wordlike(token: bytes) -> bool:
    """Whether it starts and ends with a letter, a digit or a mark: `don't` does, and `York,` does not."""
    try:
        text = token.decode()
    except UnicodeDecodeError:
        return False
    return bool(text) and all(unicodedata.category(character)[0] in "LNM" for character in (text[0], text[-1]))


def _join(sorter: Sorter, criteria: Criteria) -> Iterator[tuple[int, Record | None]]:
    """For each gram, how many records it had; and its count and entropies, if it is a candidate free on both sides."""
    for gram, records in groupby(sorter.sorted(), itemgetter(0)):
        candidate, left, seen = None, _Neighbours(), 0
        for record in records:
            seen += 1
            if record[1] == CANDIDATE:
                candidate = record
            elif candidate:
                left.add(record[2])
        if candidate and (entropy := left.entropy()) >= criteria.min_entropy:
            yield seen, (gram, candidate[2], entropy, candidate[3])
        else:
            yield seen, None


def _with_pmi(layout: Layout, candidates: list[Record], total: int, criteria: Criteria) -> Plan[list[Discovery]]:
    join = joiner(layout.tokens).join
    splits = [split_gram(layout.tokens, candidate[0]) for candidate in candidates]
    cuts = [[(join(tokens[:at]), join(tokens[at:])) for at in range(1, len(tokens))] for tokens in splits]
    parts = list({part for halves in cuts for pair in halves for part in pair})
    counts = dict(zip(parts, (yield from look_up(layout, parts)), strict=True))
    found = []
    for (gram, count, left, right), halves in zip(candidates, cuts, strict=True):
        # A part occurs at least as often as the whole, even if its entry has been pruned.
        weakest = max(max(counts[head] or 0, count) * max(counts[tail] or 0, count) for head, tail in halves)
        pmi = round(math.log2(count * total / weakest), DECIMALS) + 0.0
        if pmi >= criteria.min_pmi:
            found.append(Discovery(to_str(gram), count, pmi, left, right))
    return found
