"""The frozen models in tests/fixtures/v4, which every later version must open. When their format changes, save new ones:

    cd tests && NGRAM_SERVER=path/to/redis-6.2 python -m frozen.saved_frozen fixtures/v5

It needs Redis 6.2, whose files every supported server reads. Never change the files of an earlier version.
"""

import shutil

from frozen.helpers import TINY, Arpa, load
from model.helpers import chunks
from module.save_fixtures import main

CHARACTERS = [chr(0x4E00 + n) for n in range(70)]
# Every bigram, so that it has token rows. Its numbers reach each form of record.
LARGE = Arpa(
    3,
    {(word,): (-2 - n / 4, -n / 8) for n, word in enumerate([*CHARACTERS, "<s>", "</s>", "<unk>"])}
    | {(a, b): (-(ord(a[0]) * ord(b) % 97) / 64, 0) for a in [*CHARACTERS, "<unk>"] for b in CHARACTERS},
)
MODELS = {"frozen-words": ("words", Arpa.parse(TINY)), "frozen-chars": ("chars", LARGE)}


def save(server, target):
    server.start()
    # One is in the rewritten part of the AOF, and one comes after it.
    for key, (tokens, arpa) in reversed(MODELS.items()):
        server.rewrite_aof()
        load(server, key, arpa.text(), "--tokens", tokens)
    (target / "frozen-words.chunk").write_bytes(*chunks(server, "frozen-words"))
    server.tool("export", "frozen-chars", target / "frozen-chars.ngram")
    server("SAVE")
    server.stop()
    shutil.copy(server.directory / "dump.rdb", target / "frozen.rdb")
    shutil.copy(server.directory / "appendonly.aof", target / "frozen.aof")


if __name__ == "__main__":
    main(save)
