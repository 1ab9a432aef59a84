"""How a stored gram splits into tokens, which decides its shard. Texts are split by the server."""

import re

# A character is as long as its first byte announces, so that any bytes split, whether or not they are UTF-8.
CHARACTER = re.compile(rb"[\xe0-\xef].{0,2}|[\xc0-\xdf].?|[\xf0-\xf7].{0,3}|.", re.DOTALL)


def joiner(tokens: str | None) -> bytes:
    return b" " if tokens == "words" else b""


def split_gram(tokens: str | None, gram: bytes) -> list[bytes]:
    return gram.split(b" ") if tokens == "words" and gram else CHARACTER.findall(gram)


def first_token(tokens: str | None, gram: bytes) -> bytes:
    if tokens == "words":
        return gram.partition(b" ")[0]
    character = CHARACTER.match(gram)
    return character[0] if character else b""
