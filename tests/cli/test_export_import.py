"""Getting entries out to a file, and in from plain hashes."""

import csv
import gzip
import hashlib
import random

import pandas
import pytest

from cli.helpers import Proxy, as_json, contents, keys, lines, recipe_bucket, refusal, running, sample, settings

COUNTS = sample(20_000)
AWKWARD = [b"", b"\t", b"a\nb", b"a\\nb", b" a ", b"\r", b"\xff\xfe", b"\0", "\u3000".encode(), b"#", b"\xef\xbb\xbfa"]
VALUES = {
    "int": [0, -1, 2**63 - 1, -(2**63)],
    "float": [0.1, -1e300, 5e-324, 3.0],
    "bytes": [b"", b"12", b"a\tb\n", b"\xff", b" "],
}


def is_named(name):
    return lambda command: command[0] == name


@pytest.mark.parametrize("flags", ["--layout packed", "--layout hashes", "--shards 7"])
def test_an_ordinary_export_is_two_sorted_columns(server, flags):
    server.tool("load", "t", "-", *flags.split(), stdin=lines(COUNTS))
    assert server.tool("export", "t").raw == lines(dict(sorted(COUNTS.items())))


@pytest.mark.parametrize("options", ["LAYOUT PACKED", "LAYOUT HASHES BITS 3", "IDS 12"])
@pytest.mark.parametrize("kind", VALUES)
def test_export_then_load_gives_the_same_table(server, tmp_path, kind, options):
    rng = random.Random(5)
    server("NGRAM.CREATE", "t", "VALUES", kind, *options.split())
    grams = AWKWARD + [rng.randbytes(rng.randrange(12)) for _ in range(300)]
    server("NGRAM.MSET", "t", *[word for gram in grams for word in (gram, rng.choice(VALUES[kind]))])
    summary = as_json(server, "export", "t", tmp_path / "out")
    server.tool("load", "copy", tmp_path / "out")
    assert contents(server, "copy") == contents(server, "t")
    assert summary["entries"] == server("NGRAM.LEN", "copy")
    assert settings(server, "copy")["ids"] == settings(server, "t")["ids"]


def test_a_failed_export_keeps_the_earlier_file(start_server, tmp_path):
    server = start_server()
    server.tool("load", "t", "-", stdin=lines(COUNTS))
    (tmp_path / "out").write_text("earlier")

    def forbid(_):
        server("ACL", "SETUSER", "default", "-ngram.scandump")

    with Proxy(server, is_named(b"NGRAM.SCANDUMP"), forbid, nth=2) as proxy:
        assert "is unchanged" in refusal(proxy, "export", "t", tmp_path / "out")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.once
def test_export_destinations(server, tmp_path):
    server("NGRAM.SET", "t", "a", 1)
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    server.tool("export", "t", "link", cwd=tmp_path)
    assert (tmp_path / "real").read_text() == "a\t1\n"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    assert server.tool("export", "t", "/dev/stdout").stdout == server.tool("export", "t", "-").stdout == "a\t1\n"
    assert "give it a FILE" in refusal(server, "--json", "export", "t")
    assert as_json(server, "export", "t", tmp_path / "real")["entries"] == 1
    assert "cannot write" in refusal(server, "export", "t", tmp_path / "no" / "such")


@pytest.mark.once
def test_an_export_follows_its_name(server, tmp_path):
    server.tool("load", "t", "-", stdin=lines(COUNTS))
    tabs, commas = server.tool("export", "t").raw, server.tool("export", "t", "--format", "csv").raw
    assert commas.startswith(b'\xef\xbb\xbf"gram","count"\n"w0 v0",')

    def exported(name, *flags):
        server.tool("export", "t", tmp_path / name, *flags)
        server.tool("load", "copy", tmp_path / name, "--replace")
        assert contents(server, "copy") == COUNTS
        return (tmp_path / name).read_bytes()

    assert exported("out.counts") == exported("csv") == exported("tabs.csv", "--format", "tab") == tabs
    assert gzip.decompress(exported("out.tsv.gz")) == tabs
    assert exported("OUT.CSV") == gzip.decompress(exported("out.csv.gz")) == commas
    assert exported("out.zst").startswith(b"\x28\xb5\x2f\xfd")
    for name in "out.parquet", "out.xlsx", "out.tsv.xz", "out.json.gz":
        assert "does not write" in refusal(server, "export", "t", tmp_path / name)
        assert not (tmp_path / name).exists()


