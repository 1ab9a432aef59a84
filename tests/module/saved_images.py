"""The tables in tests/fixtures/v2/images.rdb. They are large enough to be saved as a vocabulary and token rows.

    cd tests && NGRAM_SERVER=path/to/redis-6.2 python -m module.saved_images NEW_FOLDER

saves them again. Their text comes from MD5 alone, so it is the same on every Python. Never change it.
"""

import hashlib
import shutil
from collections import Counter

from model.helpers import create
from module.helpers import FAR_FUTURE, MAX_INT, fill
from module.save_fixtures import main


def sentences(size, vocabulary):
    """Sentences of eight token numbers, of which the low ones are much the commonest."""
    digests = (hashlib.md5(b"%d" % number).digest() for number in range(size))
    pairs = ([digest[at : at + 2] for at in range(0, 16, 2)] for digest in digests)
    return [[int.from_bytes(pair, "big") ** 4 * vocabulary >> 64 for pair in sentence] for sentence in pairs]


def _counts():
    texts = [[b"word%d" % number for number in sentence] for sentence in sentences(2000, 3000)]
    counts = Counter(b" ".join(text[at : at + n]) for text in texts for n in range(1, 5) for at in range(9 - n))
    # Every width of value, a prefix that is no entry, and a gram with too many tokens for token rows.
    # They sort late, since the first entries are stored before the table has a vocabulary.
    special = {b"word6": MAX_INT, b"word7": -1, b"word8": 0, b"word5 no entry": 1, b"word9 " * 20: 2}
    return dict(counts) | special


COUNTS = _counts()
EXPIRING = [b"word4", b"word6", b"word5 no entry"]
MODEL = ("chars", 4, ["".join(chr(0x4E00 + number) for number in sentence) for sentence in sentences(2000, 500)])


def save(server, target):
    server.start(rdbcompression="no")
    server("NGRAM.CREATE", "counts", "TOKENS", "WORDS")
    fill(server, "counts", dict(sorted(COUNTS.items())))
    for gram in EXPIRING:
        server("NGRAM.PEXPIREAT", "counts", gram, FAR_FUTURE)
    create(server, "model", *MODEL)
    server("SAVE")
    shutil.copy(server.directory / "dump.rdb", target / "images.rdb")


if __name__ == "__main__":
    main(save)
