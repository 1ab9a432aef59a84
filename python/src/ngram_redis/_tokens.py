"""How a gram or a text splits into tokens. These are the module's rules, for the work that is done on this side."""

import re

from redis.exceptions import ResponseError

# The module's limits. Refusals here are ResponseErrors, so that sharding a table changes no caller's `except`.
MAX_GRAM_BYTES = 1024
MAX_ORDER = 16
MAX_TEXT_TOKENS = 100_000

# A character is as long as its first byte announces, so that any bytes split, whether or not they are UTF-8.
CHARACTER = re.compile(rb"[\xe0-\xef].{0,2}|[\xc0-\xdf].?|[\xf0-\xf7].{0,3}|.", re.DOTALL)


def check_order(order: int) -> None:
    if not 1 <= order <= MAX_ORDER:
        raise ResponseError(f"order must be from 1 to {MAX_ORDER}, not {order}")


def joiner(tokens: str | None) -> bytes:
    return b" " if tokens == "words" else b""


def split_gram(tokens: str | None, gram: bytes) -> list[bytes]:
    return gram.split(b" ") if tokens == "words" and gram else CHARACTER.findall(gram)


def first_token(tokens: str | None, gram: bytes) -> bytes:
    if tokens == "words":
        return gram.partition(b" ")[0]
    character = CHARACTER.match(gram)
    return character[0] if character else b""


def token_count(tokens: str | None, text: bytes) -> int:
    """About how many tokens a text has, for sizing commands."""
    return len(text.split() if tokens == "words" else text.decode(errors="replace"))


def endings(tokens: str | None, text: bytes, order: int) -> list[list[bytes]]:
    """For each token of a text, the grams that end with it, from the token alone up to `order` tokens."""
    if tokens == "words":
        runs = [text.split()]
    else:
        try:
            runs = [[character.encode() for character in run.decode()] for run in text.split()]
        except UnicodeDecodeError:
            raise ResponseError("text is not valid UTF-8, which a table with TOKENS CHARS needs") from None
    if sum(map(len, runs)) > MAX_TEXT_TOKENS:
        raise ResponseError(f"the texts hold more than {MAX_TEXT_TOKENS} tokens, the limit for one call")
    between = joiner(tokens)
    found = []
    for run in runs:
        ending: list[bytes] = []
        for token in run:
            ending = [token, *(gram + between + token for gram in ending[: order - 1])]
            found.append(ending)
    return found
