"""`load`, `count` and `drop` when nothing goes wrong, and what they refuse before they start."""

import contextlib
import json
import os
import pty
import re
import subprocess
import threading

import pytest

from cli.helpers import (
    Proxy,
    as_json,
    contents,
    is_chunk,
    keys,
    lines,
    recipe_bucket,
    refusal,
    running,
    sample,
    settings,
)
from harness import wait_until

LAYOUTS = pytest.mark.parametrize("layout", ["packed", "hashes"])


@LAYOUTS
@pytest.mark.parametrize("size", [1, 8192, 8193, 40_000])
def test_every_entry_lands(server, layout, size):
    counts = sample(size)
    summary = as_json(server, "load", "t", "-", "--layout", layout, stdin=lines(counts))
    assert contents(server, "t") == counts
    assert (summary["entries"], summary["new"], summary["rows"], summary["skipped"]) == (size, size, size, 0)
    assert server("TTL", "t") == -1
    assert settings(server, "t")["layout"] == layout.encode()


def test_files_add_up_and_the_summary_says_so(server, tmp_path):
    (tmp_path / "a").write_text("北京 100\n上海 7\n")
    (tmp_path / "b").write_text("北京\t5\n")
    outcome = server.tool("load", "zh", tmp_path / "a", tmp_path / "b", "--tokens", "chars")
    assert contents(server, "zh") == {"北京".encode(): 105, "上海".encode(): 7}
    assert outcome.stdout.startswith("Loaded 2 entries into zh in ")
    assert "--tokens chars" in outcome.stdout
    assert keys(server) == [b"zh"]


@LAYOUTS
def test_the_longest_grams_and_values_load(server, layout):
    entries = {(b"%04d" % n).ljust(1024, b"g"): (b"%04d" % n).ljust(4096, b"v") for n in range(300)}
    text = b"".join(b"%s\t%s\n" % row for row in entries.items())
    server.tool("load", "t", "-", "--values", "bytes", "--layout", layout, stdin=text)
    assert contents(server, "t") == entries


@LAYOUTS
def test_floats_and_ids(server, layout):
    server.tool("load", "t", "-", "--values", "float", "--ids", 10, "--layout", layout, stdin="北京 0.25\n北京 1\n")
    assert contents(server, "t") == {b"9144062440": b"1.25"}


def test_an_existing_table_is_refused_before_any_input_is_read(server):
    server("NGRAM.SET", "t", "old", 1)
    with running("load", "t", "-", url=server.url) as process:
        assert process.wait(30) == 1
        assert re.search(b"already exists.*--replace.*--add", process.stderr.read())
    assert contents(server, "t") == {b"old": 1}


@pytest.mark.parametrize("flags", [[], ["--replace"], ["--add"]])
def test_another_kind_of_key_is_never_overwritten(server, flags):
    server("SET", "t", "precious")
    assert "other than an ngram table" in refusal(server, "load", "t", "-", *flags, stdin="a 1\n")
    assert server("GET", "t") == b"precious"


@pytest.mark.parametrize("old", ["packed", "hashes"])
@pytest.mark.parametrize("new", ["packed", "hashes"])
def test_replace_leaves_nothing_of_the_old_table(server, old, new):
    server.tool("load", "t", "-", "--layout", old, stdin=lines(sample(3000)))
    server("EXPIRE", "t", 1000)
    server.tool("load", "t", "-", "--replace", "--layout", new, stdin="new 1\n")
    assert contents(server, "t") == {b"new": 1}
    assert server("TTL", "t") > 900
    assert server("DBSIZE") == (1 if new == "packed" else 2)


def test_replace_with_no_entries_is_refused(server):
    server("NGRAM.SET", "t", "old", 1)
    assert "no entries" in refusal(server, "load", "t", "-", "--replace", stdin="\n")
    assert contents(server, "t") == {b"old": 1}
    assert keys(server) == [b"t"]


@LAYOUTS
def test_add_creates_and_then_sums(server, layout):
    server.tool("load", "t", "-", "--add", "--layout", layout, stdin="a 1\nb 2\n")
    summary = as_json(server, "load", "t", "-", "--add", stdin="b 10\nc 3\n")
    assert contents(server, "t") == {b"a": 1, b"b": 12, b"c": 3}
    assert (summary["entries"], summary["new"], server("TTL", "t")) == (2, 1, -1)


def test_add_takes_the_tables_settings_and_refuses_others(server):
    server("NGRAM.CREATE", "t", "VALUES", "FLOAT", "IDS", 10)
    server.tool("load", "t", "-", "--add", stdin="北京 0.5\n")
    for flags in ["--values int", "--ids 9", "--tokens chars", "--shards 2", "--layout hashes", "--bits 3"]:
        message = refusal(server, "load", "t", "-", "--add", *flags.split(), stdin="北京 1\n")
        assert f"{flags.split()[0]} differs" in message
    assert contents(server, "t") == {b"9144062440": b"0.5"}
    server("NGRAM.CREATE", "old", "VALUES", "BYTES")
    for table in "old", "new":
        assert "holds bytes" in refusal(server, "load", table, "-", "--add", "--values", "bytes", stdin="a\tb\n")


def test_add_joins_a_table_that_appeared_meanwhile(server):
    def is_creation(command):
        return command[0] == b"NGRAM.CREATE"

    with Proxy(server, is_creation, lambda _: server("NGRAM.SET", "t", "a", 1)) as proxy:
        proxy.tool("load", "t", "-", "--add", stdin="a 2\n")
    assert contents(server, "t") == {b"a": 3}
    assert keys(server) == [b"t"]


