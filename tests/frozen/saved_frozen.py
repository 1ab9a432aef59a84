"""The frozen models in tests/fixtures/v4, which every later version must open. For a new format, save new ones:

    cd tests && NGRAM_SERVER=path/to/redis-6.2 python -m frozen.saved_frozen fixtures/v5

It needs Redis 6.2, whose files every supported server reads. Never change the files of an earlier version.
"""

from frozen.helpers import TINY, Arpa, load
from model.helpers import chunks
from module.save_fixtures import main, stop_and_keep_files

WORDS = [f"{n * 2654435761 % 2**32:x}" for n in range(120)]
# Every bigram, so that it has token rows. Its numbers reach each form of record.
LARGE = Arpa(
    3,
    {(word,): (-2 - n / 4, -n / 8) for n, word in enumerate([*WORDS, "<s>", "</s>", "<unk>"])}
    | {(a, b): (-(i * j % 97) / 64, 0) for i, a in enumerate([*WORDS, "<unk>"]) for j, b in enumerate(WORDS)},
)
SMALL = Arpa.parse(TINY.replace("otter", "獭").replace("swims", "游"))
MODELS = {"frozen-words": ("words", LARGE), "frozen-chars": ("chars", SMALL)}


def save(server, target):
    server.start()
    # One is in the rewritten part of the AOF, and one comes after it.
    for key, (tokens, arpa) in MODELS.items():
        server.rewrite_aof()
        load(server, key, arpa.text(), "--tokens", tokens)
    (target / "frozen-chars.chunk").write_bytes(*chunks(server, "frozen-chars"))
    server.tool("export", "frozen-words", target / "frozen-words.ngram.gz")
    server("SAVE")
    stop_and_keep_files(server, target / "frozen")


if __name__ == "__main__":
    main(save)
