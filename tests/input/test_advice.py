"""Files of another kind are refused with a command, and that command gives the right table."""

import bz2
import contextlib
import io
import json
import lzma
import os
import pickle
import re
import sqlite3
import subprocess
import sys
import tarfile
import zipfile

import pandas
import pytest

from cli.helpers import contents, keys, refusal

pytestmark = pytest.mark.once

LOAD = ["load", "t"]
COUNT = ["count", "t", "--order", 1, "--tokens", "words"]
ROWS = [{"word": "otter", "count": 5, "text": "the otter, the\nmink"}, {"word": "水獭", "count": 3, "text": "水獭"}]
COUNTS = {b"otter": 5, "水獭".encode(): 3}
WORDS = {b"the": 2, b"otter,": 1, b"mink": 1, "水獭".encode(): 1}
TABS = "otter\t5\n水獭\t3\n".encode()


def run(command, path):
    """What a command that a message spells out writes."""
    env = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}", "FILE": str(path)}
    return subprocess.run(
        command.replace("FILE", '"$FILE"'), shell=True, check=True, env=env, capture_output=True
    ).stdout


def advised(message, pattern):
    found = re.search(pattern, message)
    assert found, message
    return found[0]


def write_parquet(path):
    pandas.DataFrame(ROWS).set_index("word").to_parquet(path)
    return r"python3 -c .* FILE"


def write_sqlite(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        pandas.DataFrame(ROWS).to_sql("NAME", database, index=False)
    assert run("sqlite3 FILE .tables", path).split() == [b"NAME"]
    return r"sqlite3 -csv .*'"


@pytest.mark.parametrize("write", [write_parquet, write_sqlite])
def test_a_table_in_a_binary_file(server, tmp_path, write):
    pattern = write(path := tmp_path / "the data")
    table = run(advised(refusal(server, *COUNT, path), pattern), path)
    assert '"text"' in advised(refusal(server, *COUNT, "-", stdin=table), "--field.*")
    server.tool(*COUNT, "-", "--field", "text", stdin=table)
    assert contents(server, "t") == WORDS

    server("DEL", "t")
    table = run(advised(refusal(server, *LOAD, path), pattern), path)
    server.tool(*LOAD, "-", "--columns", "word,count", stdin=table)
    assert contents(server, "t") == COUNTS


@pytest.mark.parametrize("compress", [lzma.compress, bz2.compress])
def test_other_compressions(server, tmp_path, compress):
    (path := tmp_path / "data").write_bytes(compress(TABS))
    server.tool(*LOAD, "-", stdin=run(advised(refusal(server, *LOAD, path), r"\w+ -dc FILE"), path))
    assert contents(server, "t") == COUNTS


def test_containers_and_pickles(server, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    (path := folder / "counts").write_bytes(TABS)
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.write(path)
    with tarfile.open(fileobj=(tarred := io.BytesIO()), mode="w:gz") as archive:
        archive.add(path, "counts")
    assert "unzip it" in refusal(server, *LOAD, "-", stdin=zipped.getvalue())
    assert "unpack it" in refusal(server, *LOAD, "-", stdin=tarred.getvalue())
    assert "name the files in it" in refusal(server, *LOAD, folder)
    server.tool(*LOAD, path)
    assert contents(server, "t") == COUNTS

    counts = {gram.decode(): count for gram, count in COUNTS.items()}
    assert "as JSON" in refusal(server, "load", "u", "-", stdin=pickle.dumps(counts))
    server.tool("load", "u", "-", stdin=json.dumps(counts))
    assert contents(server, "u") == COUNTS


@pytest.mark.parametrize("is_array", [False, True])
def test_counts_as_json_records(server, tmp_path, is_array):
    (path := tmp_path / "data").write_text(json.dumps(ROWS) if is_array else "\n".join(map(json.dumps, ROWS)))
    message = refusal(server, *LOAD, path)
    command = advised(message, r"jq -r '.*?'")
    if is_array:
        command = command.replace("'", advised(message, r"'\.\[\] \|"), 1)
    server.tool(*LOAD, "-", stdin=run(f"{command} FILE", path))
    assert contents(server, "t") == COUNTS


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS),
        json.dumps(ROWS, indent=1),
        json.dumps([row["text"] for row in ROWS], indent=1),
        json.dumps({"text": "\n".join(row["text"] for row in ROWS)}, indent=1),
        "\n".join(
            json.dumps(row | {"score": float(number)}) for row, number in zip(ROWS, ["nan", "-inf"], strict=True)
        ),
    ],
    ids=["array", "indented array", "texts", "object", "NaN"],
)
def test_documents_in_other_json(server, tmp_path, text):
    (path := tmp_path / "data").write_text(text)
    command = advised(refusal(server, *COUNT, path, "--field", "text"), r"jq .*? FILE")
    server.tool(*COUNT, "-", *([] if " -r " in command else ["--field", "text"]), stdin=run(command, path))
    assert contents(server, "t") == WORDS


def test_an_arpa_file_is_loaded_alone(server, tmp_path):
    (text := tmp_path / "text").write_text("the otter swims\nthe mink\n")
    model = ["--tokens", "words", "--order", 2, "--model"]
    server.tool("count", "m", text, *model)
    server.tool("export", "m", arpa := tmp_path / "m.arpa")
    assert "the text that it was built from" in refusal(server, "count", "t", arpa, *model)
    assert "give it alone to ngram load" in refusal(server, *LOAD, arpa, arpa)
    assert keys(server) == [b"m"]
    server.tool(*LOAD, arpa)
    scores = [float(server("NGRAM.SCORE", key, "TEXTS", "the mink swims")[0]) for key in ["m", "t"]]
    assert scores[1] == pytest.approx(scores[0], abs=1e-5)


def test_running_text_is_for_count(server):
    text = "the otter, the\nmink\n水獭\n"
    assert "ngram count" in refusal(server, *LOAD, "-", stdin=text)
    server.tool(*COUNT, "-", stdin=text)
    assert contents(server, "t") == WORDS


def test_a_ngram_file_among_others_is_added_alone(server, tmp_path):
    (counts := tmp_path / "counts").write_bytes(TABS)
    server.tool("load", "u", counts)
    server.tool("export", "u", archive := tmp_path / "u.ngram")
    assert "alone to ngram load, with --add" in refusal(server, *LOAD, counts, archive)
    server.tool(*LOAD, counts)
    server.tool(*LOAD, archive, "--add")
    assert contents(server, "t") == {gram: 2 * count for gram, count in COUNTS.items()}
