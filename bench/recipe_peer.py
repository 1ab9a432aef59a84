"""The md5-bucket recipe's loader: pipelined HSETs from a file of counts.

usage: recipe_peer.py URL FILE SEPARATOR BITS

Prints the seconds that the load took, as JSON.
"""

import hashlib
import json
import sys
import time

import redis

PIPELINE_LENGTH = 1000


def bucket_id(gram: str, bits: int) -> bytes:
    length = (bits - 1) // 7 + 1
    digest = hashlib.md5(gram.encode()).digest()
    return digest[: length - 1] + bytes([digest[length - 1] & (2 ** (bits % 7) - 2)])


def load(client: redis.Redis, path: str, separator: str, bits: int) -> None:
    pipeline = client.pipeline(transaction=False)
    with open(path, encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            gram, _, count = line.rstrip("\n").rpartition(separator)
            pipeline.hset(bucket_id(gram, bits), gram, count)
            if number % PIPELINE_LENGTH == 0:
                pipeline.execute()
    pipeline.execute()


def main(url: str, path: str, separator: str, bits: str) -> None:
    client = redis.Redis.from_url(url)
    started = time.perf_counter()
    load(client, path, separator, int(bits))
    print(json.dumps({"seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
