"""An export is one state of its table, or it fails, whatever happens to the table meanwhile."""

import pytest

from cli.helpers import Proxy, contents, lines, refusal, sample
from model.helpers import build, digest, learn, real_texts

OLD = sample(30_000)
NEW = dict.fromkeys(sample(20_000), 7)
LAYOUTS = ["--layout packed", "--shards 3"]


def fill(server, key, counts, flags):
    server.tool("load", key, "-", "--replace", *flags.split(), stdin=lines(counts))


def midway(server, action):
    """A proxy that calls `action` once the export has read a page."""
    return Proxy(server, lambda command: command[0] == b"NGRAM.SCANDUMP", lambda _: action(), nth=2)


def replace(server, flags):
    fill(server, "t", NEW, flags)


def rename_over(server, flags):
    fill(server, "next", NEW, flags)
    server("RENAME", "next", "t")


def rename_away(server, _):
    server("RENAME", "t", "away")


def add(server, _):
    server.tool("load", "t", "-", "--add", stdin=lines(NEW))


def drop(server, _):
    server.tool("drop", "t")


@pytest.mark.parametrize("flags", LAYOUTS)
@pytest.mark.parametrize(
    ("change", "kind"),
    [(replace, "tab"), (replace, "ngram"), (rename_over, "csv"), (rename_away, "tab"), (add, "tab"), (drop, "csv")],
)
def test_an_export_does_not_see_a_change(server, flags, change, kind):
    fill(server, "t", OLD, flags)
    with midway(server, lambda: change(server, flags)) as proxy:
        exported = proxy.tool("export", "t", "--format", kind).raw
    server.tool("load", "copy", "-", stdin=exported)
    assert server.tool("export", "copy").raw == lines(dict(sorted(OLD.items())))


@pytest.mark.parametrize("flags", LAYOUTS)
def test_a_read_only_user_of_a_replica_exports_one_state(start_server, start_replica, flags):
    primary = start_server()
    fill(primary, "t", OLD, flags)
    replica = start_replica(primary)
    rules = ["+info", "+ping", "+type", "+ngram.info", "+ngram.snapshot", "+ngram.scandump"]
    replica("ACL", "SETUSER", "reader", "on", ">secret", "~t", "~t:*", *rules)

    def change():
        replace(primary, flags)
        replica.catch_up(primary)

    with midway(replica, change) as proxy:
        proxy.url = proxy.url.replace("//", "//reader:secret@")
        assert proxy.tool("export", "t").raw == lines(dict(sorted(OLD.items())))
    assert replica.tool("export", "t").raw == lines(dict(sorted(NEW.items())))


def test_a_full_server_exports(start_server):
    server = start_server()
    fill(server, "t", OLD, "--layout packed")
    server("CONFIG", "SET", "maxmemory", 1)
    assert server.tool("export", "t").raw == lines(dict(sorted(OLD.items())))


def test_an_export_of_a_hashes_table_that_is_replaced_fails(server, tmp_path):
    fill(server, "t", OLD, "--layout hashes")
    with midway(server, lambda: replace(server, "--layout hashes")) as proxy:
        assert "replaced" in refusal(proxy, "export", "t", tmp_path / "out")
    assert list(tmp_path.iterdir()) == []
    assert contents(server, "t") == NEW


def test_a_model_that_is_learning_is_exported_as_it_was(server):
    build(server, "m", "words", 3, real_texts("words", 0, 300))
    for start, kind in (300, "arpa"), (350, "ngram"):
        at_rest, before = server.tool("export", "m", "--format", kind).raw, digest(server, "m")
        texts = real_texts("words", start, start + 50)
        with midway(server, lambda texts=texts: learn(server, "m", 3, texts)) as proxy:
            assert proxy.tool("export", "m", "--format", kind).raw == at_rest
        assert digest(server, "m") != before
    server.tool("load", "copy", "-", stdin=at_rest)
    assert digest(server, "copy") == before
