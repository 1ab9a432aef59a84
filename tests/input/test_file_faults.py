"""Files that trip up loaders, through the tool itself. The reader's finer rules are in crates/cli/tests."""

import contextlib
import gzip
import json
import resource

import pytest

from cli.helpers import as_json, contents, keys, lines, refusal, running, sample

pytestmark = pytest.mark.once

MIB = 1 << 20
LOAD = ["load", "t", "-"]
COUNT = ["count", "t", "-", "--order", 2, "--tokens", "words"]


@pytest.mark.parametrize(("encoding", "flags"), [("utf-8-sig", []), ("utf-16", []), ("gbk", ["--encoding", "gbk"])])
def test_a_file_from_windows(server, encoding, flags):
    server.tool(*LOAD, *flags, stdin="山茶 7\r\n河灯 9\r\n".encode(encoding))
    assert contents(server, "t") == {"山茶".encode(): 7, "河灯".encode(): 9}


def test_an_encoding_is_never_guessed(server):
    message = refusal(server, *LOAD, stdin="otter 1\n北京 7\n".encode("gbk"))
    assert "line 2" in message and "--encoding" in message
    assert keys(server) == []


@pytest.mark.parametrize("flags", [[], ["--skip-bad-lines"]])
def test_fractions_are_no_counts(server, tmp_path, flags):
    path = tmp_path / "weights.txt"
    path.write_text("otter 0.25\n")
    message = refusal(server, "load", "t", path, *flags)
    assert "weights.txt, line 1" in message and "--values float" in message
    assert keys(server) == []


def test_joined_archives_load_whole_and_a_truncated_one_not_at_all(server):
    counts = sample(5000)
    joined = gzip.compress(lines(counts)) + gzip.compress(b"otter\t7\n")
    assert "truncated" in refusal(server, *LOAD, stdin=joined[:-4])
    assert keys(server) == []
    server.tool(*LOAD, stdin=joined)
    assert contents(server, "t") == counts | {b"otter": 7}


def test_skipped_lines_are_reported(server):
    outcome = server.tool(*LOAD, "--skip-bad-lines", stdin="otter 1\nmink many\n" * 8 + "otter 1\n")
    assert "skipped 8 bad lines" in outcome.stderr and 'line 2: "many" is not a number' in outcome.stderr
    assert contents(server, "t") == {b"otter": 9}


def test_all_that_is_passed_over_or_changed_is_counted(server):
    file = "River words\n\nword,count\notter ,5\nmink,\nstoat,many\nvole,2\n"
    summary = as_json(server, *LOAD, "--skip-lines", 2, "--default-count", 1, "--skip-bad-lines", stdin=file)
    assert contents(server, "t") == {b"otter": 5, b"mink": 1, b"vole": 2}
    figures = {"rows": 3, "skipped": 1, "heading-lines": 3, "trimmed": 1, "defaulted": 1}
    assert summary.items() >= figures.items()
    assert 'standard input: took line 3 for a heading: "word,count"' in summary["notes"]


def test_json_as_python_writes_it(server):
    counts = {"水獭": 12, 'say "hi"': 3}
    server.tool(*LOAD, stdin=json.dumps(counts, indent=2))
    assert contents(server, "t") == {gram.encode(): count for gram, count in counts.items()}
    count = ["count", "u", "-", "--order", 1, "--tokens", "chars"]
    line = json.dumps({"text": "水獭"})
    assert "--field" in refusal(server, *count, stdin=line)
    server.tool(*count, "--field", "text", stdin=line)
    assert contents(server, "u") == {"水".encode(): 1, "獭".encode(): 1}


@pytest.mark.parametrize(
    ("command", "text"), [(LOAD, "水 獭\t3\n"), (["count", "t", "-", "--order", 3], "水 獭 游 泳\n" * 3)]
)
def test_characters_parted_by_spaces(server, command, text):
    assert "--ignore-spaces" in server.tool(*command, "--tokens", "chars", stdin=text).stderr
    server.tool(*command, "--tokens", "chars", "--ignore-spaces", "--replace", stdin=text)
    assert server.tool("next", "t", "水").stdout == "獭\t3\n"


def test_an_export_brings_its_settings_through_a_pipe(server):
    server.tool(*LOAD, "--values", "float", "--ids", 10, stdin="otter 0.25\n")
    server.tool("load", "copy", "-", stdin=gzip.compress(server.tool("export", "t").raw))
    assert as_json(server, "get", "copy", "otter") == [{"gram": "otter", "value": 0.25}]


@pytest.mark.parametrize("command", [LOAD, COUNT])
def test_an_endless_line_is_refused_at_its_start(server, command):
    with running(*command, url=server.url, bufsize=0) as process:
        process.stdin.write(b"otter 1\n")
        with pytest.raises(BrokenPipeError):
            for _ in range(64):
                process.stdin.write(b"x" * MIB)
        assert process.wait(60) == 1
        message = process.stderr.read().decode()
    assert "line 2" in message and "limit" in message
    assert keys(server) == []


@pytest.mark.parametrize(
    ("command", "expected"), [(LOAD, {b"otter": 2}), (COUNT, {b"otter": 2, b"1": 2, b"otter 1": 2})]
)
def test_a_line_larger_than_memory_is_skipped(server, command, expected):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (96 * MIB, 96 * MIB))

    flags = ["--skip-bad-lines", "--memory", 16]
    with running(*command, *flags, url=server.url, preexec_fn=limit_memory) as process:
        with contextlib.suppress(BrokenPipeError):
            process.stdin.writelines([b"otter 1\n", *[b"x" * MIB] * 256])
        _, stderr = process.communicate(b"\notter 1\n", 120)
    assert process.returncode == 0 and b"skipped 1 bad line" in stderr, stderr
    assert contents(server, "t") == expected
