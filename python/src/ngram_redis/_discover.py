"""Finds words and phrases: grams whose parts stick together (PMI) and whose neighbours vary (entropy).

In byte order a gram comes after its leading parts, and just before the grams that add a token on its right. One pass
over the table therefore gives half of what the tests need. With every gram's tokens reversed and sorted again, the same
pass gives the other half: the trailing parts, and the neighbours on the left.
"""

import math
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from redis.exceptions import ResponseError

from ._keyspace import Entries
from ._layout import Layout
from ._snapshot import read_all
from ._sorting import Record, Sorter, sorting
from ._tokens import joiner, split_gram
from ._types import Discovery, Plan, Progress, batched, to_bytes, to_str

# The measures are rounded before they are compared, so that the order of a sum never decides a case on the threshold.
DECIMALS = 6
# How many records are judged before other asyncio tasks get a turn.
ROUND_RECORDS = 8192
# The module's limit on an order. Longer grams are only entries to it.
MAX_ORDER = 16
SENTENCE_MARKERS = {"chars": (b"\x02", b"\x03"), "words": (b"<s>", b"</s>")}


@dataclass(frozen=True)
class Criteria:
    min_count: int
    min_pmi: float
    min_entropy: float
    exclude: frozenset[bytes]
    punctuation: bool
    numbers: bool


def discover(layout: Layout, criteria: Criteria, progress: Progress) -> Plan[list[Discovery]]:
    layout.check_counts_tokens()
    if layout.ids:
        raise ResponseError("discover needs exact grams, and this table keeps only their ids")
    if math.isnan(criteria.min_pmi) or math.isnan(criteria.min_entropy):
        raise ValueError("min_pmi and min_entropy must be numbers, not NaN")

    with sorting() as sorter:
        search = _Search(str(layout.tokens), criteria, sorter)

        def take(page: Entries) -> None:
            search.take(page)
            progress("reading", search.entries_read, search.entries)

        yield from read_all(layout, take, search.begin)
        search.end_reading()

        done = 0
        for records in batched(sorter.sorted(), ROUND_RECORDS):
            search.judge(records)
            done += len(records)
            progress("judging", done, sorter.records)
            yield []
    return search.words()


@dataclass(slots=True)
class _Open:
    """A gram that later ones may still begin with."""

    gram: bytes
    tokens: list[bytes]
    count: int
    # The counts of its first token, of its first two, and so on up to all but the last.
    leading_counts: list[int]
    # In the second pass, a candidate's right entropy and leading counts from the first.
    first_half: Record
    # Over the counts `c` of its neighbours so far, the sums of `c` and of `c log2 c`.
    sum: int = 0
    weighted_sum: float = 0.0

    def entropy(self) -> float:
        """An occurrence with no recorded neighbour ended a line, or met a rare token that has been pruned.

        Nothing ties a gram to either, so each counts as a neighbour of its own. That adds nothing to the weighted sum.
        """
        occurrences = max(self.sum, self.count)
        return max(0.0, round(math.log2(occurrences) - self.weighted_sum / occurrences, DECIMALS))


class _Lineage:
    """What a pass over grams in byte order learns of each: its leading parts, and the tokens that follow it."""

    def __init__(self) -> None:
        # The bytes of each are a prefix of the next one's. Its tokens need not be, as `the` does not lead `theme park`.
        self._open: list[_Open] = []

    def advance(self, gram: bytes) -> Iterator[_Open]:
        """Finishes the open grams that this one does not begin with. The empty gram finishes them all."""
        while self._open and not gram.startswith(self._open[-1].gram):
            yield self._open.pop()

    def add_neighbour(self, tokens: list[bytes], count: int) -> None:
        head = tokens[:-1]
        for parent in reversed(self._open):
            if parent.tokens == head:
                parent.sum += count
                parent.weighted_sum += count * math.log2(count)
                return

    def open(self, gram: bytes, tokens: list[bytes], count: int, first_half: Record = ()) -> None:
        # A part occurs at least as often as the whole, even if its entry is missing or says otherwise.
        leading_counts = [count] * (len(tokens) - 1)
        for part in self._open:
            order = len(part.tokens)
            if order < len(tokens) and part.tokens == tokens[:order]:
                leading_counts[order - 1] = max(part.count, count)
        self._open.append(_Open(gram, tokens, count, leading_counts, first_half))


