"""The models in tests/fixtures/v2, which every later version must open. When their format changes, save new ones:

    cd tests && NGRAM_SERVER=path/to/redis-6.2 python -m model.saved_models fixtures/v3

It needs Redis 6.2, whose files every supported server reads. Never change the files of an earlier version.
"""

from model.helpers import chunks, create, learn
from module.save_fixtures import main, stop_and_keep_files

MODELS = {
    "model-words": ("words", 3, ["to be or not to be", "", "not to be", *["to be"] * 200, "or not", "be to or"]),
    "model-chars": ("chars", 8, ["北京大学", "北京 的大学生在北京大学", "北京大学", "大学"]),
    "model-empty": ("words", 2, []),
}


def save(server, target):
    server.start()
    # A third of each text goes in before the rewrite, a third by COUNT after it and a third by LOADCHUNK ADD, so
    # that the AOF has every form in which a model is recorded.
    for key, (tokens, order, texts) in MODELS.items():
        create(server, key, tokens, order, texts[::3])
    server.rewrite_aof()
    for key, (tokens, order, texts) in MODELS.items():
        learn(server, key, order, texts[1::3])
        create(server, "passing", tokens, order, texts[2::3])
        server("NGRAM.LOADCHUNK", key, *chunks(server, "passing"), "ADD")
        server("DEL", "passing")
        (target / f"{key}.chunk").write_bytes(*chunks(server, key))
    server("SAVE")
    stop_and_keep_files(server, target / "models")


if __name__ == "__main__":
    main(save)