def test_hashes_are_sized_from_the_distinct_grams(server):
    server.tool("load", "sized", "-", "--layout", "hashes", stdin=lines(sample(5000)) * 10)
    server("NGRAM.CREATE", "model", "LAYOUT", "HASHES", "CAPACITY", 5000)
    assert settings(server, "sized")["bits"] == settings(server, "model")["bits"]
    server.tool("load", "bits", "-", "--bits", 23, stdin="a 1\n")
    server.tool("load", "capacity", "-", "--capacity", 10_000_000, stdin="a 1\n")
    assert [settings(server, key)["bits"] for key in ("bits", "capacity")] == [23, 17]


def test_hashes_are_sent_a_few_buckets_at_a_time(server):
    with Proxy(server, is_chunk, lambda chunk: server("NGRAM.LOADCHUNK", "first", chunk[2])) as proxy:
        proxy.tool("load", "t", "-", "--bits", 7, stdin=lines(sample(10_000)))
    grams = contents(server, "first")
    assert len({recipe_bucket(gram, 7) for gram in grams}) <= len(grams) / 10 + 1


def test_the_servers_default_layout_is_heeded(start_server):
    server = start_server(module_args=["default-layout", "hashes"])
    server.tool("load", "plain", "-", stdin="a 1\n")
    server.tool("count", "counted", "-", "--order", 1, "--tokens", "words", stdin="a\n")
    server.tool("load", "sharded", "-", "--shards", 2, stdin="a 1\n")
    layouts = [settings(server, key)["layout"] for key in ("plain", "counted", "sharded")]
    assert layouts == [b"hashes", b"packed", b"sharded"]


def test_borrowed_buckets(server):
    load = ["load", "t", "-", "--prefix", "", "--bits", 17]
    if server.redis.info()["redis_version"].startswith("6."):
        assert "PREFIX" in refusal(server, *load, stdin="北京 100\n")
        return
    server.tool(*load, stdin="北京 100\n")
    bucket = bytes.fromhex("692e02")
    assert server("HGET", bucket, "北京") == b"100"
    assert "borrowed" in refusal(server, "load", "t", "-", "--replace", stdin="a 1\n")
    assert "stay" in server.tool("drop", "t").stdout
    assert keys(server) == [bucket]
    server.tool(*load, "--add", stdin="北京 1\n")
    assert server("HGET", bucket, "北京") == b"101"
    server.tool("drop", "t", "--purge")
    assert keys(server) == []


def test_count(server):
    count = ["count", "t", "-", "--order", 2]
    assert "--tokens" in refusal(server, *count, stdin="a b\n")
    server.tool(*count, "--tokens", "words", "--min-count", 2, stdin="a b c\na b\n")
    assert contents(server, "t") == {b"a": 2, b"b": 2, b"a b": 2}
    server.tool(*count, "--add", stdin="c a\n")
    assert contents(server, "t") == {b"a": 3, b"b": 2, b"a b": 2, b"c": 1, b"c a": 1}


@pytest.mark.parametrize("flags", ["--layout packed", "--layout hashes", "--shards 5"])
def test_drop_removes_everything(server, flags):
    server("SET", "bystander", 1)
    server.tool("load", "t", "-", *flags.split(), stdin=lines(sample(2000)))
    server.tool("drop", "t")
    assert keys(server) == [b"bystander"]
    assert "no table t" in refusal(server, "drop", "t")
    assert "other than" in refusal(server, "drop", "bystander")


@pytest.mark.once
@pytest.mark.parametrize(
    "flags",
    [
        "--replace --add",
        "--shards 0",
        "--shards 4097",
        "--ids 19",
        "--bits 65",
        "--bits 3 --capacity 9",
        "--shards 2 --layout hashes",
        "--layout packed --bits 3",
        "--values text",
    ],
)
def test_bad_flags_write_nothing(server, flags):
    outcome = server.tool("load", "t", "-", *flags.split(), stdin="a 1\n", check=False)
    assert outcome.code != 0
    assert flags.split()[-2].strip("-") in outcome.stderr.lower()
    assert keys(server) == []


@pytest.mark.once
def test_progress_is_drawn_only_on_a_terminal(server, tmp_path):
    # The bar ends once the last chunk is queued. These are more than the queue holds, so it is still there.
    (tmp_path / "counts").write_bytes(lines(sample(500_000)))
    assert "\x1b" not in server.tool("load", "quiet", tmp_path / "counts").stderr
    screen, terminal = pty.openpty()
    drawn = bytearray()

    def watch_screen():
        """A terminal holds only a few kilobytes, and the tool would wait for ever on one that nobody reads."""
        with contextlib.suppress(OSError):
            while more := os.read(screen, 4096):
                drawn.extend(more)

    def await_bar(_):
        wait_until(lambda: re.search(rb"writing \[.*\] [\d,]+ entries, [\d,]+/s, \S+ left", bytes(drawn)), "the bar")

    watcher = threading.Thread(target=watch_screen, daemon=True)
    watcher.start()
    with Proxy(server, is_chunk, await_bar, nth=2) as proxy:
        options = {"stdin": subprocess.DEVNULL, "stderr": terminal, "env": {"TERM": "xterm"}}
        with running("--json", "load", "t", tmp_path / "counts", url=proxy.url, **options) as process:
            summary, _ = process.communicate(timeout=30)
    os.close(terminal)
    watcher.join()
    os.close(screen)
    assert json.loads(summary)["entries"] == 500_000
