"""Stupid Backoff for a sharded table. No shard has all the grams of a text, so its scores are worked out here."""

import math
from dataclasses import dataclass

from redis.exceptions import ResponseError

from . import _tokens
from ._keyspace import look_up
from ._layout import Layout
from ._tokens import MAX_GRAM_BYTES, check_order
from ._types import Plan, Scoring, TokenScore, to_str


def score_across_shards(layout: Layout, texts: list[bytes], settings: Scoring) -> Plan[list[list[TokenScore]]]:
    layout.check_counts_tokens()
    backoff = yield from _Backoff.settle(layout, **settings)
    endings = [_tokens.endings(layout.tokens, text, backoff.order) for text in texts]
    grams = list({gram for text in endings for ending in text for gram in ending if len(gram) <= MAX_GRAM_BYTES})
    counts = {gram: n for gram, n in zip(grams, (yield from look_up(layout, grams)), strict=True) if n and n > 0}
    return [[backoff.score(ending, text[at - 1], counts) for at, ending in enumerate(text)] for text in endings]


@dataclass(frozen=True)
class _Backoff:
    order: int
    alpha: float
    total: float
    unseen: float

    @classmethod
    def settle(
        cls,
        layout: Layout,
        order: int | None = None,
        alpha: float | None = None,
        total: float | None = None,
        unseen: float | None = None,
        start: bool = True,
        end: bool = True,
    ) -> Plan["_Backoff"]:
        """Checks the settings, and fills in the defaults from the shards' tallies."""
        if not (start and end):
            raise ResponseError("start and end are for a model; a sharded table has no sentence markers")
        if order is None or total is None:
            if layout.ids:
                raise ResponseError("a table with IDS keeps no tallies by order, so scoring needs order and total")
            tallies = (yield from layout.tallies()).get("orders", [])
            if order is None:
                order = max((tally[0] for tally in tallies), default=1)
            if total is None:
                total = sum(tally[2] for tally in tallies if tally[0] == 1)
        check_order(order)
        alpha = 0.4 if alpha is None else alpha
        if not 0 < alpha < math.inf:
            raise ResponseError("alpha must be a number above 0, such as 0.4")
        if not 0 < total < math.inf:
            raise ResponseError("total must be above 0; if the table has no unigram counts, load some or give total")
        unseen = -math.log10(total) - 1 if unseen is None else unseen
        if not math.isfinite(unseen):
            raise ResponseError("unseen must be a finite log10 score, such as -7")
        return cls(order, alpha, total, unseen)

    def score(self, ending: list[bytes], before: list[bytes], counts: dict[bytes, int]) -> TokenScore:
        """Scores a token from the grams that end with it and those that end `before` it. `counts` are positive."""
        token = to_str(ending[0])
        for order in range(len(ending), 0, -1):
            frequency = counts.get(ending[order - 1])
            out_of = counts.get(before[order - 2]) if order > 1 else self.total
            if frequency and out_of:
                log10 = math.log10(min(frequency / out_of, 1)) if order > 1 else math.log10(frequency / out_of)
                return TokenScore(token, log10 + (len(ending) - order) * math.log10(self.alpha), order)
        return TokenScore(token, self.unseen, 0)