TRICKY = ["null", "NA", "nan", "None", "", " ", " a", "a ", '"', '"a" b', "a,b", "a\nb", "a\r\nb", "\r", "\t", "#"]
TRICKY += ["\\", "007", "1e5", "1.0", "=1+1", "'=", "'s", "-5", "＝", "True", "gram", "\ufeffa", "水獭\u3000"]


@pytest.mark.once
@pytest.mark.parametrize("grams", [TRICKY, ["007", "1.50", "12"]])
@pytest.mark.parametrize(
    ("kind", "values"), [("int", VALUES["int"]), ("float", [*VALUES["float"], 0.1 + 0.2]), ("bytes", TRICKY)]
)
def test_a_csv_export_reads_back_whole(server, tmp_path, grams, kind, values):
    entries = {gram: values[row % len(values)] for row, gram in enumerate(grams)}
    server("NGRAM.CREATE", "t", "VALUES", kind)
    server("NGRAM.MSET", "t", *[word for entry in entries.items() for word in entry])
    path = tmp_path / "out.csv"
    notes = server.tool("export", "t", path).stderr
    advice = notes.split("In pandas: ")[1].splitlines()[0]
    frame = eval(advice, {"read_csv": pandas.read_csv, "FILE": path})
    assert list(frame["gram"]) == sorted(entries)
    expected = [entries[gram] for gram in sorted(entries)]
    # Some releases of pandas misread a float's last digit.
    assert list(frame.iloc[:, 1]) == (pytest.approx(expected, rel=1e-15) if kind == "float" else expected)
    with path.open(encoding="utf-8-sig", newline="") as file:
        texts = [cell for row in csv.reader(file) for cell in row[: 2 if kind == "bytes" else 1]]
    assert not [text for text in texts if text.startswith(tuple("=+-@\t\r＝"))]
    server.tool("load", "copy", path)
    assert contents(server, "copy") == contents(server, "t")


@pytest.mark.once
@pytest.mark.parametrize("gram", [b"\xff", b"a\0b"])
def test_csv_refuses_what_is_not_text(server, tmp_path, gram):
    server("NGRAM.SET", "t", gram, 1)
    assert ".tsv" in refusal(server, "export", "t", tmp_path / "out.csv")
    assert list(tmp_path.iterdir()) == []
    server.tool("export", "t", tmp_path / "out.tsv")
    server.tool("load", "copy", tmp_path / "out.tsv")
    assert contents(server, "copy") == {gram: 1}


@pytest.mark.once
def test_the_ids_of_a_csv_export_are_not_hashed_again(server, tmp_path):
    server.tool("load", "t", "-", "--ids", 10, stdin=lines(sample(50)))
    server.tool("export", "t", tmp_path / "out.csv")
    server.tool("load", "copy", tmp_path / "out.csv")
    assert contents(server, "copy") == contents(server, "t")
    assert "--ids 10" in refusal(server, "load", "other", tmp_path / "out.csv", "--ids", 9)
    server.tool("load", "other", tmp_path / "out.csv", "--ids", 10)
    assert contents(server, "other") == contents(server, "t")


@pytest.mark.parametrize("flags", [[], ["--format", "csv"]])
def test_a_closed_pipe_ends_an_export_quietly(server, flags):
    server.tool("load", "t", "-", stdin=lines(COUNTS))
    with running("export", "t", *flags, url=server.url) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(30), process.stderr.read()) == (0, b"")


