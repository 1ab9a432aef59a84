"""COUNT, GRAMS, SCORE and SEGMENT for any number of texts, in commands that leave the server free for others.

Only the server knows how a table prepares and splits a text. For a sharded table, whose grams no one shard has, its
descriptor says which grams a text has, and this side carries them to their shards.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from redis.exceptions import ResponseError

from ._keyspace import ROUND_COMMANDS, Keyspace, look_up
from ._layout import Layout
from ._types import Plan, TokenScore, batched, to_str

# Counting this many grams holds the server for about two milliseconds.
COUNT_GRAMS = 2000
# One read takes this much text, far below the limit on tokens, and one round takes this many SCOREs.
SCORE_BYTES = 32_768
SCORE_COMMANDS = 64
# How the server ends an error that one text of a command is to blame for. It counts from 1.
BAD_TEXT = re.compile(r"(.*) \(text (\d+)\)")


def count(keyspace: Keyspace, texts: Iterable[bytes], order: int | None, skip_bad: bool = False) -> Plan[int]:
    """Sends one piece a round trip: the server would run a pipeline of them without turning to other clients."""
    order = yield from _settle_order(keyspace, order)
    layout = yield from keyspace.layout()
    most_tokens = COUNT_GRAMS // max(order, 1)
    size_of = partial(_rough_length, layout)
    counted = first = 0
    for piece in _pieces(texts, size_of, most_tokens * min(len(layout.keys), ROUND_COMMANDS)):
        is_long = len(piece) == 1 and size_of(piece[0]) > most_tokens
        following = first + len(piece)
        while piece:
            try:
                counted += yield from _count_piece(keyspace, piece, order, is_long)
                break
            except ResponseError as error:
                cause, index = _blame(error)
                if not skip_bad:
                    raise ResponseError(f"texts[{first + index}]: {cause} (counted: texts[:{first}])") from None
                del piece[index]
        first = following
    return counted


def uncount(keyspace: Keyspace, texts: list[bytes], order: int | None) -> Plan[int]:
    order = yield from _settle_order(keyspace, order)
    if not texts:
        return 0
    try:
        return int((yield from keyspace.run(lambda layout: layout.ask("NGRAM.UNCOUNT", layout.name, order, *texts))))
    except ResponseError as error:
        cause, index = _blame(error)
        raise ResponseError(f"texts[{index}]: {cause}") from None


def _settle_order(keyspace: Keyspace, order: int | None) -> Plan[int]:
    if order is None:
        layout = yield from keyspace.look_up()
        order = layout.model or layout.order
    if order is None:
        raise TypeError("counting needs an order, unless the table is a model or was created with one")
    return order


def _count_piece(keyspace: Keyspace, texts: list[bytes], order: int, is_long: bool) -> Plan[int]:
    def count_or_split(layout: Layout) -> Plan[Any]:
        # A long text cannot be cut without losing the grams across the cut, so its grams are added a few at a time.
        # A model takes nothing but whole sentences.
        if layout.is_sharded or (is_long and layout.counts_tokens and not layout.model):
            return layout.ask("NGRAM.SPLIT", layout.name, "COUNT", order, *texts)
        return layout.ask("NGRAM.COUNT", layout.name, order, *texts)

    reply: int | list[Any] = yield from keyspace.run(count_or_split)
    if isinstance(reply, int):
        return reply
    yield from keyspace.write("NGRAM.MINCRBY", reply[::2], reply[1::2])
    return int(sum(reply[1::2]))


def grams(keyspace: Keyspace, texts: Iterable[bytes], order: int) -> Plan[list[list[list[Any]]]]:
    found: list[list[list[Any]]] = []
    for piece in _pieces(texts, len, SCORE_BYTES):
        try:
            found += yield from keyspace.run(partial(_ask_grams, texts=piece, order=order))
        except ResponseError as error:
            cause, index = _blame(error)
            raise ResponseError(f"texts[{len(found) + index}]: {cause}") from None
    return found


def _ask_grams(layout: Layout, texts: list[bytes], order: int) -> Plan[list[list[list[Any]]]]:
    if layout.kind == "packed":
        reply: list[list[list[Any]]] = yield from layout.ask("NGRAM.GRAMS", layout.name, order, *texts)
        return _for_each_gram(reply, layout.value_of) if layout.values == "float" else reply
    spelled = yield from layout.ask("NGRAM.SPLIT", layout.name, "GRAMS", order, *texts)
    # A gram that is too long for any table comes as None.
    distinct = list({gram for text in spelled for token in text for gram in token} - {None})
    return _for_each_gram(spelled, dict(zip(distinct, (yield from look_up(layout, distinct)), strict=True)).get)


def _for_each_gram(texts: list[list[list[Any]]], convert: Callable[[Any], Any]) -> list[list[list[Any]]]:
    return [[list(map(convert, token)) for token in text] for text in texts]


def cut(keyspace: Keyspace, texts: Iterable[bytes]) -> Plan[list[list[str]]]:
    def ask(layout: Layout, piece: list[bytes]) -> Plan[Any]:
        return layout.ask("NGRAM.SEGMENT", layout.name, *piece)

    found: list[list[str]] = []
    for piece in _pieces(texts, len, SCORE_BYTES):
        found += [list(map(to_str, text)) for text in (yield from keyspace.run(partial(ask, piece=piece)))]
    return found


def score(keyspace: Keyspace, texts: Iterable[bytes], arguments: list[object], skip_bad: bool) -> Plan[list[float]]:
    scores: list[float] = []
    for pieces in batched(_pieces(texts, len, SCORE_BYTES), SCORE_COMMANDS):
        replies = yield from keyspace.run(partial(_ask_scores, arguments=[*arguments, "SKIPBAD"], pieces=pieces))
        for text, reply in zip(chain.from_iterable(pieces), replies, strict=True):
            if reply is None and not skip_bad:
                # Asked about this text alone, the server says what is wrong with it.
                try:
                    (reply,) = yield from keyspace.run(partial(_ask_scores, arguments=arguments, pieces=[[text]]))
                except ResponseError as error:
                    raise ResponseError(f"texts[{len(scores)}]: {_blame(error)[0]}") from None
            scores.append(math.nan if reply is None else float(reply))
    return scores


def score_tokens(layout: Layout, text: bytes, arguments: list[object]) -> Plan[list[TokenScore]]:
    (tokens,) = yield from _ask_scores(layout, [*arguments, "VERBOSE"], [[text]])
    return [TokenScore(to_str(token), float(log10), order) for token, log10, order in tokens]


def _ask_scores(layout: Layout, arguments: list[object], pieces: list[list[bytes]]) -> Plan[list[Any]]:
    """SCORE's reply for each text of each piece."""
    if not layout.is_sharded:
        replies = yield from layout.send(
            [("NGRAM.SCORE", layout.name, *arguments, "TEXTS", *texts) for texts in pieces]
        )
        return list(chain.from_iterable(replies))
    orders = (yield from layout.tallies()).get("orders", [])
    arguments = [*arguments, "TALLIES", _spaced(chain.from_iterable(orders))]
    replies = []
    for texts in pieces:
        grams = yield from layout.ask("NGRAM.SPLIT", layout.name, "SCORE", *arguments, "TEXTS", *texts)
        counts = _spaced(count or 0 for count in (yield from look_up(layout, grams)))
        replies += yield from layout.ask("NGRAM.SCORE", layout.name, *arguments, "COUNTS", counts, "TEXTS", *texts)
    return replies


def _spaced(numbers: Iterable[int]) -> str:
    return " ".join(map(str, numbers))


def _blame(error: ResponseError) -> tuple[str, int]:
    """What is wrong with a text, and its index in the command. An error that blames no text is raised again."""
    found = BAD_TEXT.fullmatch(str(error))
    if not found:
        raise error
    return found[1], int(found[2]) - 1


def _rough_length(layout: Layout, text: bytes) -> int:
    """About how many tokens a text has, for sizing commands."""
    return len(text.split() if layout.tokens == "words" else text.decode(errors="replace"))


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
