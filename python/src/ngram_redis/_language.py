"""COUNT and SCORE for any number of texts, in commands of a size that keeps the server free for others."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from redis.exceptions import ResponseError

from ._backoff import score_across_shards
from ._keyspace import ROUND_COMMANDS, Keyspace
from ._layout import Layout
from ._tokens import MAX_GRAM_BYTES, check_order, endings, token_count
from ._types import Plan, Scoring, TokenScore, batched, options, to_str

# Counting this many grams holds the server for about two milliseconds.
COUNT_GRAMS = 2000
# One SCORE takes this much text, which is far below the limit on tokens, and one round takes this many of them.
SCORE_BYTES = 32_768
SCORE_COMMANDS = 64


def count(keyspace: Keyspace, texts: Iterable[bytes], order: int | None) -> Plan[int]:
    """Sends one piece a round trip: the server would run a pipeline of them without turning to other clients."""
    layout = yield from keyspace.layout()
    order = layout.model if order is None else order
    if order is None:
        raise TypeError("count() needs an order, unless the table is a model")
    check_order(order)
    most_tokens = COUNT_GRAMS // order
    size_of = partial(token_count, layout.tokens)
    counted = 0
    for piece in _pieces(texts, size_of, most_tokens * min(len(layout.keys), ROUND_COMMANDS)):
        is_long = len(piece) == 1 and size_of(piece[0]) > most_tokens
        counted += yield from _count_piece(keyspace, piece, order, is_long)
    return counted


def _count_piece(keyspace: Keyspace, texts: list[bytes], order: int, is_long: bool) -> Plan[int]:
    def on_the_server(layout: Layout) -> Plan[int | Layout]:
        # A long text cannot be cut without losing the grams across the cut, so it is counted here. A model takes
        # nothing but whole sentences.
        if layout.is_sharded or (is_long and layout.counts_tokens and not layout.model):
            return layout
        counted: int = yield from layout.ask("NGRAM.COUNT", layout.keys[0], order, *texts)
        return counted

    outcome = yield from keyspace.run(on_the_server)
    if isinstance(outcome, int):
        return outcome
    outcome.check_counts_tokens()
    counts = Counter(gram for text in texts for ending in endings(outcome.tokens, text, order) for gram in ending)
    if (longest := max(map(len, counts), default=0)) > MAX_GRAM_BYTES:
        raise ResponseError(f"gram is {longest} bytes long; the limit is {MAX_GRAM_BYTES}")
    yield from keyspace.write("NGRAM.MINCRBY", counts.items())
    return counts.total()


def score(
    keyspace: Keyspace, texts: Iterable[bytes], settings: Scoring, as_perplexity: bool = False
) -> Plan[list[float]]:
    def plan(layout: Layout, pieces: list[list[bytes]]) -> Plan[list[float]]:
        if not layout.is_sharded:
            head = ("NGRAM.SCORE", layout.keys[0], *_arguments(settings), *options(perplexity=as_perplexity), "TEXTS")
            return [float(score) for reply in (yield [(*head, *piece) for piece in pieces]) for score in reply]
        if as_perplexity:
            raise ResponseError("perplexity needs a model, which a sharded table cannot be")
        sums: list[float] = []
        for piece in pieces:
            scored = yield from score_across_shards(layout, piece, settings)
            sums += (sum((token.log10 for token in text), 0.0) for text in scored)
        return sums

    scores: list[float] = []
    for pieces in batched(_pieces(texts, len, SCORE_BYTES), SCORE_COMMANDS):
        scores += yield from keyspace.run(partial(plan, pieces=pieces))
    return scores


def score_tokens(layout: Layout, text: bytes, settings: Scoring) -> Plan[list[TokenScore]]:
    if layout.is_sharded:
        return (yield from score_across_shards(layout, [text], settings))[0]
    (tokens,) = yield from layout.ask("NGRAM.SCORE", layout.keys[0], *_arguments(settings), "VERBOSE", "TEXTS", text)
    return [TokenScore(to_str(token), float(log10), order) for token, log10, order in tokens]


def _arguments(settings: Scoring) -> list[object]:
    named = dict(settings)
    return options(nostart=not named.pop("start", True), noend=not named.pop("end", True), **named)


def _pieces(texts: Iterable[bytes], size_of: Callable[[bytes], int], most: int) -> Iterator[list[bytes]]:
    """The texts, in groups whose sizes add up to no more than `most`. A larger text goes alone."""
    piece: list[bytes] = []
    room = most
    for text in texts:
        # Even an empty text takes some room.
        size = size_of(text) + 1
        if piece and size > room:
            yield piece
            piece, room = [], most
        piece.append(text)
        room -= size
    if piece:
        yield piece
