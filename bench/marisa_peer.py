"""Builds a marisa-trie, with its default settings, of the grams in a file of counts.

usage: marisa_peer.py FILE SEPARATOR

Prints its bytes and the number of its grams, as JSON.
"""

import json
import sys

import marisa_trie  # type: ignore[import-not-found]


def main(path: str, separator: str) -> None:
    end = separator.encode()
    with open(path, "rb") as lines:
        trie = marisa_trie.BinaryTrie(line.rpartition(end)[0] for line in lines)
    print(json.dumps({"bytes": len(trie.tobytes()), "grams": len(trie)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