class _Search:
    """Both passes. Between them the sorter has a record of each reversed gram: its count, and then any first half."""

    def __init__(self, tokens: str, criteria: Criteria, sorter: Sorter) -> None:
        self.entries = self.entries_read = 0
        self._tokens, self._criteria, self._sorter = tokens, criteria, sorter
        self._join = joiner(tokens).join
        self._highest_order = self._total = 0
        self._lineage = _Lineage()
        self._found: list[Discovery] = []

    def begin(self, tallies: dict[str, Any]) -> None:
        totals = {order: total for order, _, total in tallies["orders"] if order > 0 and total > 0}
        if len(totals) < 3 or len(totals) != max(order for order, _, _ in tallies["orders"]):
            raise ResponseError("discover needs counts of every order from 1 up to at least 3, one more than it finds")
        self.entries, self._highest_order, self._total = tallies["entries"], min(max(totals), MAX_ORDER), totals[1]

    def take(self, page: Entries) -> None:
        self.entries_read += len(page)
        self._sorter.extend(self._records(page))

    def end_reading(self) -> None:
        self._sorter.extend(map(self._first_half, self._lineage.advance(b"")))

    def judge(self, records: list[Record]) -> None:
        for gram, count, *first_half in records:
            self._judge_finished(gram)
            tokens = split_gram(self._tokens, gram)
            self._lineage.add_neighbour(tokens, count)
            if self._is_frequent(tokens, count):
                self._lineage.open(gram, tokens, count, tuple(first_half))

    def words(self) -> list[Discovery]:
        self._judge_finished(b"")
        return sorted(self._found, key=lambda word: (-word.count, to_bytes(word.gram)))

    def _records(self, page: Entries) -> Iterator[Record]:
        start, end = SENTENCE_MARKERS[self._tokens]
        for gram, count in page:
            tokens = split_gram(self._tokens, gram)
            # A marker is no neighbour, so that a table gives the same words with markers as without.
            if tokens and (tokens[0] == start or tokens[-1] == end):
                self._total -= count if len(tokens) == 1 else 0
            elif count > 0 and (self._tokens == "words" or _is_utf8(gram)):
                yield from map(self._first_half, self._lineage.advance(gram))
                self._lineage.add_neighbour(tokens, count)
                if self._is_frequent(tokens, count):
                    self._lineage.open(gram, tokens, count)
                # No unigram is a candidate, so a bigram is nobody's neighbour.
                elif len(tokens) > 2:
                    yield self._join(reversed(tokens)), count

    def _is_frequent(self, tokens: list[bytes], count: int) -> bool:
        """Whether a gram can be a word or a part of one. A part is at least as frequent as the whole."""
        return count >= self._criteria.min_count and 1 <= len(tokens) < self._highest_order

    def _first_half(self, finished: _Open) -> Record:
        criteria, tokens = self._criteria, finished.tokens
        record = self._join(reversed(tokens)), finished.count
        is_candidate = (
            len(tokens) > 1
            and finished.entropy() >= criteria.min_entropy
            and finished.gram not in criteria.exclude
            and (criteria.punctuation or all(map(_is_wordlike, tokens)))
            and (criteria.numbers or not any(map(_is_number, tokens)))
        )
        return (*record, finished.entropy(), *finished.leading_counts) if is_candidate else record

    def _judge_finished(self, following: bytes) -> None:
        for backwards in self._lineage.advance(following):
            if not backwards.first_half or self._total <= 0:
                continue
            right, *heads = backwards.first_half
            # The leading parts of the reversed gram are the trailing parts of the gram.
            weakest = max(head * tail for head, tail in zip(heads, reversed(backwards.leading_counts), strict=True))
            pmi = round(math.log2(backwards.count * self._total / weakest), DECIMALS) + 0.0
            if pmi >= self._criteria.min_pmi and (left := backwards.entropy()) >= self._criteria.min_entropy:
                gram = to_str(self._join(reversed(backwards.tokens)))
                self._found.append(Discovery(gram, backwards.count, pmi, left, right))


def _is_utf8(text: bytes) -> bool:
    """Characters that are not would not split into the same tokens once they are reversed."""
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True


@lru_cache(maxsize=1 << 16)
def _is_wordlike(token: bytes) -> bool:
    """Whether it starts and ends with a letter, a digit or a mark: `don't` does, and `York,` does not."""
    text = token.decode() if _is_utf8(token) else ""
    return bool(text) and all(unicodedata.category(character)[0] in "LNM" for character in (text[0], text[-1]))


@lru_cache(maxsize=1 << 16)
def _is_number(token: bytes) -> bool:
    """Whether it has a digit or another numeral, and no letter: `1998` and `3.5` do, and `3D` does not."""
    groups = {unicodedata.category(character)[0] for character in to_str(token)}
    return "N" in groups and "L" not in groups
