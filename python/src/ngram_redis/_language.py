"""COUNT, NEXT and SCORE. The server answers for a plain table; across shards the same answers are put together here."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypedDict

from redis.exceptions import ResponseError

from ._keyspace import look_up, scatter
from ._layout import Layout
from ._types import Plan, TokenScore, options, to_str

# The module's limits. Refusals here are ResponseErrors, so that sharding a table changes no caller's `except`.
MAX_GRAM_BYTES = 1024
MAX_ORDER = 16
MAX_TEXT_TOKENS = 100_000
# Far enough below the limit on tokens that one call holds the server for only a few milliseconds.
CALL_BYTES = 16_384


class Scoring(TypedDict, total=False):
    order: int | None
    alpha: float | None
    total: float | None
    unseen: float | None


def calls(texts: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The texts, in groups that suit one call. A long text goes alone."""
    batch: list[bytes] = []
    size = 0
    for text in texts:
        if batch and size + len(text) > CALL_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += len(text) + 1
    if batch:
        yield batch


def count(layout: Layout, texts: list[bytes], order: int) -> Plan[int]:
    if not layout.is_sharded:
        counted: int = (yield [("NGRAM.COUNT", layout.keys[0], order, *texts)])[0]
        return counted
    _check_order(order)
    counts = Counter(gram for text in texts for ending in _endings(layout, text, order) for gram in ending)
    if (longest := max(map(len, counts), default=0)) > MAX_GRAM_BYTES:
        raise ResponseError(f"gram is {longest} bytes long; the limit is {MAX_GRAM_BYTES}")
    yield from scatter(layout, "NGRAM.MINCRBY", list(counts.items()))
    return counts.total()


def continuations(layout: Layout, context: bytes, top: int | None, partial: bytes) -> Plan[list[tuple[str, int]]]:
    start = b" ".join(context.split()) if layout.tokens == "words" else context
    # Only an empty context has continuations in more than one shard.
    keys = [layout.key_of(start)] if start else layout.keys
    replies = yield [("NGRAM.NEXT", key, context, *options(top=top or 0, partial=partial or None)) for key in keys]
    ranked = sorted((row for reply in replies for row in reply), key=lambda row: (-row[1], row[0]))
    return [(to_str(token), frequency) for token, frequency in ranked[:top]]


def score(layout: Layout, texts: list[bytes], settings: Scoring) -> Plan[list[float]]:
    if layout.is_sharded:
        scored = yield from _score_across_shards(layout, texts, settings)
        return [sum((token.log10 for token in text), 0.0) for text in scored]
    (scores,) = yield [("NGRAM.SCORE", layout.keys[0], *options(**settings), "TEXTS", *texts)]
    return list(map(float, scores))


def score_tokens(layout: Layout, text: bytes, settings: Scoring) -> Plan[list[TokenScore]]:
    if layout.is_sharded:
        return (yield from _score_across_shards(layout, [text], settings))[0]
    ((rows,),) = yield [("NGRAM.SCORE", layout.keys[0], *options(**settings), "VERBOSE", "TEXTS", text)]
    return [TokenScore(to_str(token), float(log10), order) for token, log10, order in rows]


def _score_across_shards(layout: Layout, texts: list[bytes], settings: Scoring) -> Plan[list[list[TokenScore]]]:
    _check_has_tokens(layout)
    backoff = yield from _Backoff.settle(layout, **settings)
    endings = [_endings(layout, text, backoff.order) for text in texts]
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
    ) -> Plan["_Backoff"]:
        """Checks the settings, and fills in the defaults from the shards' tallies."""
        if order is None or total is None:
            if layout.ids:
                raise ResponseError("a table with IDS keeps no tallies by order, so scoring needs order and total")
            tallies = (yield from layout.tallies()).get("orders", [])
            if order is None:
                order = max((tally[0] for tally in tallies), default=1)
            if total is None:
                total = sum(tally[2] for tally in tallies if tally[0] == 1)
        _check_order(order)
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


def _endings(layout: Layout, text: bytes, order: int) -> list[list[bytes]]:
    """For each token of the text, the grams that end with it, from the token alone up to `order` tokens."""
    _check_has_tokens(layout)
    if layout.tokens == "words":
        joiner, runs = b" ", [text.split()]
    else:
        try:
            joiner, runs = b"", [[char.encode() for char in run.decode()] for run in text.split()]
        except UnicodeDecodeError:
            raise ResponseError("text is not valid UTF-8, which a table with TOKENS CHARS needs") from None
    if sum(map(len, runs)) > MAX_TEXT_TOKENS:
        raise ResponseError(f"the texts hold more than {MAX_TEXT_TOKENS} tokens, the limit for one call")
    endings = []
    for run in runs:
        ending: list[bytes] = []
        for token in run:
            ending = [token, *(gram + joiner + token for gram in ending[: order - 1])]
            endings.append(ending)
    return endings


def _check_has_tokens(layout: Layout) -> None:
    if not layout.tokens or layout.values != "int":
        raise ResponseError("this needs a packed INT table with tokens; create one with tokens='chars' or 'words'")


def _check_order(order: int) -> None:
    if not 1 <= order <= MAX_ORDER:
        raise ResponseError(f"order must be from 1 to {MAX_ORDER}, not {order}")