def test_import_of_a_hash(server):
    server.redis.hset("big", mapping=COUNTS | dict.fromkeys(AWKWARD, 7))
    source = server("DEBUG", "DIGEST-VALUE", "big")
    summary = as_json(server, "import", "t", "--hash", "big")
    assert contents(server, "t") == COUNTS | dict.fromkeys(AWKWARD, 7)
    assert summary["source-bytes"] > 2 * summary["bytes"] == 2 * settings(server, "t")["bytes"]
    assert "Before: " in server.tool("import", "t", "--hash", "big", "--replace").stdout
    assert server("DEBUG", "DIGEST-VALUE", "big") == source


def test_fields_that_a_scan_repeats_are_not_added_up(server):
    server.redis.hset("big", mapping=COUNTS)
    with Proxy(server, is_named(b"HSCAN"), nth=3, cut=True) as proxy:
        proxy.tool("import", "t", "--hash", "big", "--add")
    assert [command[2] for command in proxy.matched].count(b"0") == 2
    assert contents(server, "t") == COUNTS


def test_import_refusals(server):
    server.redis.hset("h", mapping={"a": 1, "otter": "0.25"})
    server("SET", "s", 1)
    message = refusal(server, "import", "t", "--hash", "h")
    assert all(word in message for word in ("otter", "0.25", "--values"))
    assert "no hash" in refusal(server, "import", "t", "--hash", "absent")
    assert "string" in refusal(server, "import", "t", "--hash", "s")
    assert "other than" in refusal(server, "import", "h", "--hash", "h", "--replace")
    assert "no buckets" in refusal(server, "import", "t", "--buckets", 17)
    assert keys(server) == [b"h", b"s"]
    server.tool("import", "t", "--hash", "h", "--values", "float")
    assert contents(server, "t") == {b"a": b"1", b"otter": b"0.25"}


def write_recipe(server, counts, bits, prefix=b""):
    with server.redis.pipeline(transaction=False) as pipeline:
        for field, count in counts.items():
            pipeline.hset(prefix + recipe_bucket(field, bits), field, count)
        pipeline.execute()


@pytest.mark.parametrize(("bits", "prefix"), [(17, b""), (3, b""), (9, b"[n]*\\\xff:")])
def test_import_of_the_recipes_buckets(server, bits, prefix):
    counts = sample(5000)
    write_recipe(server, counts, bits, prefix)
    length = len(recipe_bucket(b"", bits))
    server("HSET", prefix + b"y" * length, "name", "a stranger's")
    server("SET", prefix + b"}" * length, "no hash")
    before = server.digest()
    summary = as_json(server, "import", "table", "--buckets", bits, "--prefix", prefix)
    assert contents(server, "table") == counts
    assert (summary["skipped"], summary["source-bytes"] > summary["bytes"]) == (1, True)
    server("DEL", "table")
    assert server.digest() == before


def test_import_with_ids(server):
    ids = {b"%d" % (int(hashlib.sha1(gram).hexdigest(), 16) % 10**10): n for gram, n in sample(50).items()}
    write_recipe(server, ids, 17)
    server.redis.hset("ids", mapping=ids)
    server.redis.hset("grams", mapping=sample(50))
    for source in "--buckets 17", "--hash ids --fields ids", "--hash grams":
        server.tool("import", "t", "--replace", "--ids", 10, *source.split())
        assert contents(server, "t") == ids
    assert "--fields" in refusal(server, "import", "u", "--ids", 10, "--hash", "ids")
    assert "not every field" in refusal(server, "import", "u", "--ids", 10, "--hash", "grams", "--fields", "ids")
    server.tool("import", "u", "--ids", 1, "--hash", "ids", "--fields", "grams")
    assert sum(contents(server, "u").values()) == sum(ids.values())
